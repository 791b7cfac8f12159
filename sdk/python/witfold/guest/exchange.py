"""One request and its response, over `wasi:http`."""

from typing import Any
from urllib.parse import urlsplit

from componentize_py_types import Err
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wire

from ..errors import ToolError

# The most that WASI lets one blocking write hold.
_WRITE_BYTES = 4096
_READ_BYTES = 1 << 20


def exchange(method: str, url: str, headers: dict[str, str], body: bytes) -> tuple[int, list[tuple[str, str]], bytes]:
    """The response's status, headers and body."""
    try:
        with _send(method, url, headers, body) as answer:
            with answer.subscribe() as arrival:
                arrival.block()
            result = answer.get().value
        if isinstance(result, Err):
            raise result
        with result.value as response, response.headers() as fields:
            entries = [(name, value.decode(errors="replace")) for name, value in fields.entries()]
            return response.status(), entries, _read(response)
    except Err as error:
        cause = "it is not valid" if error.value is None else type(error.value).__name__
        raise ToolError(f"{method} {url} failed: {cause}") from None


def _send(method: str, url: str, headers: dict[str, str], body: bytes) -> Any:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ToolError(f"{url!r} is no HTTP or HTTPS URL")
    request = wire.OutgoingRequest(wire.Fields.from_list([(name, value.encode()) for name, value in headers.items()]))
    request.set_method(wire.Method_Other(method))
    request.set_scheme(wire.Scheme_Https() if parts.scheme == "https" else wire.Scheme_Http())
    request.set_authority(parts.netloc)
    request.set_path_with_query((parts.path or "/") + (parts.query and f"?{parts.query}"))
    outgoing = request.body()
    answer = outgoing_handler.handle(request, None)
    with outgoing.write() as stream:
        for start in range(0, len(body), _WRITE_BYTES):
            stream.blocking_write_and_flush(body[start : start + _WRITE_BYTES])
    wire.OutgoingBody.finish(outgoing, None)
    return answer


def _read(response: Any) -> bytes:
    chunks: list[bytes] = []
    with response.consume() as incoming, incoming.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(_READ_BYTES))
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise
    return b"".join(chunks)
