"""witfold's tools for a Pydantic AI agent. A wait of any kind is one of its deferred approvals."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

from pydantic_ai import (
    AbstractToolset,
    AgentRunResult,
    ApprovalRequired,
    BinaryContent,
    CallToolsNode,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRequestNode,
    ModelResponse,
    RunContext,
    ToolApproved,
    ToolDefinition,
    ToolDenied,
    ToolReturn,
    ToolReturnPart,
    ToolsetTool,
    UserError,
)
from pydantic_ai.capabilities import AbstractCapability, AgentNode, NodeResult
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.tools import AgentDepsT
from pydantic_core import SchemaValidator, core_schema

from .agent_calls import AgentCall, Host, Step, clean_up, definitions, key_for, on_host
from .asynchronous import AsyncWitfold
from .model_view import Failure, Media, Result
from .pauses import Answer, Pause, key_in, pause_named_by, tool_call_id_in
from .values import Object

__all__ = ["WitfoldTools", "answer", "pauses"]

# In the metadata of a request, it holds the pause. In that of a model's response, its `_Turn`.
_WITFOLD = "witfold"
# Holds a decision of the framework's own, in a call's metadata.
_DECISION = "witfold_decision"
# The host checks the arguments, and repairs them.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())
_RECORD_LOST = (
    "this history has lost its responses' metadata, so nothing says which wait the decision is for; "
    "keep the history whole, or resume with witfold's `answer`"
)


def pauses(requests: DeferredToolRequests) -> list[Pause]:
    """The requests that are witfold's waits."""
    shown = (requests.metadata.get(call.tool_call_id, {}) for call in requests.approvals)
    return [metadata[_WITFOLD] for metadata in shown if _WITFOLD in metadata]


def answer(*answers: Answer) -> DeferredToolResults:
    """The `deferred_tool_results` that carry these answers."""
    by_call = {tool_call_id_in(each["pause"]): {_WITFOLD: each} for each in answers}
    return DeferredToolResults(approvals=dict.fromkeys(by_call, True), metadata=by_call)


@dataclass
class WitfoldTools(AbstractCapability[AgentDepsT]):
    """Gives an agent the tools of a client or a view, or of the one that a function picks for each run.

    It is a capability because a toolset alone never hears of a denial.
    """

    host: Host | Callable[[RunContext[AgentDepsT]], Host]
    # Set while a turn's calls are first made, as the context that `on_run_error` gets has no messages.
    _calling: RunContext[AgentDepsT] | None = field(default=None, init=False, repr=False, compare=False)

    async def for_run(self, ctx: RunContext[AgentDepsT]) -> Self:
        return replace(self)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_toolset(self) -> AbstractToolset[AgentDepsT]:
        return _Toolset(self._host_for)

    def _host_for(self, ctx: RunContext[AgentDepsT]) -> Host:
        return self.host(ctx) if callable(self.host) else self.host

    async def before_node_run(
        self, ctx: RunContext[AgentDepsT], *, node: AgentNode[AgentDepsT]
    ) -> AgentNode[AgentDepsT]:
        """Has the tool run for a denial too, so that it reaches the host and the model hears what came of it."""
        if not isinstance(node, CallToolsNode) or not node.model_response.tool_calls:
            return node
        if not node.tool_call_results:
            turn = _Turn.of(ctx)
            turn.record()
            self._calling = None if turn.shown else ctx
            return node
        turn, results, metadata = _Turn.of(ctx), dict(node.tool_call_results), dict(node.tool_call_metadata or {})
        for call in node.model_response.tool_calls:
            denial = results.get(call.tool_call_id)
            if not isinstance(denial, ToolDenied):
                continue
            if call.tool_call_id in turn.shown:
                results[call.tool_call_id] = ToolApproved()
                metadata[call.tool_call_id] = {_DECISION: {"action": "decline", "reason": denial.message}}
            elif not turn.is_recorded:
                listed = await on_host(self._host_for(ctx), definitions)
                if any(tool["name"] == call.tool_name for tool in listed):
                    raise UserError(_RECORD_LOST)
        node.tool_call_results, node.tool_call_metadata = results, metadata
        return node

    async def after_node_run(
        self, ctx: RunContext[AgentDepsT], *, node: AgentNode[AgentDepsT], result: NodeResult[AgentDepsT]
    ) -> NodeResult[AgentDepsT]:
        """Closes the waits of calls that got a result without their tool, from a handler or beside a final output."""
        if isinstance(node, CallToolsNode):
            self._calling = None
            turn = _Turn.of(ctx)
            request = result.request if isinstance(result, ModelRequestNode) else ctx.messages[-1]
            for part in request.parts:
                if not isinstance(part, ToolReturnPart) or part.tool_call_id not in turn.shown:
                    continue
                if part.outcome == "denied":
                    await self._decline_late(ctx, part, turn)
                else:
                    await on_host(self._host_for(ctx), turn.call(part.tool_call_id).abandon)
        return result

    async def on_run_error(self, ctx: RunContext[AgentDepsT], *, error: BaseException) -> AgentRunResult[Any]:
        """Closes the waits that this run has opened, and now cannot show. Those of an earlier run can be resumed."""
        if self._calling:
            turn, host = _Turn.of(self._calling), self._host_for(self._calling)
            await asyncio.gather(*(clean_up(on_host(host, turn.call(id).abandon)) for id in turn.shown))
        raise error

    async def _decline_late(self, ctx: RunContext[AgentDepsT], part: ToolReturnPart, turn: _Turn) -> None:
        call, pause_id = turn.call(part.tool_call_id), turn.shown[part.tool_call_id]

        async def decline(host: AsyncWitfold) -> Result | Failure:
            step = await call.go_on(host, [{"pause": pause_id, "action": "decline", "reason": str(part.content)}])
            if not isinstance(step, dict):
                return step
            # The call has its result in the history, so nothing could show a further wait.
            await call.abandon(host)
            return Failure("cancelled", "it was declined, and then waited for another answer")

        end = await on_host(self._host_for(ctx), decline)
        if isinstance(end, Result):
            part.content, part.metadata, part.outcome = _content(end), end.full, "success"
        else:
            part.content = end.text


@dataclass
class _Toolset(AbstractToolset[AgentDepsT]):
    host_for: Callable[[RunContext[AgentDepsT]], Host]

    @property
    def id(self) -> None:
        return None

    async def get_tools(self, ctx: RunContext[AgentDepsT]) -> dict[str, ToolsetTool[AgentDepsT]]:
        return {tool["name"]: self._tool(tool) for tool in await on_host(self.host_for(ctx), definitions)}

    def _tool(self, tool: Object) -> ToolsetTool[AgentDepsT]:
        definition = ToolDefinition(
            name=tool["name"],
            description=tool["description"],
            parameters_json_schema=tool["parameters"],
            strict=tool.get("strict", False),
        )
        # Only arguments that are no JSON object use up retries.
        return ToolsetTool(toolset=self, tool_def=definition, max_retries=3, args_validator=_ANY_OBJECT)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[AgentDepsT], tool: ToolsetTool[AgentDepsT]
    ) -> Any:
        step = await _advance(self.host_for(ctx), ctx, name, tool_args)
        if isinstance(step, Result):
            return ToolReturn(_content(step), metadata=step.full)
        if isinstance(step, Failure):
            raise ToolFailed(step.text)
        # In a record that was begun anew, the calls that it lacks would pass for ones that have not begun.
        if (turn := _Turn.of(ctx)).is_recorded:
            turn.record({step["tool_call_id"]: step["id"]})
        raise ApprovalRequired({_WITFOLD: step})


@dataclass(frozen=True)
class _Turn:
    """The model's last response. Its metadata says which wait a plain approval of each of its calls is for."""

    response: ModelResponse
    id: str
    # The id of each call's last pause.
    shown: dict[str, str]
    is_recorded: bool

    @classmethod
    def of(cls, ctx: RunContext[Any]) -> Self:
        response = next(message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
        if record := (response.metadata or {}).get(_WITFOLD):
            # A browser merges the metadata of a message's turns, whose calls may have the same ids.
            return cls(response, record["turn"], record.get("pauses", {}).get(record["turn"], {}), True)
        return cls(response, key_for("", ctx.conversation_id, response.timestamp.timestamp()), {}, False)

    def call(self, tool_call_id: str) -> AgentCall:
        shown = self.shown.get(tool_call_id)
        return AgentCall(tool_call_id, key_in(shown) if shown else key_for(tool_call_id, self.id))

    def record(self, shown: dict[str, str] | None = None) -> None:
        # Nothing is changed in place, so that an earlier copy of the history keeps its own record.
        record = {"turn": self.id, "pauses": {self.id: self.shown | (shown or {})}}
        self.response.metadata = {**(self.response.metadata or {}), _WITFOLD: record}


async def _advance(host: Host, ctx: RunContext[Any], tool: str, arguments: Object) -> Step:
    turn, id = _Turn.of(ctx), cast(str, ctx.tool_call_id)
    shown = turn.shown.get(id)
    if shown is None and ctx.tool_call_approved and not turn.is_recorded:
        shown = pause_named_by((ctx.tool_call_metadata or {}).get(_WITFOLD))
        if shown is None:
            raise UserError(_RECORD_LOST)
    if shown is None:
        # If it was approved, that was for a gate of the framework's own, in front of this tool.
        return await turn.call(id).begin_with_task(host, tool, arguments, ctx.conversation_id)
    call = AgentCall(id, key_in(shown))
    answers = [_answer_in(ctx, turn, shown, arguments)] if ctx.tool_call_approved else []
    return await on_host(host, lambda host: call.go_on(host, answers))


def _answer_in(ctx: RunContext[Any], turn: _Turn, shown: str, arguments: Object) -> object:
    metadata = ctx.tool_call_metadata or {}
    if _DECISION in metadata:
        return {"pause": shown, **metadata[_DECISION]}
    # It may also be the request's own metadata, handed back.
    if _WITFOLD in metadata and not _is_pause(metadata[_WITFOLD]):
        return metadata[_WITFOLD] if pause_named_by(metadata[_WITFOLD]) else {"pause": shown}
    asked = [call.args_as_dict() for call in turn.response.tool_calls if call.tool_call_id == ctx.tool_call_id]
    edited = arguments if asked and arguments not in asked else None
    return {"pause": metadata.get(_WITFOLD, {}).get("id", shown), "action": "approve", "input": edited}


def _is_pause(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == Pause.__required_keys__


def _content(result: Result) -> Any:
    return [_part(part) for part in result.parts] if result.text is None else result.text


def _part(part: str | Media) -> str | BinaryContent:
    if isinstance(part, str):
        return part
    return BinaryContent(base64.b64decode(part.base64), media_type=part.mime_type) if part.is_image else part.as_note()
