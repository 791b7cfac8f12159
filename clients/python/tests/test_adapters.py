"""What every adapter must do, tried through its example with a blocking client."""

import asyncio
import base64
import json
import shutil
import time

import pytest
import scripted
from project import PNG, script, use_up_space
from witfold.client import AsyncWitfold, Delayed, Done, Refused, Witfold, approve, decline, recheck, respond, runs
from witfold.client.model_view import result_of

GATED = ["waits_gated", {"n": 1}]


class Chat:
    """Gives the pauses, or else what the model got for each call."""

    def __init__(self, framework, host, tenant, folder):
        self.framework, self.host, self.tenant, self.folder = framework, host, tenant, folder

    def say(self, *turns, thread=0):
        return asyncio.run(self._step(lambda it: it.say(self.tenant, thread, script(*turns))))

    def resume(self, *answers):
        return asyncio.run(self._step(lambda it: it.resume(self.tenant, 0, list(answers))))

    async def _step(self, step):
        async with scripted.assistant(self.framework, self.host, self.folder) as assistant:
            reply = await step(assistant)
        return json.loads(reply) if isinstance(reply, str) else reply


@pytest.fixture(params=scripted.FRAMEWORKS)
def chat(request, host, tenant, tmp_path):
    return Chat(request.param, host, tenant, tmp_path / "saved")


def test_a_repeated_call_id_is_a_new_call(chat, project, tenant):
    for thread, n in [(0, 1), (0, 1), (0, 2), (1, 1)]:
        assert chat.say([["waits_free", {"n": n}]], thread=thread) == [f'{{"n":{n}}}']
    assert project.log(tenant) == ["free 1", "free 1", "free 2", "free 1"]


def test_failures_go_to_the_model_however_many(chat):
    # LangGraph cannot save such an integer, and the OpenAI SDK does not parse NaN.
    no_json = float("nan") if chat.framework == "langgraph" else 10**30 + 1
    told = chat.say(*[[["waits_free", {"n": n}]] for n in ["many", -1, no_json, "more", 1]])
    assert [text.split(": ")[0] for text in told] == ["invalid_input"] * 4 + ['{"n":1}']


def test_the_model_gets_its_view_and_images(chat, view):
    view.files.upload("/a.md", b"Hello")
    view.files.upload("/a.png", base64.b64decode(PNG))
    text, image = chat.say([["workspace_read_file", {"path": f"/a.{kind}"}] for kind in ("md", "png")])
    done = view.call("workspace_read_file", {"path": "/a.md"})
    assert text == done.model_output != done.output
    assert isinstance(image, list) and "image/png" in str(image[-1]) and PNG in str(image[-1])


def test_the_model_gets_nothing_that_providers_refuse():
    svg = {"type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+"}
    empty, blank, image = result_of(Done("run", "", "", [{"type": "text", "text": "\n"}, svg], {}, None)).parts
    assert (empty, blank, image.is_image) == ('""', '"\\n"', False)


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("framework", ["pydantic_ai", "openai_agents"])
def test_a_cancelled_agent_leaves_no_wait_behind(framework, is_stored, host, view, tenant, tmp_path, monkeypatch):
    call, made = AsyncWitfold.call, []

    async def main():
        loop = asyncio.get_running_loop()

        async def cancel_meanwhile(*args, **kwargs):
            if is_stored:
                made.append(await call(*args, **kwargs))
            loop.call_soon_threadsafe(task.cancel)
            time.sleep(0.1)
            made.append(await call(*args, **kwargs))
            return made[0]

        monkeypatch.setattr(AsyncWitfold, "call", cancel_meanwhile)
        async with scripted.assistant(framework, host, tmp_path) as assistant:
            task = asyncio.create_task(assistant.say(tenant, 0, script([GATED])))
            with pytest.raises(asyncio.CancelledError):
                await task
        # The OpenAI SDK leaves its cancelled tools to end in the background.
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    asyncio.run(main())
    assert view.waits() == [] and view.run(made[0].run).outcome.kind == "cancelled"


def test_a_call_waits_three_times_and_an_old_answer_does_not_land_on_a_new_wait(chat, project, tenant):
    [first] = chat.say([["audited_rounds", {"n": 2}]])
    shutil.copytree(chat.folder, chat.folder.with_name("before"))
    [second] = chat.resume(respond(first, 1))
    # As after a crash that came before the new pause was saved.
    chat.folder = chat.folder.with_name("before")
    assert chat.resume(respond(first, 1)) == [second]
    assert chat.resume(respond(first, 1)) == [second]
    [third] = chat.resume(respond(second, 2))
    assert third["kind"] == "changes" and project.log(tenant) == []
    assert chat.resume(approve(third)) == ["[1,2]"]
    assert project.log(tenant) == ["before 0", "after 0", "before 1", "after 1"]


def test_an_answer_that_does_not_count_leaves_the_call_paused(chat, project, tenant):
    [pause] = chat.say([GATED])
    unclear = [{}, {"action": True}, {"action": "yes"}, {"action": "approve", "inptu": {"n": 2}}]
    answers = [approve(pause, input={"n": -1}), respond(pause, True), *({"pause": pause["id"], **it} for it in unclear)]
    for answer in answers:
        [again] = chat.resume(answer)
        assert again["id"] == pause["id"] and again["refused"].startswith("invalid_input: ")
    assert project.log(tenant) == []
    assert chat.resume(approve(pause)) == ['{"n":1}']


def test_the_model_hears_what_was_answered_elsewhere(chat, view):
    first, second = sorted(chat.say([GATED, ["waits_gated", {"n": 2}]]), key=lambda pause: pause["tool_call_id"])
    view.approve(view.run(first["run"]).outcome.wait)
    view.decline(view.run(second["run"]).outcome.wait, "by the manager")
    approved, declined = chat.resume(decline(first), approve(second))
    assert approved == '{"n":1}' and "by the manager" in declined


def test_a_declined_question_goes_back_to_its_tool(chat):
    [pause] = chat.say([["waits_question", {}]])
    assert chat.resume(decline(pause, "private")) == ["declined: private"]


def test_a_callers_token_leaves_the_answer_to_an_approver(chat, host, view, project, tenant):
    with Witfold(host.url, project.token("--tenant", tenant)) as caller:
        chat.host = caller
        [pause] = chat.say([GATED])
        with pytest.raises(Refused, match="an approver must answer"):
            chat.resume(approve(pause))
        assert chat.resume(recheck(pause)) == [pause]
        view.approve(view.waits()[0])
        assert chat.resume(recheck(pause)) == ['{"n":1}']


def test_an_answer_that_the_host_keeps_does_not_hang_the_agent(chat, view, monkeypatch):
    [pause] = chat.say([["audited_question", {}]])
    use_up_space(view)
    monkeypatch.setattr(runs, "PATIENCE_SECONDS", 0)
    for _ in range(2):
        with pytest.raises(Delayed):
            chat.resume(approve(pause))
    view.cancel(pause["run"])
    assert chat.resume(approve(pause))[0].startswith("cancelled: ")


def test_a_run_that_is_gone_is_not_started_again(chat, project, host, tenant):
    [pause] = chat.say([["waits_rounds", {"n": 1}]])
    # To another tenant, the run is as gone as one that was cleared.
    chat.tenant = f"{tenant}-other"
    [told] = chat.resume(respond(pause, 1))
    assert told.startswith("not_found: ")
    assert project.log(chat.tenant) == [] and host.tenant(chat.tenant).waits() == []
