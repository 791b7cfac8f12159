"""Runs tools under an ordinary Python, with no host and no build."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from .context import Context
from .encoding import to_json
from .errors import Failure
from .host import Accepted, Declined, Level


def _via_json(value: object) -> Any:
    return json.loads(to_json(value))


class _FakeHost:
    def __init__(self, caller: object, answers: Iterable[object], tools: Mapping[str, Callable[..., object]]) -> None:
        folder = Path(tempfile.mkdtemp(prefix="witfold-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.workspace, self.data = folder / "workspace", folder / "data"
        self.workspace.mkdir()
        self.data.mkdir()
        self._caller, self._answers, self._tools = _via_json(caller), list(answers), tools
        self.waits: list[tuple[str, Any]] = []
        self.calls: list[tuple[str, Any]] = []
        self.logs: list[tuple[Level, str]] = []
        self.reports: list[tuple[float, float | None, str | None]] = []

    def caller(self) -> dict[str, Any]:
        return dict(_via_json(self._caller))

    def _reply(self, message: str, payload: object) -> Accepted[Any] | Declined:
        self.waits.append((message, payload))
        if not self._answers:
            raise AssertionError(f"the FakeContext has no answer left for {message!r}")
        answer = self._answers.pop(0)
        return answer if isinstance(answer, Declined) else Accepted(_via_json(answer))

    def suspend(self, message: str, payload: str, answer_schema: str | None) -> Any:
        reply = self._reply(message, json.loads(payload))
        if isinstance(reply, Declined):
            raise Failure("declined", reply.reason or "declined")
        return reply.value

    def ask(self, message: str, answer_schema: str) -> Accepted[Any] | Declined:
        return self._reply(message, None)

    def call_tool(self, name: str, arguments: str) -> Any:
        self.calls.append((name, json.loads(arguments)))
        if name not in self._tools:
            raise Failure("denied", f"the FakeContext has no tool named {name}; add it to `tools`")
        return _via_json(self._tools[name](**json.loads(arguments)))

    def merge_state(self, patch: str) -> None:
        if self._caller["workflow"] is None:
            raise Failure("invalid_context", "the call is no step of a workflow")
        self._caller["workflow"].setdefault("state", {}).update(json.loads(patch))

    def log(self, level: Level, message: str) -> None:
        self.logs.append((level, message))

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        self.reports.append((done, total, message))


class FakeContext(Context):
    """A context to pass to a tool. Its files are in a temporary folder.

    What the tool did is kept in `waits`, `calls`, `logs` and `reports` (of progress).

    Args:
        answers: What people say to each `suspend` and `ask`, in order. `Declined()` says no.
        tools: Stand-ins for the tools that are called, which get their input by name.
        agent: As `witfold call --agent` takes it. So is `workflow`.
    """

    def __init__(
        self,
        *,
        tenant: str = "default",
        request: Mapping[str, object] | None = None,
        agent: Mapping[str, object] | None = None,
        workflow: Mapping[str, object] | None = None,
        mcp: Mapping[str, object] | None = None,
        answers: Iterable[object] = (),
        tools: Mapping[str, Callable[..., object]] | None = None,
    ) -> None:
        caller = dict(tenant=tenant, run="test", request=request or {}, agent=agent, workflow=workflow, mcp=mcp)
        host = _FakeHost(caller, answers, tools or {})
        super().__init__(host)
        self.waits, self.calls, self.logs, self.reports = host.waits, host.calls, host.logs, host.reports
