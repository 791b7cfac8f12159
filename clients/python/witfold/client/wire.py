"""The few steps that either block or suspend. Everything else is shared by both clients."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Protocol, TypeVar

import httpx2

T = TypeVar("T")
Content = bytes | Iterator[bytes] | None
Sink = Callable[[httpx2.Response, bytes], None]

CHUNK_BYTES = 1 << 20


class Wire(Protocol):
    async def send(self, method: str, url: str, content: Content, sink: Sink | None, **options: Any) -> httpx2.Response:
        """Reads the reply whole, unless it is a success and `sink` takes it in chunks."""

    async def on_disk(self, work: Callable[[], T]) -> T:
        """Does work that may block."""

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class BlockingWire:
    def __init__(self, **settings: Any) -> None:
        self._http = httpx2.Client(**settings)

    async def send(self, method: str, url: str, content: Content, sink: Sink | None, **options: Any) -> httpx2.Response:
        with self._http.stream(method, url, content=content, **options) as response:
            if sink and response.is_success:
                for chunk in response.iter_bytes(CHUNK_BYTES):
                    sink(response, chunk)
            else:
                response.read()
        return response

    async def on_disk(self, work: Callable[[], T]) -> T:
        return work()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._http.close()


class AsyncWire:
    def __init__(self, **settings: Any) -> None:
        self._http = httpx2.AsyncClient(**settings)

    async def send(self, method: str, url: str, content: Content, sink: Sink | None, **options: Any) -> httpx2.Response:
        body = _read_in_thread(content) if isinstance(content, Iterator) else content
        async with self._http.stream(method, url, content=body, **options) as response:
            if sink and response.is_success:
                async for chunk in response.aiter_bytes(CHUNK_BYTES):
                    await asyncio.to_thread(sink, response, chunk)
            else:
                await response.aread()
        return response

    async def on_disk(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()


async def _read_in_thread(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk
