from collections.abc import Iterator
from dataclasses import dataclass

import pytest
from witfold import Context, DynamicTool, dynamic, dynamic_tools
from witfold.declaration import merged_requests
from witfold.testing import FakeContext


@pytest.fixture(autouse=True)
def no_earlier_sources(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(dynamic, "sources", [])


def count(limit: int = 3) -> int:
    """Count rows.

    Args:
        limit: Where to stop.
    """
    return limit


def test_each_caller_gets_its_own_tools() -> None:
    @dynamic_tools
    def tools(cx: Context) -> Iterator[DynamicTool]:
        yield DynamicTool(count)
        for table in cx.get("tables", []):
            yield DynamicTool(count, name=f"count_{table}", description=f"Count {table}.")

    assert [it.name for it in dynamic.tools_for(FakeContext())] == ["count"]
    plain, named = dynamic.tools_for(FakeContext(request={"tables": ["orders"]}))
    assert (plain.description, named.name, named.description) == ("Count rows.", "count_orders", "Count orders.")
    assert named.input.schema["properties"]["limit"]["description"] == "Where to stop."


def test_the_functions_options_win_over_a_tools() -> None:
    dynamic_tools(approval=True)(lambda _: [DynamicTool(count, approval=False, title="Count")])
    [made] = dynamic.tools_for(FakeContext())
    assert made.wire_options() == {"requireApproval": True, "annotations": {"title": "Count"}}


def test_the_fields_of_a_context_class_are_requested() -> None:
    @dataclass
    class Caller:
        plan: str

    dynamic_tools(context=Caller, context_keys=["tables"])(lambda _: [])
    assert merged_requests([dynamic.sources[0].requests()])["context"] == ["plan", "tables"]


def test_mistakes_are_named() -> None:
    with pytest.raises(TypeError, match="@dynamic_tools has no option aproval"):
        dynamic_tools(aproval=True)
    dynamic_tools(lambda _: [count])
    with pytest.raises(TypeError, match="must give DynamicTool objects"):
        dynamic.tools_for(FakeContext())
