from dataclasses import dataclass

import pytest
from witfold import Accepted, Declined, Failure
from witfold.testing import FakeContext


@dataclass
class Decision:
    approved: bool


def kind_of_failure(action, *arguments):
    with pytest.raises(Failure) as raised:
        action(*arguments)
    return raised.value.kind


def test_people_answer_and_decline_in_order():
    cx = FakeContext(answers=[{"approved": True}, Decision(False), Declined("busy"), Declined()])
    assert cx.suspend("Pay?", Decision(False), Decision) == Decision(True)
    assert cx.ask("Sure?", Decision) == Accepted(Decision(False))
    assert cx.ask("Really?", Decision) == Declined("busy")
    assert kind_of_failure(cx.suspend, "Again?") == "declined"
    assert cx.waits[0] == ("Pay?", {"approved": False})
    with pytest.raises(AssertionError, match="no answer left"):
        cx.suspend("More?")


def test_nested_calls_reach_their_stand_ins_alone():
    cx = FakeContext(tools={"double": lambda number: 2 * number})
    assert cx.call("double", {"number": 2}) == 4
    assert kind_of_failure(cx.call, "other") == "denied"
    assert cx.calls == [("double", {"number": 2}), ("other", {})]


def test_the_caller_is_as_given():
    mcp = {"client": {"name": "editor", "version": "1"}, "meta": {}}
    cx = FakeContext(tenant="acme", request={"approved": True}, agent={"threadId": "t"}, mcp=mcp)
    assert (cx.tenant, cx.request(Decision), cx.get("absent", 1)) == ("acme", Decision(True), 1)
    assert (cx.agent.thread_id, cx.mcp.client.name, cx.workflow) == ("t", "editor", None)


def test_state_is_merged_only_in_a_workflow():
    assert kind_of_failure(FakeContext().merge_state, {}) == "invalid_context"
    cx = FakeContext(workflow={"state": {"a": 1}})
    cx.merge_state({"b": 2})
    assert cx.workflow.state == {"a": 1, "b": 2}


def test_storage_is_a_dict_that_keeps_its_value_when_a_write_fails():
    storage = FakeContext().storage
    storage["key"] = Decision(True)
    with pytest.raises(TypeError, match="cannot be written as JSON"):
        storage["key"] = object()
    assert dict(storage) == {"key": {"approved": True}}
    assert "key" not in FakeContext().storage
