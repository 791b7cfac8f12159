"""What one execution of a LangGraph node knows of its tool calls. All use of LangGraph's private state is here."""

import asyncio
import itertools
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from .agent_calls import key_for
from .pauses import Pause, key_in, pause_named_by
from .values import Object

# The channel of the writes that hold notes. They belong to no task, so LangGraph never applies them to a state.
_NOTES = "witfold:calls"

# The calls of one `ToolNode` run in threads, and share its resume values.
_lock = threading.RLock()
_executions: "WeakKeyDictionary[object, dict[int, Node]]" = WeakKeyDictionary()


class Node:
    """LangGraph runs a node from its top again after each interrupt or failure, and each time is a new `Node`."""

    def __init__(self, config: Object) -> None:
        task = get_runtime().execution_info
        assert task is not None
        self.thread = None if task.thread_id is None else str(task.thread_id)
        self._task = task.checkpoint_ns
        self._saver: BaseCheckpointSaver[Any] | None = config.get("__pregel_checkpointer")
        namespace = task.checkpoint_ns.rpartition("|")[0]
        self._checkpoint: RunnableConfig = {
            "configurable": {"thread_id": self.thread, "checkpoint_ns": namespace, "checkpoint_id": task.checkpoint_id}
        }
        # `interrupt` hands resume values out by position, so among parallel calls each could get another's. Nor can
        # it tell whether there are any without pausing. So they are read from where it keeps them, oldest first.
        scratchpad, by_id = config["__pregel_scratchpad"], config.get("__pregel_resume_map") or {}
        # Beside values by interrupt id, one without an id is left over from an earlier resume.
        latest = None if by_id else scratchpad.get_null_resume(False)
        self.resume_values: list[object] = [*scratchpad.resume, *([] if latest is None else [latest])]
        self.paused_keys = {_key_named_by(value) for value in (*self.resume_values, *by_id.values())}
        self.has_run_before = bool(config.get("__pregel_resuming") or self.resume_values)
        self._keys: set[str] = set()
        self._at_host: set[asyncio.Future[None]] = set()

    @classmethod
    def current(cls) -> "Node | None":
        config = ensure_config()["configurable"]
        if "__pregel_scratchpad" not in config:
            return None
        task = get_runtime().execution_info
        assert task is not None
        with _lock:
            # This function lives as long as its scratchpad, which takes no weak reference itself.
            attempts = _executions.setdefault(config["__pregel_scratchpad"].get_null_resume, {})
            if task.node_attempt not in attempts:
                attempts[task.node_attempt] = cls(config)
            return attempts[task.node_attempt]

    @contextmanager
    def key_for(self, tool_call_id: str, tool: str, input: Any) -> Iterator[str]:
        """A node may make the same call twice. Only after an exception is the second a retry of the first."""
        keys = (key_for(tool_call_id, self.thread, self._task, tool, input, repeat) for repeat in itertools.count())
        with _lock:
            key = next(key for key in keys if key not in self._keys)
            self._keys.add(key)
        try:
            yield key
        except BaseException:
            self._keys.remove(key)
            raise

    @contextmanager
    def at_host(self) -> Iterator[None]:
        """Marks an asynchronous call as under way."""
        back = asyncio.get_running_loop().create_future()
        self._at_host.add(back)
        try:
            yield
        finally:
            self._at_host.remove(back)
            back.set_result(None)

    async def calls_are_back(self) -> None:
        """An interrupt ends an asynchronous node at once, before its other calls could save their results."""
        if self._at_host:
            await asyncio.wait(self._at_host)

    async def notes(self, key: str, is_async: bool) -> Object:
        """All that an earlier execution has noted on a call."""
        if self._saver is None:
            return {}
        saved = await self._saver.aget_tuple(self._checkpoint) if is_async else self._saver.get_tuple(self._checkpoint)
        writes = (saved and saved.pending_writes) or []
        return {note["name"]: note["value"] for _, channel, note in writes if channel == _NOTES and note["key"] == key}

    async def note(self, key: str, name: str, value: Any, is_async: bool) -> None:
        """LangGraph itself saves nothing of a node that is interrupted."""
        if self._saver is None:
            return
        writes, writer = [(_NOTES, {"key": key, "name": name, "value": value})], str(uuid.UUID(key_for(key, name)))
        if is_async:
            await self._saver.aput_writes(self._checkpoint, writes, writer)
        else:
            self._saver.put_writes(self._checkpoint, writes, writer)

    def pause(self, pause: Pause) -> NoReturn:
        if self.resume_values and pause_named_by(self.resume_values[-1]) is None:
            pause["refused"] = "invalid_input: the resume value is no answer; make one with approve, decline or respond"
        with _lock:
            # It returns each value that has been given, and then raises.
            while True:
                interrupt(pause)

    def use_up_answers(self, key: str) -> None:
        """Otherwise a later `interrupt` in the same node would get them."""
        own = [value for value in self.resume_values if _key_named_by(value) == key]
        with _lock, suppress(GraphInterrupt):
            while own and interrupt(None) is not own[-1]:
                pass


def _key_named_by(answer: object) -> str:
    return key_in(pause_named_by(answer) or "")
