"""witfold's tools for a Pydantic AI agent. A wait of any kind is one of its deferred approvals."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from pydantic_ai import (
    AbstractToolset,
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
)
from pydantic_ai.capabilities import AbstractCapability, AgentNode, NodeResult
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.tools import AgentDepsT
from pydantic_core import SchemaValidator, core_schema

from .agent_calls import GONE, AgentCall, Host, Step, definitions, key_for, on_host
from .asynchronous import AsyncWitfold
from .model_view import Failure, Media, Result
from .pauses import Answer, Pause, key_in, pause_named_by, tool_call_id_in
from .values import Object

__all__ = ["WitfoldTools", "answer", "pauses"]

# In the metadata of a request, it holds the pause. In that of a model's response, the id of each call's last pause.
_WITFOLD = "witfold"
# Holds a decision of the framework's own, in a call's metadata.
_DECISION = "witfold_decision"
# The host checks the arguments, and repairs them.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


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
        if not isinstance(node, CallToolsNode) or not node.tool_call_results:
            return node
        results, metadata = dict(node.tool_call_results), dict(node.tool_call_metadata or {})
        shown = _shown(node.model_response)
        for call in node.model_response.tool_calls:
            denial = results.get(call.tool_call_id)
            if isinstance(denial, ToolDenied) and (
                call.tool_call_id in shown or await self._has_run(ctx, call.tool_call_id)
            ):
                results[call.tool_call_id] = ToolApproved()
                metadata[call.tool_call_id] = {_DECISION: {"action": "decline", "reason": denial.message}}
        node.tool_call_results, node.tool_call_metadata = results, metadata
        return node

    async def _has_run(self, ctx: RunContext[AgentDepsT], tool_call_id: str) -> bool:
        key = _call_of(ctx, tool_call_id).key
        return await on_host(self._host_for(ctx), lambda host: host.run_of_key(key)) is not None

    async def after_node_run(
        self, ctx: RunContext[AgentDepsT], *, node: AgentNode[AgentDepsT], result: NodeResult[AgentDepsT]
    ) -> NodeResult[AgentDepsT]:
        """Passes on the denials of a handler within the run, which no hook sees before they take effect."""
        if isinstance(node, CallToolsNode):
            shown = _shown(_last_response(ctx))
            request = result.request if isinstance(result, ModelRequestNode) else ctx.messages[-1]
            for part in request.parts:
                if isinstance(part, ToolReturnPart) and part.outcome == "denied" and part.tool_call_id in shown:
                    await self._decline_late(ctx, part, shown[part.tool_call_id])
        return result

    async def _decline_late(self, ctx: RunContext[AgentDepsT], part: ToolReturnPart, pause_id: str) -> None:
        call = _call_of(ctx, part.tool_call_id)

        async def decline(host: AsyncWitfold) -> Result | Failure:
            step = await call.go_on(host, [{"pause": pause_id, "action": "decline", "reason": str(part.content)}])
            if not isinstance(step, dict):
                return step
            # The call has its result in the history, so nothing could show a further wait.
            await host.cancel(step["run"])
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
        step = await on_host(self.host_for(ctx), lambda host: _advance(host, ctx, name, tool_args))
        if isinstance(step, Result):
            return ToolReturn(_content(step), metadata=step.full)
        if isinstance(step, Failure):
            raise ToolFailed(step.text)
        # The history then says which wait a plain approval is for. A copy of it from before keeps its own.
        response = _last_response(ctx)
        response.metadata = {
            **(response.metadata or {}),
            _WITFOLD: {**_shown(response), step["tool_call_id"]: step["id"]},
        }
        raise ApprovalRequired({_WITFOLD: step})


async def _advance(host: AsyncWitfold, ctx: RunContext[Any], tool: str, arguments: Object) -> Step:
    call, response = _call_of(ctx, cast(str, ctx.tool_call_id)), _last_response(ctx)
    shown = _shown(response).get(call.id)
    if shown is None and ctx.tool_call_approved:
        # A history that has been through a browser has lost its metadata, but a first wait needs no record.
        shown = await call.first_pause_id(host)
        if shown is None and response.run_id is None:
            return GONE
    if shown is None:
        # If it was approved, that was for a gate of the framework's own, in front of this tool.
        return await call.begin(host, tool, arguments, ctx.conversation_id)
    return await call.go_on(host, [_answer_in(ctx, shown, arguments)] if ctx.tool_call_approved else [])


def _answer_in(ctx: RunContext[Any], shown: str, arguments: Object) -> object:
    metadata = ctx.tool_call_metadata or {}
    if _DECISION in metadata:
        return {"pause": shown, **metadata[_DECISION]}
    # It may also be the request's own metadata, handed back.
    if _WITFOLD in metadata and not _is_pause(metadata[_WITFOLD]):
        return metadata[_WITFOLD] if pause_named_by(metadata[_WITFOLD]) else {"pause": shown}
    asked = [call.args_as_dict() for call in _last_response(ctx).tool_calls if call.tool_call_id == ctx.tool_call_id]
    edited = arguments if asked and arguments not in asked else None
    return {"pause": metadata.get(_WITFOLD, {}).get("id", shown), "action": "approve", "input": edited}


def _is_pause(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == Pause.__required_keys__


def _call_of(ctx: RunContext[Any], tool_call_id: str) -> AgentCall:
    response = _last_response(ctx)
    if shown := _shown(response).get(tool_call_id):
        return AgentCall(tool_call_id, key_in(shown))
    return AgentCall(tool_call_id, key_for(tool_call_id, ctx.conversation_id, response.timestamp.timestamp()))


def _last_response(ctx: RunContext[Any]) -> ModelResponse:
    return next(message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))


def _shown(response: ModelResponse) -> dict[str, str]:
    return dict((response.metadata or {}).get(_WITFOLD, {}))


def _content(result: Result) -> Any:
    return [_part(part) for part in result.parts] if result.text is None else result.text


def _part(part: str | Media) -> str | BinaryContent:
    if isinstance(part, str):
        return part
    return BinaryContent(base64.b64decode(part.base64), media_type=part.mime_type) if part.is_image else part.as_note()
