"""Drives witfold with the official Python MCP client: python_client.py SCENARIO MODE COMMAND..."""

import asyncio
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult, InputRequiredResult

SCENARIO, MODE, COMMAND, *ARGS = sys.argv[1:]
EXPENSE = {"item": "pen", "amount": 3}


def connect(**options):
    mode = {"mode": "legacy"} if MODE == "legacy" else {}
    return Client(StdioServerParameters(command=COMMAND, args=ARGS), **mode, **options)


async def lists_and_calls():
    async with connect() as client:
        assert (client.protocol_version == "2026-07-28") == (MODE == "default")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["calculator_calculate"].annotations.read_only_hint
        result = await client.call_tool("calculator_calculate", {"operation": "add", "a": 2, "b": "3"})
        assert result.structured_content == {"result": 5, "operation": "add"}
        assert (await client.call_tool("probe_echo", {"text": "hi"})).structured_content == {"result": "hi"}
        refused = await client.call_tool("calculator_calculate", {"operation": "add"})
        assert refused.is_error and '"a" is a required' in refused.content[0].text


async def answers():
    replies, forms = [], []

    async def reply(_context, params):
        forms.append(params)
        return replies.pop(0)

    async with connect(elicitation_callback=reply) as client:
        for content in (None, {}, {"approve": "true"}):
            replies.append(ElicitResult(action="accept", content=content))
            assert (await client.call_tool("waits_gated", {"n": 0})).content[0].text.startswith("waiting:")
        replies.append(ElicitResult(action="accept", content={"approve": True}))
        assert (await client.call_tool("waits_gated", {"n": 1})).structured_content == {"n": 1}
        assert "waits_gated needs approval" in forms[-1].message

        replies.append(ElicitResult(action="decline"))
        assert "declined" in (await client.call_tool("waits_gated", {"n": 2})).content[0].text
        replies.append(ElicitResult(action="accept", content={"approve": False, "reason": "too many"}))
        assert "too many" in (await client.call_tool("waits_gated", {"n": 3})).content[0].text

        replies += [
            ElicitResult(action="accept", content=content) for content in ({"comment": "?"}, {"approved": True})
        ]
        assert (await client.call_tool("expenses_submit", EXPENSE)).structured_content == {"approved": True}
        assert forms[-1].requested_schema["properties"]["comment"]["type"] == "string"
        assert not replies


async def answers_after_a_restart():
    async def never(_context, _params):
        raise AssertionError("the question is answered by hand")

    async with connect(elicitation_callback=never) as client:
        asked = await client.session.call_tool("expenses_submit", EXPENSE, allow_input_required=True)
    assert isinstance(asked, InputRequiredResult)
    responses = {key: ElicitResult(action="accept", content={"approved": False}) for key in asked.input_requests}
    async with connect(elicitation_callback=never) as client:
        result = await client.call_tool(
            "expenses_submit", EXPENSE, input_responses=responses, request_state=asked.request_state
        )
    assert result.structured_content == {"approved": False}


asyncio.run(globals()[SCENARIO]())
