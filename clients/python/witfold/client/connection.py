"""Sends requests to one host, retries those that are safe to retry, and turns refusals into errors."""

import json
import random
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode

import httpx2

from .errors import Refused, Unreachable
from .private import PrivateHost
from .request import Request
from .values import Object
from .wire import AsyncWire, BlockingWire, Wire

RETRIES = 4
CONNECT_SECONDS = 10
FIRST_PAUSE_SECONDS = 0.25
# A longer `Retry-After` ends the retries, as the caller would seem to hang.
LONGEST_PAUSE_SECONDS = 60
# A long poll that is this late went to a connection that has died in silence.
POLL_GRACE_SECONDS = 30

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_PASSING_STATUSES = (429, 502, 503, 504)
# These refuse a request before the host looks at what became of it earlier.
_SILENT_ON_EARLIER_TRIES = (401, *_PASSING_STATUSES)


class Connection:
    def __init__(
        self,
        wire: type[AsyncWire | BlockingWire],
        url: str,
        token: str,
        retries: int,
        timeout: float | None,
        private: PrivateHost | None = None,
    ) -> None:
        parsed = httpx2.URL(url)
        if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or re.search("[?#]", url):
            raise ValueError("the URL must be like http://127.0.0.1:8787, with no user, query or fragment")
        # The HTTP library would quote a malformed header in its error.
        if not re.fullmatch(r"[!-~]+", token.strip()):
            raise ValueError("the token is empty, or has characters that no token has")
        if retries < 0:
            raise ValueError("`retries` cannot be negative")
        self.url = url.rstrip("/")
        self.private = private
        # A private host that cannot be reached has died, and does not come back.
        self.retries_lost_replies = retries > 0 and private is None
        self._retries = retries
        self.wire: Wire = wire(
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
            # Long polls and slow tools must not keep other requests from a connection.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
            trust_env=private is None,
        )

    async def close(self) -> None:
        await self.wire.close()
        if self.private:
            await self.wire.on_disk(self.private.stop)

    async def ask(self, request: Request) -> Object:
        """The reply's body. A failed outcome is one too, whatever its status."""
        response = await self.send(request)
        body = _object_in(response)
        if body is None:
            raise Unreachable(f"{self.url} did not answer as a witfold host does", may_have_happened=True)
        return body

    async def send(self, request: Request) -> httpx2.Response:
        for attempt in range(self._retries + 1):
            reply = await self._attempt(request)
            pause = self._pause_before_retry(request, reply, attempt)
            if pause is None:
                break
            request.was_repeated = True
            await self.wire.sleep(pause)
        if isinstance(reply, httpx2.RequestError):
            why = f"{type(reply).__name__}: {reply}".removesuffix(": ")
            raise Unreachable(f"no reply from {self.url} ({why})", request.may_have_happened) from reply
        if reply.is_success:
            return reply
        failure = _failure_in(reply)
        if failure is None:
            why = f"{self.url} answered {reply.status_code} {reply.reason_phrase}, and not as a witfold host does"
            raise Unreachable(why, request.may_have_happened)
        if request.may_have_happened and request.method != "GET" and reply.status_code in _SILENT_ON_EARLIER_TRIES:
            raise Unreachable(f"a reply was lost, and its retry was refused: {failure['error']['message']}", True)
        if "run" in failure:
            return reply
        raise Refused(failure["error"]["kind"], failure["error"]["message"], reply.status_code)

    async def _attempt(self, request: Request) -> httpx2.Response | httpx2.RequestError:
        query = urlencode({name: value for name, value in request.query.items() if value is not None})
        url = f"{self.url}{request.path}?{query}" if query else self.url + request.path
        content = request.body() if callable(request.body) else request.body
        timeout = (
            httpx2.Timeout(request.held_seconds + POLL_GRACE_SECONDS, connect=CONNECT_SECONDS)
            if request.held_seconds
            else httpx2.USE_CLIENT_DEFAULT
        )
        headers = [(name.encode(), value) for name, value in request.headers.items()]
        try:
            reply = await self.wire.send(request.method, url, content, request.sink, headers=headers, timeout=timeout)
        except httpx2.RequestError as error:
            request.may_have_happened |= not isinstance(error, _NEVER_SENT)
            return error
        # A proxy's error does not say how far the request got.
        request.may_have_happened |= reply.is_server_error and _failure_in(reply) is None
        return reply

    def _pause_before_retry(
        self, request: Request, reply: httpx2.Response | httpx2.RequestError, attempt: int
    ) -> float | None:
        if attempt == self._retries or not request.is_rewindable:
            return None
        if request.may_have_happened and not request.is_repeatable:
            return None
        backoff = min(FIRST_PAUSE_SECONDS * 2.0 ** min(attempt, 16), LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
        if isinstance(reply, httpx2.RequestError):
            # Whoever sets a timeout wants the waiting to end there.
            is_too_late = isinstance(reply, httpx2.ReadTimeout) and not request.held_seconds
            return backoff if self.retries_lost_replies and not is_too_late else None
        if reply.status_code not in _PASSING_STATUSES:
            return None
        pause = max(backoff, _seconds_until(reply.headers.get("Retry-After", "0")))
        return pause if pause <= LONGEST_PAUSE_SECONDS else None


def _object_in(response: httpx2.Response) -> Object | None:
    try:
        body = json.loads(response.content)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _failure_in(response: httpx2.Response) -> Object | None:
    body = _object_in(response)
    return body if body and body.get("status") == "failed" and isinstance(body.get("error"), dict) else None


def _seconds_until(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
