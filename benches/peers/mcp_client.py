"""An MCP client that can keep many requests in flight, for any server that speaks over stdio."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import IO, Any

Message = dict[str, Any]


class ServerError(Exception):
    """The server stopped, was too slow, or gave a wrong answer."""


class Server:
    """Writes never block, so a server that answers before it has read everything cannot deadlock the client."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], stderr: IO[bytes], deadline: float) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env, start_new_session=True
        )
        assert self.process.stdin and self.process.stdout
        self.stdin, self.stdout = self.process.stdin.fileno(), self.process.stdout.fileno()
        os.set_blocking(self.stdin, False)
        self.deadline, self.last_id = deadline, 0
        self.unread, self.unsent = bytearray(), bytearray()

    def write(self, **message: object) -> None:
        self.unsent += json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        self._flush()

    def send(self, method: str, params: object) -> int:
        self.last_id += 1
        self.write(id=self.last_id, method=method, params=params)
        return self.last_id

    def receive(self) -> Message:
        """The next response. Skips notifications, answers pings and refuses other requests."""
        while "method" in (message := self._read_message()):
            if "id" in message and message["method"] == "ping":
                self.write(id=message["id"], result={})
            elif "id" in message:
                self.write(id=message["id"], error={"code": -32601, "message": "not supported"})
        return message

    def request(self, method: str, params: object) -> Message:
        sent = self.send(method, params)
        response = self.receive()
        if response.get("id") != sent or "result" not in response:
            raise ServerError(f"{method}: {response}")
        return response

    def stop(self) -> None:
        """Closes stdin, then signals the server's group. The server is reaped last, so that its id is not reused."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.close()
        for stop_signal in (signal.SIGTERM, signal.SIGKILL):
            until = time.perf_counter() + 2
            while time.perf_counter() < until and not self._has_exited():
                time.sleep(0.01)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, stop_signal)
        self.process.wait()
        self.process.stdout.close()

    def _has_exited(self) -> bool:
        return os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def _flush(self) -> None:
        try:
            del self.unsent[: os.write(self.stdin, self.unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            raise ServerError("the server closed its stdin") from None

    def _read_message(self) -> Message:
        while not (line := self._read_line()).strip():
            pass
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            raise ServerError(f"not JSON-RPC on stdout: {line[:200]!r}")
        return message

    def _read_line(self) -> bytes:
        while (left := self.deadline - time.perf_counter()) > 0:
            if (end := self.unread.find(b"\n")) >= 0:
                line = bytes(self.unread[:end])
                del self.unread[: end + 1]
                return line
            readable, writable, _ = select.select([self.stdout], [self.stdin] if self.unsent else [], [], left)
            if writable:
                self._flush()
            if readable:
                if not (data := os.read(self.stdout, 1 << 16)):
                    raise ServerError("the server closed its stdout")
                self.unread += data
        raise ServerError("timed out")
