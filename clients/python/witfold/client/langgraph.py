"""witfold's tools for LangGraph, and for LangChain's agents. A wait of any kind is an interrupt."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base.id import UUID
from langgraph.errors import GraphInterrupt
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import interrupt
from pydantic import Field

from .agent_calls import AgentCall, Host, Step, definitions, key_for, on_host
from .asynchronous import AsyncWitfold
from .blocking import finish
from .model_view import Failure, Media, Result
from .pauses import Pause, key_in, pause_named_by
from .synchronous import Witfold
from .values import Object

__all__ = ["async_witfold_tools", "witfold_tools"]

PerRun: TypeAlias = Callable[[Runtime[Any]], Host]

# The host keeps the run of a call that never waited for this long.
KEPT_SECONDS = 24 * 3600
_UUID_TICKS_A_SECOND = 10**7
_UUID_TICKS_BEFORE_1970 = 0x01B21DD213814000

# The calls of one `ToolNode` run in threads, and share its resume values.
_resume_values_lock = threading.Lock()


def witfold_tools(host: Witfold, *, per_run: PerRun | None = None) -> list[BaseTool]:
    """The tools that `host` lists now. Their calls go to it too, or to the view that `per_run` picks."""
    return _tools(finish(definitions(host._inner)), host, per_run)


async def async_witfold_tools(host: Host, *, per_run: PerRun | None = None) -> list[BaseTool]:
    """The same from asynchronous code. With an `AsyncWitfold`, the graph must run asynchronously too."""
    return _tools(await on_host(host, definitions), host, per_run)


def _tools(listed: list[Object], host: Host, per_run: PerRun | None) -> list[BaseTool]:
    def host_for_run() -> Host:
        return per_run(get_runtime()) if per_run else host

    return [
        _Tool(name=tool["name"], description=tool["description"], args_schema=tool["parameters"], host=host_for_run)
        for tool in listed
    ]


class _Tool(BaseTool):
    host: Callable[[], Host] = Field(exclude=True, repr=False)

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[Any, ...], Object]:
        # As keywords, fields such as `config` would be taken for LangChain's own, and the call's id would be lost.
        return (tool_input, tool_call_id), {}

    def _run(self, input: Any, tool_call_id: str | None) -> Any:
        host = self.host()
        if not isinstance(host, Witfold):
            raise TypeError("these tools have an AsyncWitfold; run the graph asynchronously, or give them a Witfold")
        execution = _Execution.of(self.name, input, tool_call_id)
        return execution.conclude(finish(execution.advance(host._inner)))

    async def _arun(self, input: Any, tool_call_id: str | None) -> Any:
        execution = _Execution.of(self.name, input, tool_call_id)
        return execution.conclude(await on_host(self.host(), execution.advance))


@dataclass(frozen=True)
class _Execution:
    """One pass over a call. LangGraph runs the node from its top again after each interrupt."""

    tool: str
    input: Any
    call: AgentCall
    has_id: bool
    thread: str | None
    resume_values: list[object]
    is_resumed: bool

    @classmethod
    def of(cls, tool: str, input: Any, tool_call_id: str | None) -> "_Execution":
        config = ensure_config()
        values = _resume_values(config)
        # Outside a graph there is no task, and nothing ever runs again.
        task = get_runtime().execution_info if _is_in_graph(config) else None
        thread = str(task.thread_id) if task and task.thread_id is not None else None
        turn = task.checkpoint_ns if task else uuid.uuid4()
        call = AgentCall(tool_call_id or tool, key_for(tool_call_id or tool, thread, turn, tool, input))
        by_id = config["configurable"].get("__pregel_resume_map") or {}
        paused = {key_in(named) for named in map(pause_named_by, [*values, *by_id.values()]) if named}
        # A call that ended beside a paused one runs again too, and its key protects it only while the host keeps it.
        may_be_cleared = bool(paused and task and _age(task.checkpoint_id) > KEPT_SECONDS)
        return cls(tool, input, call, tool_call_id is not None, thread, values, call.key in paused or may_be_cleared)

    async def advance(self, host: AsyncWitfold) -> Step:
        if self.is_resumed or await host.run_of_key(self.call.key):
            return await self.call.go_on(host, self.resume_values)
        return await self.call.begin(host, self.tool, self.input, self.thread)

    def conclude(self, step: Step) -> Any:
        if isinstance(step, dict):
            self._pause(step)
        self._use_up_answers()
        content = step.text if isinstance(step, Failure) or step.text is not None else _blocks(step)
        if not self.has_id:
            return content
        message = ToolMessage(content, tool_call_id=self.call.id, name=self.tool)
        if isinstance(step, Result):
            message.artifact = step.full
        else:
            message.status = "error"
        return message

    def _pause(self, pause: Pause) -> NoReturn:
        if not _is_in_graph(ensure_config()):
            raise RuntimeError(f"run {pause['run']} waits for a person, and only a graph can be interrupted for that")
        if self.resume_values and pause_named_by(self.resume_values[-1]) is None:
            pause["refused"] = "invalid_input: the resume value is no answer; make one with approve, decline or respond"
        with _resume_values_lock:
            # It returns each value that has been given, and then raises.
            while True:
                interrupt(pause)

    def _use_up_answers(self) -> None:
        """Otherwise a later `interrupt` in the same node would get them."""
        own = [value for value in self.resume_values if key_in(pause_named_by(value) or "") == self.call.key]
        with _resume_values_lock, suppress(GraphInterrupt):
            while own and interrupt(None) is not own[-1]:
                pass


def _is_in_graph(config: RunnableConfig) -> bool:
    return "__pregel_scratchpad" in config["configurable"]


def _resume_values(config: RunnableConfig) -> list[object]:
    """All that the node has been resumed with, oldest first.

    `interrupt` hands them out by position, so among parallel calls each could get another's. Nor can it tell
    whether there are any without pausing. So they are read from where it keeps them.
    """
    if not _is_in_graph(config):
        return []
    scratchpad = config["configurable"]["__pregel_scratchpad"]
    with _resume_values_lock:
        # Beside values by interrupt id, one without an id is left over from an earlier resume.
        latest = None if config["configurable"].get("__pregel_resume_map") else scratchpad.get_null_resume(False)
        return [*scratchpad.resume] if latest is None else [*scratchpad.resume, latest]


def _age(checkpoint_id: str) -> float:
    return time.time() - (UUID(checkpoint_id).time - _UUID_TICKS_BEFORE_1970) / _UUID_TICKS_A_SECOND


def _blocks(result: Result) -> list[str | Object]:
    return [_block(part) for part in result.parts]


def _block(part: str | Media) -> Object:
    if isinstance(part, Media) and part.is_image:
        return {"type": "image", "base64": part.base64, "mime_type": part.mime_type}
    return {"type": "text", "text": part if isinstance(part, str) else part.as_note()}
