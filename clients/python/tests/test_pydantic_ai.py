"""Pydantic AI's own ways to answer."""

import asyncio
import json

import pytest
from project import script
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelResponse,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
    UserError,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from scripted import pydantic_model
from witfold.client import approve
from witfold.client.pydantic_ai import WitfoldTools, answer, pauses

GATED = script([["waits_gated", {"n": 1}]])


def agent_with(*capabilities):
    return Agent(pydantic_model, output_type=[str, DeferredToolRequests], capabilities=capabilities)


@pytest.fixture
def agent(view):
    return agent_with(WitfoldTools(view))


def resume(agent, paused, decision, **metadata):
    results = DeferredToolResults(approvals={"call_0": decision}, metadata=metadata)
    return agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)


@pytest.mark.parametrize(("decision", "n"), [(True, 1), (ToolApproved(override_args={"n": 2}), 2)])
def test_an_approval_gives_the_program_the_full_output(agent, project, tenant, decision, n):
    result = resume(agent, agent.run_sync(GATED), decision)
    assert result.new_messages()[0].parts[0].metadata["output"] == {"n": n}
    assert project.log(tenant) == [f"gated {n}"]


@pytest.mark.parametrize("decision", [False, ToolDenied("too dear")])
def test_a_denial_reaches_the_host(agent, view, decision):
    paused = agent.run_sync(GATED)
    [told] = json.loads(resume(agent, paused, decision).output)
    assert told.startswith("declined: ")
    assert view.run(pauses(paused.output)[0]["run"]).timeline[2]["reason"] == (decision or ToolDenied()).message


def test_a_plain_yes_counts_for_the_wait_that_its_history_showed(agent, project, tenant):
    first = agent.run_sync(script([["audited_gated", {"n": 1}]]))
    second = resume(agent, first, True)
    assert pauses(second.output)[0]["kind"] == "changes"
    assert pauses(resume(agent, first, True).output) == pauses(second.output)
    assert pauses(resume(agent, second, True, **first.output.metadata).output) == pauses(second.output)
    assert project.log(tenant) == []
    assert json.loads(resume(agent, second, True).output) == ['{"n":1}']


def test_a_plain_yes_is_no_value(agent):
    paused = agent.run_sync(script([["waits_question", {}]]))
    assert pauses(resume(agent, paused, True).output)[0]["refused"]


@pytest.mark.parametrize(("decision", "told"), [(True, '{"n":1}'), (False, "declined: ")])
def test_a_handler_answers_within_the_run(view, decision, told):
    handler = HandleDeferredToolCalls(lambda _, requests: requests.build_results(approvals={"call_0": decision}))
    assert json.loads(agent_with(WitfoldTools(view), handler).run_sync(GATED).output)[0].startswith(told)
    assert view.waits() == []


class Gate(AbstractCapability):
    def get_wrapper_toolset(self, toolset):
        return toolset.approval_required()


@pytest.mark.parametrize(("last", "told"), [(True, '{"n":1}'), (False, "declined: ")])
def test_a_browser_answers_a_gate_and_two_waits_through_a_stream(view, last, told):
    agent = agent_with(WitfoldTools(view), Gate())
    prompt = {"id": "1", "role": "user", "parts": [{"type": "text", "text": script([["audited_gated", {"n": 1}]])}]}

    async def post(*messages):
        body = json.dumps({"trigger": "submit-message", "id": "chat", "messages": messages}).encode()
        adapter = VercelAIAdapter(agent, VercelAIAdapter.build_run_input(body), sdk_version=6)
        return {chunk.type: chunk async for chunk in adapter.run_stream()}

    chunks = asyncio.run(post(prompt))
    for approved in (True, True, last):
        call = {"type": "tool-audited_gated", "toolCallId": "call_0", "input": {"n": 1}, "state": "approval-responded"}
        call["approval"] = {"id": chunks["tool-approval-request"].approval_id, "approved": approved}
        metadata = chunks["message-metadata"].message_metadata
        chunks = asyncio.run(post(prompt, {"id": "2", "role": "assistant", "metadata": metadata, "parts": [call]}))
    assert json.loads(chunks["text-delta"].delta)[0].startswith(told) and view.waits() == []


def test_a_history_without_its_metadata_takes_only_an_answer_that_names_its_pause(agent, view):
    paused = agent.run_sync(GATED)
    paused.all_messages()[1].metadata = None
    for decision in (True, False):
        with pytest.raises(UserError, match="lost its responses' metadata"):
            resume(agent, paused, decision)
    results = answer(approve(pauses(paused.output)[0]))
    assert (
        agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results).output == '["{\\"n\\":1}"]'
    )


def test_a_wait_beside_a_final_output_is_closed(view):
    calls = [ToolCallPart("waits_gated", {}, "a"), ToolCallPart("final_result", {"response": 7}, "b")]
    model = FunctionModel(lambda *_: ModelResponse(calls))
    agent = Agent(model, output_type=[int, DeferredToolRequests], capabilities=[WitfoldTools(view)])
    assert agent.run_sync("Count").output == 7 and view.waits() == []


def test_a_run_that_fails_closes_the_waits_that_it_opened(view):
    with pytest.raises(UserError, match="DeferredToolRequests"):
        Agent(pydantic_model, capabilities=[WitfoldTools(view)]).run_sync(GATED)
    assert view.waits() == []


def test_a_yes_at_the_frameworks_own_gate_is_none_to_the_host(view, project, tenant):
    agent = agent_with(WitfoldTools(view), Gate())
    at_gate = agent.run_sync(GATED)
    assert pauses(at_gate.output) == [] == view.waits()
    assert json.loads(resume(agent, at_gate, ToolDenied("no")).output) == ["no"]
    at_host = resume(agent, at_gate, True)
    assert len(pauses(at_host.output)) == 1 and project.log(tenant) == []
    assert json.loads(resume(agent, at_host, True).output) == ['{"n":1}']
