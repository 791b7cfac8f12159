"""The tools in a graph of one's own, run without an event loop."""

import asyncio
import base64
import json
from functools import partial

import pytest
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, interrupt
from project import PNG, script
from scripted import LangChainModel
from witfold.client import Refused, Witfold, approve, decline, langgraph
from witfold.client.langgraph import witfold_tools

THREAD = {"configurable": {"thread_id": "1"}}
GATED = ["waits_gated", {"n": 1}]


def graph_with(tool_node):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": LangChainModel().invoke(state["messages"])})
    graph.add_node("tools", tool_node)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(InMemorySaver())


@pytest.fixture
def tools(view):
    return {tool.name: tool for tool in witfold_tools(view)}


@pytest.fixture
def graph(tools):
    return graph_with(ToolNode(list(tools.values())))


def step(graph, input, config=THREAD):
    """The pause, or else what the model got."""
    result = graph.invoke({"messages": [input]} if isinstance(input, str) else input, config)
    return result["__interrupt__"][0].value if "__interrupt__" in result else json.loads(result["messages"][-1].text)


def test_providers_get_the_hosts_schemas(tools, view):
    published = {tool["function"]["name"]: tool["function"]["parameters"] for tool in view.tools("openai")}
    converted = {name: convert_to_openai_tool(tool)["function"]["parameters"] for name, tool in tools.items()}
    assert converted["workspace_grep"] == published["workspace_grep"]
    assert published.keys() - converted.keys() == {"run_status"}


def test_outside_a_graph_each_call_is_new(tools, view, project, tenant):
    call = {"type": "tool_call", "id": "call_0", "name": "waits_free", "args": {"n": 1}}
    assert tools["waits_free"].invoke(call).artifact["output"] == {"n": 1}
    assert tools["waits_free"].invoke({"n": 1}) == '{"n":1}'
    assert tools["waits_free"].invoke({**call, "args": {"n": -1}}).status == "error"
    assert project.log(tenant) == ["free 1", "free 1"]
    with pytest.raises(RuntimeError, match="only a graph"):
        tools["waits_gated"].invoke({})
    assert view.waits() == []


def test_an_image_is_a_note_unless_the_model_takes_it(tools, view):
    view.files.upload("/a.png", base64.b64decode(PNG))
    blocks = tools["workspace_read_file"].invoke({"path": "/a.png"})
    assert {block["type"] for block in blocks} == {"text"} and "image/png" in blocks[-1]["text"]


def test_a_node_may_make_a_call_twice_and_its_retry_repeats_neither(tools, project, tenant):
    failures = [ConnectionError()]

    def node(state):
        told = [tools["waits_free"].invoke({"n": 1}) for _ in range(2)]
        if failures:
            raise failures.pop()
        return {"messages": json.dumps(told)}

    graph = StateGraph(MessagesState).add_node(node, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    assert step(graph.add_edge(START, "node").compile(), "Count") == ['{"n":1}'] * 2
    assert project.log(tenant) == ["free 1"] * 2


@pytest.mark.parametrize("is_async", [False, True])
def test_the_calls_of_one_node_each_get_their_own_answer(graph, project, tenant, is_async):
    if is_async:
        graph.invoke = lambda *args: asyncio.run(graph.ainvoke(*args))
    pause = step(graph, script([["waits_free", {"n": 0}], *[["waits_gated", {"n": n}] for n in (1, 2, 3)]]))
    for _ in range(3):
        pause = step(graph, Command(resume=decline(pause) if pause["input"] == {"n": 2} else approve(pause)))
    assert [told[:8] for told in pause] == ['{"n":0}', '{"n":1}', "declined", '{"n":3}']
    assert sorted(project.log(tenant)) == ["free 0", "gated 1", "gated 3"]


def test_only_an_answer_that_names_the_pause_counts(graph, project, tenant):
    pause = step(graph, script([["audited_gated", {"n": 1}]]))
    for value in (True, "yes", "", 1, {"action": "approve"}, [approve(pause)]):
        assert "no answer" in step(graph, Command(resume=value))["refused"]
    changes = step(graph, Command(resume=approve(pause)))
    assert changes["kind"] == "changes" and step(graph, Command(resume=approve(pause))) == changes
    assert step(graph, None) == changes and project.log(tenant) == []
    assert step(graph, Command(resume=approve(changes))) == ['{"n":1}']


def test_a_resume_may_name_its_checkpoint_and_update_the_state(graph):
    pause = step(graph, script([GATED]))
    resume = Command(resume=approve(pause), update={"messages": []})
    assert step(graph, resume, graph.get_state(THREAD).config) == ['{"n":1}']


def test_other_interrupts_in_the_node_keep_their_values(tools):
    given = []

    def node(state):
        before = interrupt("before")
        message = tools["waits_gated"].invoke(state["messages"][-1].tool_calls[0])
        given.extend([before, interrupt("after")])
        return {"messages": message}

    graph = graph_with(node)
    assert step(graph, script([GATED])) == "before"
    pause = step(graph, Command(resume="first"))
    assert step(graph, Command(resume=approve(pause))) == "after"
    assert step(graph, Command(resume="last")) == ['{"n":1}'] and given == ["first", "last"]


def test_a_call_that_follows_a_long_pause_in_its_node_begins_after_it(tools, monkeypatch):
    def node(state):
        return {"messages": [tools[call["name"]].invoke(call) for call in state["messages"][-1].tool_calls]}

    graph = graph_with(node)
    pause = step(graph, script([GATED, ["waits_free", {"n": 2}]]))
    monkeypatch.setattr(langgraph, "KEPT_SECONDS", 0)
    assert step(graph, Command(resume=approve(pause))) == ['{"n":1}', '{"n":2}']


@pytest.mark.parametrize("way", ["invoke", "ainvoke", "subgraph", "saved at exit"])
def test_a_call_beside_a_pause_keeps_its_result_once_its_run_is_cleared(host, project, tenant, way):
    view = host.tenant(tenant)
    graph = graph_with(ToolNode(witfold_tools(host, per_run=lambda _: view)))
    if way == "ainvoke":
        graph.invoke = lambda *args: asyncio.run(graph.ainvoke(*args))
    elif way == "saved at exit":
        graph.invoke = partial(graph.invoke, durability="exit")
    elif way == "subgraph":
        outer = StateGraph(MessagesState).add_node("inner", graph.builder.compile())
        graph = outer.add_edge(START, "inner").compile(InMemorySaver())
    pause = step(graph, script([GATED, ["waits_free", {}]]))
    assert [each.value for each in graph.get_state(THREAD).interrupts] == [pause]
    # To another tenant, the runs are as gone as ones that were cleared.
    view = host.tenant(f"{tenant}-other")
    assert [told[:9] for told in step(graph, Command(resume=approve(pause)))] == ["not_found", '{"n":100}']
    assert project.log(f"{tenant}-other") == []


@pytest.mark.parametrize(("kept_seconds", "told"), [(3600, '{"n":100}'), (0, "not_found")])
def test_a_failed_call_begins_again_only_while_the_host_would_know_it(host, view, monkeypatch, kept_seconds, told):
    with Witfold(host.url, "wft_wrong") as stranger:
        hosts = [view, stranger]
        graph = graph_with(ToolNode(witfold_tools(host, per_run=lambda _: hosts.pop())))
        with pytest.raises(Refused):
            step(graph, script([["waits_free", {}]]))
    monkeypatch.setattr(langgraph, "KEPT_SECONDS", kept_seconds)
    assert step(graph, None)[0].startswith(told)
