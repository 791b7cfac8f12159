"""The blocking client: the operations of `AsyncWitfold` on a wire that blocks."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

from .asynchronous import AsyncWitfold
from .blocking import Blocking, generator, method
from .connection import RETRIES, Connection
from .files import AsyncFiles
from .private import PrivateHost
from .scope import Scope
from .wire import BlockingWire


class Files(Blocking[AsyncFiles]):
    def __init__(self, inner: AsyncFiles) -> None:
        self._inner = inner

    list = method(AsyncFiles.list)
    upload = method(AsyncFiles.upload)
    download = method(AsyncFiles.download)
    read = method(AsyncFiles.read)
    delete = method(AsyncFiles.delete)


class Witfold(Blocking[AsyncWitfold]):
    """A connection to a host, or a view of one for a tenant. Threads can share it."""

    def __init__(self, url: str, token: str, *, retries: int = RETRIES, timeout: float | None = None) -> None:
        self._inner = AsyncWitfold._within(Scope(Connection(BlockingWire, url, token, retries, timeout)))

    @classmethod
    def start(
        cls, folder: str | os.PathLike[str] = ".", *, retries: int = RETRIES, timeout: float | None = None
    ) -> Self:
        """Starts a private host on a project folder. It stops with `close`, or with the program."""
        host = PrivateHost(folder)
        connection = Connection(BlockingWire, host.url, host.token, retries, timeout, host)
        return cls._around(AsyncWitfold._within(Scope(connection)))

    @classmethod
    def _around(cls, inner: AsyncWitfold) -> Self:
        client = cls.__new__(cls)
        client._inner = inner
        return client

    def __repr__(self) -> str:
        return repr(self._inner).replace("Async", "", 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return self._inner.url

    @property
    def sign_in(self) -> str | None:
        """For a private host, a link that opens its web page once."""
        return self._inner.sign_in

    @property
    def files(self) -> Files:
        return Files(self._inner.files)

    def tenant(
        self, name: str, *, context: Mapping[str, Any] | None = None, toolsets: Sequence[str] | None = None
    ) -> Self:
        """A view for one tenant, on the same connections."""
        return self._around(self._inner.tenant(name, context=context, toolsets=toolsets))

    close = method(AsyncWitfold.close)
    tools = method(AsyncWitfold.tools)
    call = method(AsyncWitfold.call)
    run = method(AsyncWitfold.run)
    run_of_key = method(AsyncWitfold.run_of_key)
    follow = generator(AsyncWitfold.follow)
    waits = method(AsyncWitfold.waits)
    follow_waits = generator(AsyncWitfold.follow_waits)
    approve = method(AsyncWitfold.approve)
    decline = method(AsyncWitfold.decline)
    resume = method(AsyncWitfold.resume)
    cancel = method(AsyncWitfold.cancel)
