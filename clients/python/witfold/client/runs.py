"""Reads and follows stored runs, and lists their open waits."""

import math
import time
import warnings
from collections.abc import AsyncGenerator

from .errors import Delayed, Refused
from .request import Request, segment
from .scope import Scope
from .values import Object, Outcome, Run, Waiting, WaitSummary

# The host holds a request for 55 seconds at most.
POLL_SECONDS = 50
# The host may keep an answered run for days. This outlasts its first few tries.
PATIENCE_SECONDS = 45
PAGE = 200


async def read(scope: Scope, request: Request) -> Run:
    run = Run.parse(await scope.connection.ask(request))
    # These routes take no tenant, so a credential for all of them would reach past its view.
    if scope.tenant not in (None, run.tenant):
        raise Refused("not_found", "this tenant has no such run or wait", 404)
    return run


async def by_id(scope: Scope, run: str) -> Run:
    return await read(scope, Request("GET", f"/v1/runs/{segment(run)}"))


async def by_wait(scope: Scope, wait: str) -> Run:
    return await read(scope, Request("GET", f"/v1/waits/{segment(wait)}"))


async def by_key(scope: Scope, key: str) -> Run | None:
    try:
        return await read(scope, Request("GET", "/v1/runs/by-key", {"key": key, "tenant": scope.acting_tenant}))
    except Refused as refusal:
        if refusal.kind == "not_found":
            return None
        raise


async def _changed(scope: Scope, run: Run, within: float = math.inf) -> Run:
    seconds = math.ceil(min(within, POLL_SECONDS))
    query: dict[str, str | int | None] = {"wait": seconds, "after": run.revision}
    return await read(scope, Request("GET", f"/v1/runs/{run.id}", query, held_seconds=seconds))


async def settled(scope: Scope, run: Run, *, is_patient: bool = False) -> tuple[Run, Outcome]:
    """The run, once it waits or has ended. The host's limits end one that is running, but not one that it keeps."""
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while run.outcome is None:
        left = math.inf if is_patient or run.status == "running" else give_up_at - time.monotonic()
        if left <= 0:
            raise Delayed(run.id)
        run = await _changed(scope, run, left)
    return run, run.outcome


async def follow(scope: Scope, run_id: str) -> AsyncGenerator[Outcome, None]:
    run, outcome = await settled(scope, await by_id(scope, run_id), is_patient=True)
    told = None
    while isinstance(outcome, Waiting):
        if outcome.wait.id != told:
            told = outcome.wait.id
            yield outcome
        run, outcome = await settled(scope, await _changed(scope, run), is_patient=True)
    yield outcome


async def open_waits(scope: Scope, changed_since: str | None = None) -> tuple[list[WaitSummary], str]:
    """Oldest first, with the list's version. Given an earlier version, it first waits a while for a change."""
    first = page = await _page_of_waits(scope, after=changed_since)
    waits = []
    while True:
        waits += [WaitSummary.parse(run) for run in page["runs"]]
        if page["unreadable"]:
            warnings.warn(f"these waiting runs are damaged, and left out: {page['unreadable']}", stacklevel=1)
        if page["next_before"] is None:
            return waits[::-1], first["version"]
        page = await _page_of_waits(scope, before=page["next_before"])


async def _page_of_waits(scope: Scope, *, before: str | None = None, after: str | None = None) -> Object:
    held = POLL_SECONDS if after else None
    query = {"tenant": scope.tenant, "state": "waiting", "limit": PAGE, "before": before, "after": after, "wait": held}
    return await scope.connection.ask(Request("GET", "/v1/runs", query, held_seconds=held))


async def follow_waits(scope: Scope) -> AsyncGenerator[WaitSummary, None]:
    told: set[str] = set()
    version = None
    while True:
        waits, version = await open_waits(scope, version)
        for wait in waits:
            if wait.id not in told:
                yield wait
        told = {wait.id for wait in waits}
