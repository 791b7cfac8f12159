"""witfold's tools for LangGraph, and for LangChain's agents. A wait of any kind is an interrupt."""

import time
import uuid
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from typing import Any, TypeAlias, TypedDict, TypeVar

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.runtime import Runtime, get_runtime
from pydantic import Field

from .agent_calls import AgentCall, Host, Step, definitions, key_for, on_host
from .asynchronous import AsyncWitfold
from .blocking import finish
from .langgraph_node import Node
from .model_view import Failure, Media, Result
from .synchronous import Witfold
from .values import Object

__all__ = ["async_witfold_tools", "witfold_tools"]

T = TypeVar("T")
PerRun: TypeAlias = Callable[[Runtime[Any]], Host]

# The host keeps the run of a call that never waited for this long.
KEPT_SECONDS = 24 * 3600


def witfold_tools(host: Witfold, *, per_run: PerRun | None = None, images: bool = False) -> list[BaseTool]:
    """The tools that `host` lists now. Their calls go to it too, or to the view that `per_run` picks.

    Set `images` if the model takes them in a tool's message. OpenAI's Chat Completions API takes only text there.
    """
    return _tools(finish(definitions(host._inner)), host, per_run, images)


async def async_witfold_tools(host: Host, *, per_run: PerRun | None = None, images: bool = False) -> list[BaseTool]:
    """The same from asynchronous code. With an `AsyncWitfold`, the graph must run asynchronously too."""
    return _tools(await on_host(host, definitions), host, per_run, images)


def _tools(listed: list[Object], host: Host, per_run: PerRun | None, images: bool) -> list[BaseTool]:
    def host_for_run() -> Host:
        return per_run(get_runtime()) if per_run else host

    return [
        _Tool(
            name=tool["name"],
            description=tool["description"],
            args_schema=tool["parameters"],
            host=host_for_run,
            images=images,
        )
        for tool in listed
    ]


class _Reply(TypedDict):
    """The fields of a tool's message."""

    content: Any
    artifact: Object | None
    status: str


class _Tool(BaseTool):
    host: Callable[[], Host] = Field(exclude=True, repr=False)
    images: bool

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[Any, ...], Object]:
        # As keywords, fields such as `config` would be taken for LangChain's own, and the call's id would be lost.
        return (tool_input, tool_call_id), {}

    def _run(self, input: Any, tool_call_id: str | None) -> Any:
        return finish(self._execute(input, tool_call_id, is_async=False))

    async def _arun(self, input: Any, tool_call_id: str | None) -> Any:
        return await self._execute(input, tool_call_id, is_async=True)

    async def _execute(self, input: Any, tool_call_id: str | None, is_async: bool) -> Any:
        id = tool_call_id or self.name
        if node := Node.current():
            with node.key_for(id, self.name, input) as key:
                reply = await self._in_graph(node, AgentCall(id, key), input, is_async)
        else:
            reply = await self._alone(AgentCall(id, key_for(id, uuid.uuid4())), input, is_async)
        return ToolMessage(tool_call_id=id, name=self.name, **reply) if tool_call_id else reply["content"]

    async def _alone(self, call: AgentCall, input: Any, is_async: bool) -> _Reply:
        step = await self._on_host(lambda host: call.begin(host, self.name, input, None), is_async)
        if isinstance(step, dict):
            await self._on_host(call.abandon, is_async)
            raise RuntimeError(
                f"{self.name} was cancelled: it waited for a person, and only a graph can be interrupted"
            )
        return self._reply(step)

    async def _in_graph(self, node: Node, call: AgentCall, input: Any, is_async: bool) -> _Reply:
        with node.at_host() if is_async else nullcontext():
            notes = await node.notes(call.key, is_async) if node.has_run_before else {}
            # A call that ended beside a paused one is asked for again, perhaps after the host has cleared its run.
            reply: _Reply | None = notes.get("reply")
            if reply is None:
                if "begun" not in notes:
                    await node.note(call.key, "begun", time.time(), is_async)
                step = await self._on_host(lambda host: self._advance(host, node, call, input, notes), is_async)
                if not isinstance(step, dict):
                    reply = self._reply(step)
                    await node.note(call.key, "reply", reply, is_async)
        if reply is None:
            assert isinstance(step, dict)
            if is_async:
                await node.calls_are_back()
            node.pause(step)
        node.use_up_answers(call.key)
        return reply

    async def _advance(self, host: AsyncWitfold, node: Node, call: AgentCall, input: Any, notes: Object) -> Step:
        may_be_cleared = "begun" in notes and time.time() - notes["begun"] >= KEPT_SECONDS
        if call.key in node.paused_keys or may_be_cleared or (node.has_run_before and await host.run_of_key(call.key)):
            return await call.go_on(host, node.resume_values)
        return await call.begin(host, self.name, input, node.thread)

    async def _on_host(self, work: Callable[[AsyncWitfold], Coroutine[Any, Any, T]], is_async: bool) -> T:
        host = self.host()
        if is_async:
            return await on_host(host, work)
        if not isinstance(host, Witfold):
            raise TypeError("these tools have an AsyncWitfold; run the graph asynchronously, or give them a Witfold")
        return await work(host._inner)

    def _reply(self, end: Result | Failure) -> _Reply:
        if isinstance(end, Failure):
            return {"content": end.text, "artifact": None, "status": "error"}
        content = [self._block(part) for part in end.parts] if end.text is None else end.text
        return {"content": content, "artifact": end.full, "status": "success"}

    def _block(self, part: str | Media) -> Object:
        if isinstance(part, Media) and part.is_image and self.images:
            return {"type": "image", "base64": part.base64, "mime_type": part.mime_type}
        return {"type": "text", "text": part if isinstance(part, str) else part.as_note()}
