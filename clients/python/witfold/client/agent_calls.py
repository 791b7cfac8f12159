"""Takes a model's tool call to its next pause or its end. The adapters only translate to and from this."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from . import runs
from .asynchronous import AsyncWitfold
from .blocking import finish
from .errors import Refused, WitfoldError
from .model_view import Failure, Result, result_of
from .pauses import Pause, pause_id, pause_named_by
from .synchronous import Witfold
from .values import Done, Failed, Object, Run, Wait, Waiting

T = TypeVar("T")
Host: TypeAlias = Witfold | AsyncWitfold
Step: TypeAlias = Result | Failure | Pause

GONE = Failure(
    "not_found",
    "the host no longer has this call, so it is not known whether it took effect; it was not started again",
)
# With these statuses the host, or the client before it, finds fault with a value and not with the program.
_BAD_VALUE = (None, 400, 413)
# How long an agent that is ending waits for a host that may be away.
CLEAN_UP_SECONDS = 10
_LOOK_AGAIN_SECONDS = 0.05


async def on_host(host: Host, work: Callable[[AsyncWitfold], Coroutine[Any, Any, T]]) -> T:
    """Works with either client from asynchronous code."""
    if isinstance(host, AsyncWitfold):
        return await work(host)
    return await asyncio.to_thread(lambda: finish(work(host._inner)))


async def clean_up(work: Coroutine[Any, Any, object]) -> None:
    """Does what it can for an agent that is ending, and does not hide why it ends."""

    async def briefly() -> None:
        with suppress(WitfoldError, TimeoutError):
            await asyncio.wait_for(work, CLEAN_UP_SECONDS)

    await asyncio.shield(briefly())


async def definitions(host: AsyncWitfold) -> list[Object]:
    """Each tool's `name`, `description`, `parameters` and perhaps `strict`, in the form that providers take."""
    functions = [tool["function"] for tool in await host.tools("openai")]
    # A model whose calls pause has nothing to fetch later.
    return [function for function in functions if function["name"] != "run_status"]


def key_for(tool_call_id: str, *turn: object) -> str:
    """Some providers repeat their ids, so `turn` must tell this turn from all others, and outlast a restart."""
    return hashlib.sha256(json.dumps([tool_call_id, *turn], sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class AgentCall:
    id: str
    key: str

    async def begin(self, host: AsyncWitfold, tool: str, input: Any, thread: str | None) -> Step:
        try:
            outcome = await host.call(
                tool, input, agent={"toolCallId": self.id, "threadId": thread}, idempotency_key=self.key
            )
        except Refused as refusal:
            if refusal.status not in _BAD_VALUE:
                raise
            return Failure(refusal.kind, refusal.message)
        # Only the stored run says which of its waits this is.
        return await self._standing(host) if isinstance(outcome, Waiting) else _end(outcome)

    async def begin_with_task(self, host: Host, tool: str, input: Any, thread: str | None) -> Step:
        """Cancels the run if this task is cancelled. With its key it would go on, and wait where nobody collects it."""
        beginning = asyncio.create_task(on_host(host, lambda host: self.begin(host, tool, input, thread)))
        try:
            return await asyncio.shield(beginning)
        except asyncio.CancelledError:
            await clean_up(self._overtake(host, beginning))
            raise

    async def _overtake(self, host: Host, beginning: asyncio.Task[Step]) -> None:
        try:
            while True:
                # Until the reply has come, the host may be yet to store the run.
                has_reply = beginning.done()
                if await on_host(host, self.abandon) or has_reply:
                    return
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        finally:
            beginning.cancel()

    async def abandon(self, host: AsyncWitfold) -> bool:
        """Cancels the run unless it has ended. Tells whether there is one."""
        run = await host.run_of_key(self.key)
        if run and run.status not in ("done", "failed"):
            try:
                await host.cancel(run.id)
            except Refused as refusal:
                if refusal.status != 409:
                    raise
        return run is not None

    async def go_on(self, host: AsyncWitfold, answers: Sequence[object]) -> Step:
        """Gives the open wait the last of the answers that name it. It never starts a run."""
        run = await self._settled_run(host)
        if run is None or not isinstance(run.outcome, Waiting):
            return self._step(run)
        pause = self._pause(run, run.outcome.wait)
        named = [answer for answer in answers if pause_named_by(answer) == pause["id"]]
        if not named:
            return pause
        try:
            await _send(host, run.outcome.wait, named[-1])
        except Refused as refusal:
            if refusal.status in _BAD_VALUE:
                pause["refused"] = str(refusal)
                return pause
            # After a conflict, someone else was first, and the run tells what came of that.
            if refusal.status != 409:
                raise
        return await self._standing(host)

    async def _standing(self, host: AsyncWitfold) -> Step:
        return self._step(await self._settled_run(host))

    async def _settled_run(self, host: AsyncWitfold) -> Run | None:
        run = await host.run_of_key(self.key)
        return (await runs.settled(host._scope, run))[0] if run else None

    def _step(self, run: Run | None) -> Step:
        if run is None or run.outcome is None:
            return GONE
        return self._pause(run, run.outcome.wait) if isinstance(run.outcome, Waiting) else _end(run.outcome)

    def _pause(self, run: Run, wait: Wait) -> Pause:
        number = sum(event["event"] == "waiting" for event in run.timeline)
        return {
            "id": pause_id(self.key, run.id, number, self.id),
            "tool_call_id": self.id,
            "run": run.id,
            "tenant": run.tenant,
            "kind": wait.kind,
            "tool": wait.tool,
            "input": wait.input,
            "message": wait.message,
            "payload": wait.payload,
            "resume_schema": wait.resume_schema,
            "expires_at": wait.expires_at.isoformat(),
            "refused": None,
        }


def _end(outcome: Done | Failed) -> Result | Failure:
    return result_of(outcome) if isinstance(outcome, Done) else Failure(outcome.kind, outcome.message)


async def _send(host: AsyncWitfold, wait: Wait, answer: Any) -> None:
    terms = {name: value for name, value in answer.items() if name not in ("pause", "action")}
    # A misspelt term must not leave a plain yes behind.
    match answer.get("action"):
        case "approve" if terms.keys() <= {"input", "remember", "leave_out"}:
            await host.approve(wait, **terms)
        case "decline" if terms.keys() <= {"reason"}:
            await host.decline(wait, **terms)
        case "respond" if terms.keys() == {"value"}:
            await host.resume(wait, terms["value"])
        case "recheck" if not terms:
            pass
        case _:
            raise Refused("invalid_input", "that is no answer; make one with approve, decline, respond or recheck")
