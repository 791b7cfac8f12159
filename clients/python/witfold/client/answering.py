"""Answers waits and cancels runs. Each counts once, so the conflict that a retry meets may be its own doing."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile
from typing import Any, Literal

from . import runs
from .errors import Refused, Unreachable
from .request import Request, post, segment
from .scope import Scope
from .values import Failed, Object, Outcome, Run, parse_outcome

Verb = Literal["approve", "decline", "resume"]

_EVENTS = {"approve": "approved", "decline": "declined", "resume": "resumed"}
# The fields of a request, by their names in a timeline.
_TERMS = {"input": "input", "remember": "remember", "leave_out": "left_out", "reason": "reason", "answer": "value"}


async def answer(scope: Scope, wait: str, verb: Verb, terms: Object) -> Outcome:
    request = post(f"/v1/waits/{segment(wait)}/{verb}", **terms)
    if scope.tenant is not None:
        await runs.by_wait(scope, wait)
    try:
        outcome = parse_outcome(await scope.connection.ask(request))
    except Refused as refusal:
        if refusal.status != 409 or not request.was_repeated:
            raise
        with _still_in_doubt("the retry met a conflict"):
            own = await _outcome_if_own(scope, wait, verb, terms)
        if own is None:
            raise
        return own
    if isinstance(outcome, Failed) and outcome.kind == "busy":
        # That need not be the run's end: the host keeps the answer, and tries again.
        with _still_in_doubt("the answer is stored"):
            _, outcome = await runs.settled(scope, await runs.by_id(scope, outcome.run))
    return outcome


@contextmanager
def _still_in_doubt(known: str) -> Iterator[None]:
    """A failure to read what happened must not pass for a sign that nothing did."""
    try:
        yield
    except (Refused, Unreachable) as error:
        raise Unreachable(f"{known}, and {error.message}", may_have_happened=True) from error


async def _outcome_if_own(scope: Scope, wait: str, verb: Verb, terms: Object) -> Outcome | None:
    run = await runs.by_wait(scope, wait)
    recorded = _answer_to(wait, run)
    me = await scope.connection.ask(Request("GET", "/v1/me"))
    if recorded is None or (recorded["answer"], recorded["by"]) != (_EVENTS[verb], me["name"]):
        return None
    if any(_term(terms, sent) != _term(recorded, kept) for sent, kept in _TERMS.items()):
        # The host may have repaired this answer, or another holder of the token may have given its own.
        raise Refused("conflict", f"the timeline of run {run.id} has an answer by this credential with other terms")
    _, outcome = await runs.settled(scope, run)
    return outcome


def _term(terms: Object, name: str) -> Any:
    value = terms.get(name)
    return None if value == [] and name in ("leave_out", "left_out") else value


def _answer_to(wait: str, run: Run) -> Object | None:
    since = dropwhile(lambda event: event.get("wait") != wait, run.timeline)
    return next((event for event in since if event["event"] == "answered"), None)


async def cancel(scope: Scope, run: str) -> Outcome:
    request = post(f"/v1/runs/{segment(run)}/cancel")
    if scope.tenant is not None:
        await runs.by_id(scope, run)
    try:
        return parse_outcome(await scope.connection.ask(request))
    except Refused as refusal:
        if refusal.status == 409 and request.was_repeated:
            with _still_in_doubt("the retry met a conflict"):
                outcome = (await runs.by_id(scope, run)).outcome
            if isinstance(outcome, Failed) and outcome.kind == "cancelled":
                return outcome
        raise
