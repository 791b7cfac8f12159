"""What an agent's program is shown of a wait, and its answers. Both are plain JSON, and fit to send to a browser."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from .values import Object, WaitKind


class Pause(TypedDict):
    """The host's account of one wait. `id` names it to an adapter, and cannot answer anything at the host."""

    id: str
    tool_call_id: str
    run: str
    tenant: str
    kind: WaitKind
    tool: str
    input: Any
    message: str
    payload: Any
    resume_schema: Any
    expires_at: str
    # Why the last answer did not count.
    refused: str | None


class Answer(TypedDict):
    """Counts only for the pause that it names."""

    pause: str
    action: Literal["approve", "decline", "respond", "recheck"]
    input: NotRequired[Object | None]
    remember: NotRequired[str | None]
    leave_out: NotRequired[Sequence[str] | None]
    reason: NotRequired[str | None]
    value: NotRequired[Any]


def approve(
    pause: Pause, *, input: Object | None = None, remember: str | None = None, leave_out: Sequence[str] | None = None
) -> Answer:
    """Approves a held call or staged changes."""
    return {"pause": pause["id"], "action": "approve", "input": input, "remember": remember, "leave_out": leave_out}


def decline(pause: Pause, reason: str | None = None) -> Answer:
    """Declines a pause of any kind."""
    return {"pause": pause["id"], "action": "decline", "reason": reason}


def respond(pause: Pause, value: Any) -> Answer:
    """Answers a suspension or a question with a value that fits `resume_schema`."""
    return {"pause": pause["id"], "action": "respond", "value": value}


def recheck(pause: Pause) -> Answer:
    """Answers nothing. The call goes on if someone has answered it elsewhere, and otherwise pauses again."""
    return {"pause": pause["id"], "action": "recheck"}


def pause_id(key: str, run: str, number: int, tool_call_id: str) -> str:
    return f"{key}.{run}.{number}.{tool_call_id}"


def key_in(pause_id: str) -> str:
    return pause_id.partition(".")[0]


def tool_call_id_in(pause_id: str) -> str:
    return pause_id.split(".", 3)[-1]


def pause_named_by(answer: object) -> str | None:
    """`None` for whatever is not meant as an `Answer`."""
    named = answer.get("pause") if isinstance(answer, dict) else None
    return named if isinstance(named, str) else None
