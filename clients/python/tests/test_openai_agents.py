"""The OpenAI Agents SDK's own ways to answer."""

import asyncio
import json

import pytest
from agents import Agent, Runner, RunState, ToolGuardrailFunctionOutput, UserError, tool_input_guardrail, trace
from agents.testing import ScriptedModel, assistant_message, function_call
from project import script
from scripted import OpenAiModel
from witfold.client import approve
from witfold.client.openai_agents import answer, pauses, witfold_tools

GATED = ["waits_gated", {"n": 1}]


@pytest.fixture
def agent(view):
    return Agent("assistant", model=OpenAiModel(), tools=asyncio.run(witfold_tools(view)))


def run(agent, input):
    return asyncio.run(Runner.run(agent, input))


def resume(agent, paused, decide):
    """Decides on the first interruption, and saves the state before it goes on."""
    state = paused.to_state()
    decide(state, paused.interruptions[0])
    return run(agent, asyncio.run(RunState.from_string(agent, state.to_string())))


@pytest.mark.parametrize("always", [False, True])
def test_an_approval_counts_for_one_wait(agent, project, tenant, always):
    first = run(agent, script([["audited_gated", {"n": 1}]]))
    second = resume(agent, first, lambda state, item: state.approve(item, always_approve=always))
    assert pauses(second)[0]["kind"] == "changes" and pauses(second.to_state()) == pauses(second)
    assert pauses(resume(agent, first, RunState.approve)) == pauses(second)
    assert pauses(run(agent, second.to_state())) == pauses(second) and project.log(tenant) == []
    done = resume(agent, second, RunState.approve)
    assert json.loads(done.final_output) == ['{"n":1}'] and project.log(tenant) == ["gated 1"]
    assert [item.custom_data["output"] for item in done.new_items if item.type == "tool_call_output_item"] == [{"n": 1}]


def test_a_rejection_reaches_the_host_and_outweighs_a_yes(agent, view):
    paused = run(agent, script([GATED]))
    state = answer(paused.to_state(), approve(pauses(paused)[0]))
    state.reject(paused.interruptions[0], rejection_message="too dear")
    [told] = json.loads(run(agent, state).final_output)
    assert told.startswith("declined: ") and "too dear" in told and view.waits() == []


def test_loading_a_state_answers_nothing(agent, view):
    paused = run(agent, script([GATED]))
    saved = answer(paused.to_state(), approve(pauses(paused)[0])).to_string()
    with trace("request"):
        loaded = asyncio.run(RunState.from_string(agent, saved))
    assert len(view.waits()) == 1
    assert json.loads(run(agent, loaded).final_output) == ['{"n":1}']


def test_a_streamed_run_pauses_and_resumes(agent, project, tenant):
    async def stream(input):
        result = Runner.run_streamed(agent, input)
        async for _ in result.stream_events():
            pass
        return result

    agent.model = ScriptedModel([[function_call("audited_gated", {"n": 1}, call_id="a")], [assistant_message("done")]])
    result = asyncio.run(stream("Count"))
    for kind in ("approval", "changes"):
        [pause] = pauses(result)
        assert pause["kind"] == kind
        result = asyncio.run(stream(answer(result.to_state(), approve(pause))))
    assert result.final_output == "done" and project.log(tenant) == ["gated 1"]


def test_a_call_without_an_answer_stays_paused(agent):
    paused = run(agent, script([GATED, ["waits_gated", {"n": 2}]]))
    assert pauses(resume(agent, paused, RunState.approve)) == pauses(paused)[1:]


def test_arguments_that_are_no_object_get_an_error(agent, project, tenant):
    paused = run(agent, script([["waits_free", "{broken"]]))
    assert pauses(paused) == []
    assert json.loads(run(agent, answer(paused.to_state())).final_output)[0].startswith("invalid_input: ")
    assert project.log(tenant) == []


def test_a_standing_approval_does_not_keep_later_calls_from_the_host(agent):
    paused = run(agent, script([["waits_free", "{broken"]], [["waits_free", {"n": 2}]]))
    done = resume(agent, paused, lambda state, item: state.approve(item, always_approve=True))
    assert json.loads(done.final_output)[1] == '{"n":2}'


def test_blank_arguments_are_an_empty_object(agent, view):
    blank = run(agent, script([["waits_gated", ""]]))
    rejected = answer(blank.to_state())
    rejected.reject(blank.interruptions[0])
    assert run(agent, rejected).interruptions == [] == view.waits()
    paused = run(agent, answer(blank.to_state()))
    assert json.loads(run(agent, answer(paused.to_state(), approve(*pauses(paused)))).final_output) == ['{"n":100}']


@pytest.mark.parametrize("gate", ["tool_input_guardrails", "needs_approval"])
def test_a_gate_that_would_come_after_the_call_is_refused(agent, project, tenant, gate):
    guardrail = tool_input_guardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("no"))
    for tool in agent.tools:
        setattr(tool, gate, [guardrail] if gate == "tool_input_guardrails" else True)
    with pytest.raises(UserError, match="witfold's policy"):
        run(agent, script([["waits_free", {}]]))
    assert project.log(tenant) == []


@pytest.mark.parametrize(("decide", "log"), [(RunState.approve, ["gated 1"]), (RunState.reject, [])])
def test_an_agent_that_is_anothers_tool(agent, view, project, tenant, decide, log):
    outer = Agent("outer", model=OpenAiModel(), tools=[agent.as_tool("inner", "Counts.")])
    paused = run(outer, script([["inner", {"input": script([GATED])}]]))
    assert [pause["tool"] for pause in pauses(paused)] == ["waits_gated"]
    assert resume(outer, paused, decide).interruptions == []
    assert project.log(tenant) == log and view.waits() == []
