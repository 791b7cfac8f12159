"""Each example's pauses are answered in this process, after the one that made them was killed with its host."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import first_life
import pytest
import scripted
from witfold.client import AsyncWitfold, approve, decline, respond


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("saved")


@pytest.fixture(scope="module")
def before(project, saved):
    command = [sys.executable, first_life.__file__, project.folder, saved]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        report = json.loads(agent.stdout.readline())
        os.kill(report["host"], signal.SIGKILL)
        agent.kill()
    return report


@pytest.fixture(scope="module")
def restarted(before, project):
    with asyncio.Runner() as runner:
        host = AsyncWitfold.start(project.folder)
        yield runner, host
        runner.run(host.close())


class Scenario:
    def __init__(self, framework, name, before, restarted, project, saved):
        self.framework, self.tenant, self.saved = framework, f"{framework}-{name}", saved / framework
        self.thread = list(first_life.SCENARIOS).index(name)
        self.pauses, self.seen_before = before["paused"][self.tenant], before["seen"]
        self.runner, self.host = restarted
        self.workspace = project.workspace(self.tenant)
        self.log = lambda: project.log(self.tenant)

    def resume(self, *answers):
        """What the model got for each call."""
        return json.loads(self.runner.run(self._resume(list(answers))))

    async def _resume(self, answers):
        async with scripted.assistant(self.framework, self.host, self.saved) as assistant:
            reply = await assistant.resume(self.tenant, self.thread, answers)
        runs = [await self.host.run(pause["run"]) for pause in self.pauses]
        waits = [event["wait"] for run in runs for event in run.timeline if event["event"] == "waiting"]
        shown = repr([self.pauses, self.seen_before, scripted.seen]).encode()
        shown += b"".join(file.read_bytes() for file in self.saved.iterdir())
        assert waits and not any(wait.encode() in shown for wait in waits)
        assert [run.tenant for run in runs] == [self.tenant] * len(runs)
        assert await self.host.tenant(self.tenant).waits() == []
        return reply


@pytest.fixture(params=scripted.FRAMEWORKS)
def scenario(request, before, restarted, project, saved):
    return lambda name: Scenario(request.param, name, before, restarted, project, saved)


def test_an_approval(scenario):
    it = scenario("approved")
    [pause] = it.pauses
    assert (pause["kind"], pause["tool"], pause["tenant"]) == ("approval", "waits_gated", it.tenant)
    assert pause["input"] == {"n": 1} and it.log() == []
    assert it.resume(approve(pause)) == ['{"n":1}']
    assert it.log() == ["gated 1"]


def test_an_edited_approval(scenario):
    it = scenario("edited")
    [told] = it.resume(approve(it.pauses[0], input={"n": 5}))
    output, note = told.split("\n", 1)
    assert output == '{"n":5}' and "5" in note
    assert it.log() == ["gated 5"]


def test_a_decline(scenario):
    it = scenario("declined")
    [told] = it.resume(decline(it.pauses[0], "too dear"))
    assert told.startswith("declined: ") and "too dear" in told
    assert it.log() == []


def test_a_suspension(scenario):
    it = scenario("suspended")
    [pause] = it.pauses
    assert (pause["kind"], pause["payload"], pause["resume_schema"]["type"]) == ("input", 0, "integer")
    assert it.resume(respond(pause, 0)) == ["[0]"]
    assert it.log() == ["before 0", "after 0"]


def test_staged_changes(scenario):
    it = scenario("staged")
    [pause] = it.pauses
    assert pause["kind"] == "changes" and "+A" in pause["payload"]["diff"]
    assert not (it.workspace / "new").exists()
    it.resume(approve(pause))
    assert (it.workspace / "new/a.md").read_text() == "A"


def test_staged_changes_with_one_left_out(scenario):
    it = scenario("thinned")
    [told] = it.resume(approve(it.pauses[0], leave_out=["/new/a.md"]))
    assert "/new/a.md" in told.split("\n", 1)[1]
    assert list((it.workspace / "new").iterdir()) == []


def test_a_call_that_waits_twice(scenario):
    it = scenario("twice")
    [pause] = it.pauses
    assert (pause["kind"], pause["message"]) == ("question", "Who is there?")
    assert it.resume(respond(pause, {"name": "Ada"})) == ["hello Ada"]


def test_parallel_calls_of_which_some_pause(scenario):
    it = scenario("parallel")
    first, third = sorted(it.pauses, key=lambda pause: pause["tool_call_id"])
    told = it.resume(decline(first), approve(third))
    assert told[0].startswith("declined: ") and told[1:] == ['{"n":2}', '{"n":3}']
    assert it.log() == ["free 2", "gated 3"]
