"""Starts one MCP server and times its echo tool. Linux only: the peak memory comes from /proc."""

import json
import math
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter as now

from mcp_client import Message, Server, ServerError

Figures = dict[str, float]

TEXT = "hello"
WARM_UP_CALLS = 20
IN_FLIGHT = 32
# Short, so that the hosts take turns often and a busy machine slows all alike.
PHASE_SECONDS = 0.7
TIMEOUT_SECONDS = 120


def time_echo(tool: str, command: Sequence[str], home: Path, most_calls: int) -> Figures:
    """Each phase ends after `most_calls` or PHASE_SECONDS, whichever comes first."""
    call = {"name": tool, "arguments": {"text": TEXT}}
    env = os.environ | {"HOME": str(home)}
    with tempfile.TemporaryFile() as stderr:
        spawned = now()
        server = Server(command, env, stderr, deadline=spawned + TIMEOUT_SECONDS)
        try:
            wait_for_tool(server, tool, spawned)
            # Wassette can list a tool a moment before it can run it.
            while server.request("tools/call", call)["result"].get("isError"):
                time.sleep(0.001)
            start = now() - spawned
            latencies(server, call, WARM_UP_CALLS)
            ranked = sorted(latencies(server, call, most_calls))
            return {
                "start_ms": milliseconds(start),
                "p50_ms": milliseconds(ranked[math.ceil(0.5 * len(ranked)) - 1]),
                "p99_ms": milliseconds(ranked[math.ceil(0.99 * len(ranked)) - 1]),
                "calls_per_s": round(throughput(server, call, most_calls), 1),
                "peak_mib": peak_mib(server.process.pid),
            }
        except ServerError as error:
            stderr.seek(0)
            raise ServerError(f"{command[0]}: {error}\n{stderr.read()[-600:].decode(errors='replace')}") from None
        finally:
            server.stop()


def wait_for_tool(server: Server, tool: str, spawned: float) -> None:
    client = {"name": "mcp_bench", "version": "1"}
    server.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
    server.write(method="notifications/initialized")
    # A host may load its tools in the background. The pause is about 2% of the time so far.
    while tool not in (names := list_tools(server)):
        if now() + 0.2 > server.deadline:
            raise ServerError(f"timed out waiting for {tool!r} among {names}")
        time.sleep(min(0.1, max(0.005, (now() - spawned) / 50)))


def list_tools(server: Server) -> list[str]:
    names: list[str] = []
    params: Message = {}
    while True:
        page = server.request("tools/list", params)["result"]
        names += [tool["name"] for tool in page["tools"]]
        if not page.get("nextCursor"):
            return names
        params = {"cursor": page["nextCursor"]}


def latencies(server: Server, call: object, most_calls: int) -> list[float]:
    """The seconds that each call takes, one at a time."""
    taken: list[float] = []
    until = now() + PHASE_SECONDS
    while not taken or (len(taken) < most_calls and now() < until):
        began = now()
        response = server.request("tools/call", call)
        taken.append(now() - began)
        check(response)
    return taken


def throughput(server: Server, call: object, most_calls: int) -> float:
    """Calls a second, with IN_FLIGHT of them under way."""
    pending: set[int] = set()
    done, began = 0, now()
    while True:
        while len(pending) < IN_FLIGHT and done + len(pending) < most_calls and now() < began + PHASE_SECONDS:
            pending.add(server.send("tools/call", call))
        if not pending:
            return done / (now() - began)
        response = server.receive()
        if response.get("id") not in pending:
            raise ServerError(f"a response to no pending request: {response}")
        pending.remove(response["id"])
        check(response)
        done += 1


def check(response: Message) -> None:
    """Errors are fast, and must not count as calls."""
    result = response.get("result")
    if isinstance(result, dict) and not result.get("isError"):
        if any(TEXT in part.get("text", "") for part in result.get("content", [])):
            return
        if TEXT in json.dumps(result.get("structuredContent")):
            return
    raise ServerError(f"not an echo: {response}")


def peak_mib(pid: int) -> float:
    """Leaves out child processes, so the command must be the host itself and not a wrapper."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return round(int(line.split()[1]) / 1024, 1)
    raise ServerError("the server has exited")


def milliseconds(seconds: float) -> float:
    return round(1e3 * seconds, 3)
