"""What a context stands on: the real host, or a fake one in a unit test."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

T = TypeVar("T")
Level = Literal["debug", "info", "warn", "error"]


@dataclass
class Accepted(Generic[T]):
    """A person's answer to a question."""

    value: T


@dataclass
class Declined:
    """A person's refusal to answer."""

    reason: str | None = None


class Host(Protocol):
    """The imports of `witfold:tool`. Values go out as JSON text, and come back parsed."""

    workspace: Path
    data: Path

    def caller(self) -> dict[str, Any]: ...
    def suspend(self, message: str, payload: str, answer_schema: str | None) -> Any: ...
    def ask(self, message: str, answer_schema: str) -> Accepted[Any] | Declined: ...
    def call_tool(self, name: str, arguments: str) -> Any: ...
    def merge_state(self, patch: str) -> None: ...
    def log(self, level: Level, message: str) -> None: ...
    def progress(self, done: float, total: float | None, message: str | None) -> None: ...
