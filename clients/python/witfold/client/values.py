"""The JSON API's values, as Python types."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self, TypeAlias, TypedDict

Object: TypeAlias = dict[str, Any]
WaitKind: TypeAlias = Literal["approval", "input", "changes", "question"]
ToolFormat: TypeAlias = Literal["mcp", "openai", "openai-strict", "anthropic", "gemini"]


class AgentContext(TypedDict, total=False):
    toolCallId: str | None
    threadId: str | None
    resourceId: str | None
    messages: list[Any]


class WorkflowContext(TypedDict, total=False):
    runId: str | None
    workflowId: str | None
    state: Object


@dataclass(frozen=True)
class _OpenWait:
    # An id is enough to answer with, so it stays out of what may be printed for a model.
    id: str = field(repr=False)
    kind: WaitKind
    tool: str
    message: str
    expires_at: datetime


def _open_wait(wait: Object) -> tuple[str, WaitKind, str, str, datetime]:
    return wait["id"], wait["kind"], wait["tool"], wait["message"], datetime.fromisoformat(wait["expires_at"])


@dataclass(frozen=True)
class Wait(_OpenWait):
    """What a person is asked."""

    input: Any
    payload: Any
    resume_schema: Any

    @classmethod
    def parse(cls, wait: Object) -> Self:
        return cls(*_open_wait(wait), wait["input"], wait["payload"], wait["resume_schema"])


@dataclass(frozen=True)
class WaitSummary(_OpenWait):
    """A wait in a list, without its large parts. Its run has those."""

    run: str
    tenant: str
    input_summary: str | None

    @classmethod
    def parse(cls, run: Object) -> Self:
        return cls(*_open_wait(run["waiting"]), run["run"], run["tenant"], run["input_summary"])


@dataclass(frozen=True)
class Done:
    """`model_output` is what a model should see: the tool's view for it, or else `output`."""

    run: str
    output: Any
    model_output: Any
    content: list[Object]
    meta: Object
    state: Object | None
    status: Literal["done"] = "done"


@dataclass(frozen=True)
class Failed:
    run: str
    kind: str
    message: str
    status: Literal["failed"] = "failed"


@dataclass(frozen=True)
class Waiting:
    run: str
    wait: Wait
    status: Literal["waiting"] = "waiting"


Outcome: TypeAlias = Done | Failed | Waiting


def parse_outcome(body: Object) -> Outcome:
    if body["status"] == "waiting":
        return Waiting(body["run"], Wait.parse(body["waiting"]))
    if body["status"] == "failed":
        return Failed(body["run"], body["error"]["kind"], body["error"]["message"])
    output = body["output"]
    model_output = body.get("model_output", output)
    return Done(body["run"], output, model_output, body.get("content", []), body.get("_meta", {}), body.get("state"))


@dataclass(frozen=True)
class Run:
    """A stored run. It has no `outcome` while it is `answered` or `running`."""

    id: str
    tenant: str
    tool: str
    status: Literal["waiting", "answered", "running", "done", "failed"]
    outcome: Outcome | None
    caller: str | None
    started_at: datetime
    revision: int
    timeline: list[Object] = field(repr=False)

    @classmethod
    def parse(cls, run: Object) -> Self:
        return cls(
            id=run["run"],
            tenant=run["tenant"],
            tool=run["tool"],
            status=run["status"],
            outcome=None if run["status"] in ("answered", "running") else parse_outcome(run),
            caller=run["caller"],
            started_at=datetime.fromisoformat(run["started_at"]),
            revision=run["revision"],
            timeline=run["timeline"],
        )


@dataclass(frozen=True)
class FileEntry:
    name: str
    path: str
    kind: Literal["file", "folder", "link", "special"]
    size: int | None
    modified: datetime | None
    etag: str | None

    @classmethod
    def parse(cls, entry: Object) -> Self:
        modified = datetime.fromisoformat(entry["modified"]) if entry["modified"] else None
        return cls(entry["name"], entry["path"], entry["kind"], entry["size"], modified, entry["etag"])
