"""The real host."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from componentize_py_types import Err
from wit_world.imports import host as wire
from wit_world.imports import witfold_tool_types as types

from ..errors import Failure
from ..host import Accepted, Declined, Level


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except Err as error:
        raise Failure(error.value.kind, error.value.message) from None


class RealHost:
    workspace = Path("/workspace")
    data = Path("/data")

    def caller(self) -> dict[str, Any]:
        return dict(json.loads(wire.context()))

    def suspend(self, message: str, payload: str, answer_schema: str | None) -> Any:
        return json.loads(wire.suspend(message, payload, answer_schema))

    def ask(self, message: str, answer_schema: str) -> Accepted[Any] | Declined:
        reply = wire.ask(message, answer_schema)
        return Accepted(json.loads(reply.value)) if isinstance(reply, types.Reply_Accepted) else Declined(reply.value)

    def call_tool(self, name: str, arguments: str) -> Any:
        with _failures():
            return json.loads(wire.call_tool(name, arguments))

    def merge_state(self, patch: str) -> None:
        with _failures():
            wire.merge_state(patch)

    def log(self, level: Level, message: str) -> None:
        wire.log(types.Level[level.upper()], message)

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        wire.progress(done, total, message)
