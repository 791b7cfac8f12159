import subprocess
import sys

import pytest
from project import POLICY, use_up_space
from witfold.client import AsyncFiles, AsyncWitfold, Delayed, Done, Failed, Files, Refused, Waiting, Witfold, runs


def test_importing_the_client_imports_no_framework():
    code = "import sys, witfold.client; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert "httpx2" in modules
    assert not {"pydantic", "pydantic_ai", "langgraph", "langchain_core", "agents"} & set(modules)


@pytest.mark.parametrize(("blocking", "asynchronous"), [(Witfold, AsyncWitfold), (Files, AsyncFiles)])
def test_both_clients_have_the_same_operations(blocking, asynchronous):
    assert [name for name in dir(blocking) if name[0] != "_"] == [name for name in dir(asynchronous) if name[0] != "_"]


def test_a_call_is_done_failed_or_waiting(client):
    done, failed, waiting = (client.call("waits_free", {"n": 1}), client.call("nothing"), client.call("waits_gated"))
    assert isinstance(done, Done) and done.output == done.model_output == {"n": 1}
    assert isinstance(failed, Failed) and failed.kind == "not_found"
    assert client.call("waits_free", {"n": "many"}).kind == "invalid_input"
    assert isinstance(waiting, Waiting) and (waiting.wait.kind, waiting.wait.input) == ("approval", {"n": 100})
    assert waiting.wait.id not in repr(waiting) + repr(client.run(waiting.run)) + repr(client.waits())


def test_a_view_carries_its_context_and_toolsets(host, tenant):
    assert host.tenant(tenant, context={"role": "intern"}).call("waits_free").status == "waiting"
    counting = host.tenant(tenant, toolsets=["counting"], context={"role": "a&b=c"})
    assert [tool["function"]["name"] for tool in counting.tools("openai")] == ["run_status", "waits_free"]
    assert counting.call("waits_gated").kind == "not_found"
    assert counting.call("waits_free", workflow={"runId": "r", "state": {"step": 1}}).state == {"step": 1}


@pytest.mark.parametrize(("name", "toolsets"), [(None, None), ("", None), ("a", []), ("a", [""]), ("a", "counting")])
def test_a_missing_tenant_or_toolset_does_not_mean_another(host, name, toolsets):
    with pytest.raises(ValueError):
        host.tenant(name, toolsets=toolsets)


def test_a_view_cannot_reach_the_runs_of_another_tenant(host, view):
    held, other = view.call("waits_gated"), host.tenant("other")
    for attempt in (lambda: other.approve(held.wait), lambda: other.cancel(held.run), lambda: other.run(held.run)):
        with pytest.raises(Refused, match="not_found"):
            attempt()
    assert view.run(held.run).status == "waiting"


def test_a_pause_in_place_of_a_wait_is_explained(view):
    with pytest.raises(TypeError, match="through its adapter"):
        view.approve({"id": "a.b.1.c", "run": "b"})


def test_a_view_cannot_be_widened(host, tenant):
    with pytest.raises(ValueError, match="view of a view"):
        host.tenant(tenant, context={"role": "intern"}).tenant(tenant)


def test_closing_a_view_leaves_its_client_open(host, view):
    view.close()
    assert host.tools()


@pytest.mark.parametrize("name", [".", "..", "../runs", "a?b", "a#b", "%2e", "ü"])
def test_a_name_stays_text(view, name):
    failed = view.call(name)
    assert failed.kind == "not_found" and name in failed.message


def test_a_key_runs_a_tool_once(client, project, tenant):
    key = "bestellung ü/17?"
    assert client.run_of_key(key) is None
    first = client.call("waits_free", idempotency_key=key)
    assert client.call("waits_free", idempotency_key=key) == first == client.run_of_key(key).outcome
    assert client.call("waits_free", {"n": 2}, idempotency_key=key).kind == "conflict"
    assert project.log(tenant) == ["free 100"]


@pytest.mark.parametrize("key", ["", " padded", "two\nlines"])
def test_a_key_that_a_header_would_change_is_refused(view, key):
    with pytest.raises(Refused, match="idempotency key"):
        view.call("waits_free", idempotency_key=key)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), {1}, 10**30 + 1])
def test_a_value_that_json_would_change_is_refused(view, value):
    with pytest.raises(Refused, match="invalid_input"):
        view.call("waits_free", {"n": value})


def test_a_big_integer_passes_unchanged(view):
    assert view.resume(view.call("waits_rounds", {"n": 1}).wait, 2**63 - 1).output == [2**63 - 1]


def test_refusals_are_errors_without_the_token(connect, host, project, tenant):
    stranger = connect(host.url, "wft_secret")
    with pytest.raises(Refused) as refusal:
        stranger.tools()
    assert refusal.value.status == 401 and "wft_secret" not in repr(refusal.value) + repr(stranger)
    with pytest.raises(ValueError) as malformed:
        connect(host.url, "wft_sec\nret")
    assert "wft_sec" not in str(malformed.value)
    caller = connect(host.url, project.token("--tenant", tenant))
    with pytest.raises(Refused, match=r"denied: .*an approver must") as refusal:
        caller.approve(caller.call("waits_gated").wait)
    assert refusal.value.status == 403


def test_each_kind_of_answer(client, project, tenant):
    held = client.call("waits_gated", {"n": 1})
    with pytest.raises(Refused, match="invalid_input"):
        client.approve(held.wait, input={"n": -1})
    assert client.approve(held.wait, input={"n": 2}, remember="run").output == {"n": 2}
    with pytest.raises(Refused, match="conflict"):
        client.approve(held.wait.id)
    assert "too dear" in client.decline(client.call("waits_gated").wait, "too dear").message
    assert client.resume(client.call("waits_question").wait, {"name": "Ada"}).output == "hello Ada"
    assert client.cancel(client.call("waits_gated").run).kind == "cancelled"
    staged = client.call("workspace_write_file", {"path": "/new/a.md", "content": "A"})
    assert client.approve(staged.wait, leave_out=["/new/a.md"]).status == "done"
    assert list((project.workspace(tenant) / "new").iterdir()) == []
    assert project.log(tenant) == ["gated 2"]


def test_an_answer_that_the_host_keeps_is_no_failure(view, project, monkeypatch):
    held = view.call("audited_question")
    use_up_space(view)
    monkeypatch.setattr(runs, "PATIENCE_SECONDS", 0)
    with pytest.raises(Delayed, match=held.run):
        view.approve(held.wait)
    policy = project.folder / "witfold.toml"
    policy.write_text(POLICY.replace("200KiB", "1GiB"))
    try:
        assert next(view.follow(held.run)).wait.id != held.wait.id
    finally:
        policy.write_text(POLICY)


def test_waits_lists_every_page(view, monkeypatch):
    monkeypatch.setattr(runs, "PAGE", 2)
    held = [view.call("waits_gated", {"n": n}) for n in range(5)]
    assert [(wait.id, wait.run) for wait in view.waits()] == [(each.wait.id, each.run) for each in held]


def test_follow_gives_each_outcome_once(client, view):
    outcomes = client.follow(view.call("waits_rounds", {"n": 2}).run)
    for round in range(2):
        wait = next(outcomes).wait
        assert wait.payload == round
        view.resume(wait, round)
    assert [outcome.output for outcome in outcomes] == [[0, 1]]


def test_follow_waits_gives_each_wait_once(client, view):
    first = view.call("waits_rounds", {"n": 2})
    waits = client.follow_waits()
    assert next(waits).id == first.wait.id
    other = view.call("waits_gated")
    assert next(waits).id == other.wait.id
    second = view.resume(first.wait, 1)
    assert next(waits).id == second.wait.id
