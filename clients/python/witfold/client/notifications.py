"""Checks the signature of a notification, as Standard Webhooks defines it."""

import base64
import hmac
import json
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal, Protocol

from .errors import BadNotification
from .values import Object, WaitKind

TOLERANCE_SECONDS = 300
# The host takes no shorter secret.
_MIN_SECRET_BYTES = 24


class Headers(Protocol):
    def items(self) -> Iterable[tuple[str, str]]: ...


@dataclass(frozen=True)
class Notification:
    """One may arrive twice, with the same `id`. The fields from `kind` on depend on its `type`."""

    id: str
    type: Literal["wait.opened", "wait.closed", "run.ended"]
    timestamp: datetime
    run: str
    tenant: str
    tool: str
    caller: str | None
    url: str
    kind: WaitKind | None = None
    number: int | None = None
    expires_at: datetime | None = None
    request: Object | None = None
    outcome: str | None = None
    error: str | None = None
    by: str | None = None


def verify_notification(
    body: bytes, headers: Headers, secret: str, *, tolerance: float = TOLERANCE_SECONDS
) -> Notification:
    """Takes the request's body as it came. Raises `BadNotification` unless it was signed with `secret`, and lately."""
    key = _key_of(secret)
    sent = {name.lower(): value for name, value in headers.items()}
    id, timestamp, signatures = (sent.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    if not (id and signatures and (id + signatures).isascii() and re.fullmatch("[0-9]{1,15}", timestamp)):
        raise BadNotification("the header webhook-id, webhook-timestamp or webhook-signature is missing or malformed")
    expected = "v1," + base64.b64encode(hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")).decode()
    if not any(hmac.compare_digest(expected, signature) for signature in signatures.split()):
        raise BadNotification("no signature fits; check the secret, and pass the body's own bytes")
    if not abs(time.time() - int(timestamp)) <= tolerance:
        raise BadNotification(f"it was signed more than {tolerance} seconds from now; check both clocks")
    return _parse(id, json.loads(body))


def _key_of(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_SECRET_BYTES:
        raise ValueError(f"the secret is `whsec_` and at least {_MIN_SECRET_BYTES} bytes in base64")
    return key


def _parse(id: str, notice: Object) -> Notification:
    known = {field.name for field in fields(Notification)}
    data = {name: value for name, value in notice["data"].items() if name in known}
    if "expires_at" in data:
        data["expires_at"] = datetime.fromisoformat(data["expires_at"])
    return Notification(id, notice["type"], datetime.fromisoformat(notice["timestamp"]), **data)
