"""One request, and the ways to put text into it so that it stays text."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from .errors import Refused
from .wire import Sink


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str | int | None] = field(default_factory=dict)
    headers: dict[str, bytes] = field(default_factory=dict)
    # A stream is opened anew for each attempt.
    body: bytes | Callable[[], Iterator[bytes]] | None = None
    sink: Sink | None = None
    # How long the host may hold it, if it is a long poll.
    held_seconds: int | None = None
    # Whether it is safe to send again when the host may have acted on it.
    is_repeatable: bool = True
    # Whether its body can be read a second time.
    is_rewindable: bool = True
    # Set once an attempt has ended without telling what the host did.
    may_have_happened: bool = False
    was_repeated: bool = False


def segment(text: str) -> str:
    # URL libraries would collapse these two.
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def header(what: str, text: str) -> bytes:
    if not text or text != text.strip(" ") or re.search(r"[\x00-\x1f\x7f]", text):
        raise Refused("invalid_input", f"{what} cannot be empty, hold control characters, or begin or end with a space")
    return text.encode()


def to_json(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise Refused("invalid_input", f"a value cannot be sent as JSON: {error}") from None


def post(path: str, **fields: Any) -> Request:
    return Request("POST", path, headers={"Content-Type": b"application/json"}, body=to_json(fields).encode())
