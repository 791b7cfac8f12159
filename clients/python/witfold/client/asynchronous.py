"""The client's operations. `Witfold` has the same ones without `await`."""

import os
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Self

from . import answering, runs
from .connection import RETRIES, Connection
from .files import AsyncFiles
from .private import PrivateHost
from .request import Request, header, post, segment, to_json
from .scope import Scope
from .values import (
    AgentContext,
    Object,
    Outcome,
    Run,
    ToolFormat,
    Wait,
    WaitSummary,
    WorkflowContext,
    parse_outcome,
)
from .wire import AsyncWire


class AsyncWitfold:
    """A connection to a host, or a view of one for a tenant. It belongs to the event loop that first uses it."""

    def __init__(self, url: str, token: str, *, retries: int = RETRIES, timeout: float | None = None) -> None:
        self._scope = Scope(Connection(AsyncWire, url, token, retries, timeout))

    @classmethod
    def start(
        cls, folder: str | os.PathLike[str] = ".", *, retries: int = RETRIES, timeout: float | None = None
    ) -> Self:
        """Starts a private host on a project folder, and blocks until it listens."""
        host = PrivateHost(folder)
        return cls._within(Scope(Connection(AsyncWire, host.url, host.token, retries, timeout, host)))

    @classmethod
    def _within(cls, scope: Scope) -> Self:
        client = cls.__new__(cls)
        client._scope = scope
        return client

    def __repr__(self) -> str:
        tenant = "" if self._scope.tenant is None else f" for {self._scope.tenant!r}"
        return f"<AsyncWitfold {self.url}{tenant}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connections, and stops a private host. A view owns neither, so there it does nothing."""
        if self._scope.tenant is None:
            await self._scope.connection.close()

    @property
    def url(self) -> str:
        return self._scope.connection.url

    @property
    def sign_in(self) -> str | None:
        """For a private host, a link that opens its web page once."""
        private = self._scope.connection.private
        return private.sign_in if private and self._scope.tenant is None else None

    @property
    def files(self) -> AsyncFiles:
        return AsyncFiles(self._scope)

    def tenant(
        self, name: str, *, context: Mapping[str, Any] | None = None, toolsets: Sequence[str] | None = None
    ) -> Self:
        """A view for one tenant, on the same connections."""
        if self._scope.tenant is not None:
            raise ValueError("a view of a view would shed its tenant, context and toolsets; make it from the client")
        # To the host, a missing tenant would mean the default one, and no toolsets would mean all.
        if not isinstance(name, str) or not name:
            raise ValueError("a tenant's name is text, and not empty")
        if toolsets is not None and (isinstance(toolsets, str) or not toolsets or not all(toolsets)):
            raise ValueError("`toolsets` is a list of one or more names; leave it out for all tools")
        context = None if context is None else dict(context)
        return self._within(Scope(self._scope.connection, name, context, tuple(toolsets) if toolsets else None))

    async def tools(self, format: ToolFormat = "mcp") -> list[Object]:
        """The tools' definitions, in the form that a client or a model's provider takes."""
        scope = self._scope
        request = Request("GET", "/v1/tools", {"tenant": scope.acting_tenant, "format": format})
        request.query["context"] = to_json(scope.context) if scope.context else None
        request.query["toolsets"] = ",".join(scope.toolsets) if scope.toolsets else None
        return list((await scope.connection.ask(request))["tools"])

    async def call(
        self,
        tool: str,
        input: Any = None,
        *,
        agent: AgentContext | None = None,
        workflow: WorkflowContext | None = None,
        idempotency_key: str | None = None,
    ) -> Outcome:
        """Calls a tool. Of the calls with one key, one runs, and all get its outcome."""
        scope = self._scope
        request = post(
            f"/v1/tools/{segment(tool)}/call",
            input={} if input is None else input,
            **_given(context=scope.context, toolsets=scope.toolsets, agent=agent, workflow=workflow),
        )
        request.query["tenant"] = scope.acting_tenant
        # A key makes the host store the run, so a call that is never repeated in doubt goes without.
        if idempotency_key is None and scope.connection.retries_lost_replies:
            idempotency_key = uuid.uuid4().hex
        if idempotency_key is not None:
            request.headers["Idempotency-Key"] = header("an idempotency key", idempotency_key)
        request.is_repeatable = idempotency_key is not None
        return parse_outcome(await scope.connection.ask(request))

    async def run(self, id: str) -> Run:
        return await runs.by_id(self._scope, id)

    async def run_of_key(self, idempotency_key: str) -> Run | None:
        """The run that a call with this key began, if it is still kept."""
        return await runs.by_key(self._scope, idempotency_key)

    def follow(self, run: str) -> AsyncGenerator[Outcome, None]:
        """The run's present outcome and each later one, up to its end."""
        return runs.follow(self._scope, run)

    async def waits(self) -> list[WaitSummary]:
        """All open waits, oldest run first."""
        waits, _ = await runs.open_waits(self._scope)
        return waits

    def follow_waits(self) -> AsyncGenerator[WaitSummary, None]:
        """The open waits and then each new one, without end."""
        return runs.follow_waits(self._scope)

    async def approve(
        self,
        wait: Wait | WaitSummary | str,
        *,
        input: Object | None = None,
        remember: str | None = None,
        leave_out: Sequence[str] | None = None,
    ) -> Outcome:
        """Approves a held call or staged changes, and gives the run's next outcome."""
        terms = _given(input=input, remember=remember, leave_out=leave_out)
        return await answering.answer(self._scope, _id(wait), "approve", terms)

    async def decline(self, wait: Wait | WaitSummary | str, reason: str | None = None) -> Outcome:
        """Declines a wait of any kind, and gives the run's next outcome."""
        return await answering.answer(self._scope, _id(wait), "decline", _given(reason=reason))

    async def resume(self, wait: Wait | WaitSummary | str, answer: Any) -> Outcome:
        """Answers a suspension or a question with a value, and gives the run's next outcome."""
        return await answering.answer(self._scope, _id(wait), "resume", {"answer": answer})

    async def cancel(self, run: str) -> Outcome:
        return await answering.cancel(self._scope, run)


def _given(**fields: Any) -> Object:
    return {name: value for name, value in fields.items() if value is not None}


def _id(wait: Wait | WaitSummary | str) -> str:
    if isinstance(wait, dict):
        raise TypeError(
            'a Pause has no wait in it; answer it through its adapter, or find the wait by `run(pause["run"])`'
        )
    return wait if isinstance(wait, str) else wait.id
