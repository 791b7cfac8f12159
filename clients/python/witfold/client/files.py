"""A tenant's files, streamed in both directions."""

import builtins
import io
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import httpx2

from .errors import Refused
from .request import Request, header, segment
from .scope import Scope
from .values import FileEntry
from .wire import CHUNK_BYTES


class AsyncFiles:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._connection = scope.connection

    async def list(self, folder: str = "/", *, search: str | None = None) -> builtins.list[FileEntry]:
        """A folder's entries or, with `search`, all below it that have this text in their names."""
        entries, after = [], None
        while True:
            # With the slash the host refuses a file, in place of sending it.
            request = self._request("GET", folder.removesuffix("/") + "/", search=search, after=after)
            page = await self._connection.ask(request)
            entries += [FileEntry.parse(entry) for entry in page["entries"]]
            if (after := page["next_after"]) is None:
                return entries

    async def upload(
        self,
        path: str,
        source: bytes | os.PathLike[str] | BinaryIO,
        *,
        overwrite: bool = True,
        if_match: str | None = None,
    ) -> FileEntry:
        """Writes the file whole or not at all. With `if_match`, only over the version that has this ETag."""
        if isinstance(source, str):
            raise TypeError("text could be a file's name or its contents; pass a `Path` or bytes")
        if isinstance(source, os.PathLike):
            with await self._connection.wire.on_disk(lambda: Path(source).open("rb")) as file:
                return await self.upload(path, file, overwrite=overwrite, if_match=if_match)
        request = self._request("PUT", path, if_match=if_match)
        if not overwrite:
            request.headers["If-None-Match"] = b"*"
        # A repeat would fail on the version that the first attempt has made.
        request.is_repeatable = overwrite and if_match is None
        _attach(request, io.BytesIO(source) if isinstance(source, bytes) else source)
        return FileEntry.parse(await self._connection.ask(request))

    async def download(self, path: str, to: str | os.PathLike[str] | BinaryIO) -> str:
        """Gives the ETag of what was downloaded. A local file that is named appears whole or not at all."""
        if not isinstance(to, str | os.PathLike):
            return await self._download_into(path, to)
        on_disk = self._connection.wire.on_disk
        partial = Path(to).with_name(f".witfold-{uuid.uuid4().hex}")
        try:
            with await on_disk(lambda: partial.open("xb")) as file:
                etag = await self._download_into(path, file)
            await on_disk(lambda: partial.replace(to))
        finally:
            partial.unlink(missing_ok=True)
        return etag

    async def read(self, path: str) -> bytes:
        """The whole file, in memory."""
        buffer = io.BytesIO()
        await self._download_into(path, buffer)
        return buffer.getvalue()

    async def delete(self, path: str, *, recursive: bool = False, if_match: str | None = None) -> int:
        """Gives how many files and folders were deleted."""
        request = self._request("DELETE", path, if_match=if_match, recursive="true" if recursive else None)
        # A repeat would find nothing, or delete what someone has put there since.
        request.is_repeatable = False
        return int((await self._connection.ask(request))["deleted"])

    async def _download_into(self, path: str, file: BinaryIO) -> str:
        request = self._request("GET", path)
        request.headers["Accept-Encoding"] = b"identity"
        written, current = 0, None

        def take(response: httpx2.Response, chunk: bytes) -> None:
            nonlocal written, current
            if "ETag" not in response.headers:
                raise Refused("conflict", f"{path} is a folder; list it")
            if written and response is not current and response.status_code != 206:
                raise Refused("conflict", f"the download of {path} broke off, and could not go on where it was")
            file.write(chunk)
            written += len(chunk)
            current = response
            # A retry goes on from here, and only with this version.
            request.headers |= {"Range": b"bytes=%d-" % written, "If-Match": response.headers["ETag"].encode()}

        request.sink = take
        return (await self._connection.send(request)).headers["ETag"]

    def _request(self, method: str, path: str, *, if_match: str | None = None, **query: str | None) -> Request:
        escaped = "/".join(map(segment, path.removeprefix("/").split("/")))
        route = f"/v1/files/{escaped}" if escaped else "/v1/files"
        headers = {} if if_match is None else {"If-Match": header("an ETag", if_match)}
        return Request(method, route, {"tenant": self._scope.acting_tenant, **query}, headers)


def _attach(request: Request, file: BinaryIO) -> None:
    """Makes the rest of the file the request's body."""
    request.is_rewindable = file.seekable()
    if not request.is_rewindable:
        request.body = lambda: iter(lambda: file.read(CHUNK_BYTES), b"")
        return
    start = file.tell()
    size = file.seek(0, os.SEEK_END) - start

    def chunks() -> Iterator[bytes]:
        file.seek(start)
        left = size
        while left:
            chunk = file.read(min(left, CHUNK_BYTES))
            if not chunk:
                raise OSError("the file shrank while it was uploaded")
            left -= len(chunk)
            yield chunk

    request.headers["Content-Length"] = b"%d" % size
    request.body = chunks
