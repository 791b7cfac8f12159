"""An upstream server on the official SDK: over stdio, or with `http` on a free port that it prints.

With `http old` it turns revision 2026-07-28 down.
"""

import os
import socket
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.elicitation import ElicitationResult
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.resolve import Elicit, Resolve
from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

server = MCPServer("upstream", log_level="WARNING")


class Colour(BaseModel):
    colour: str


@server.tool(name="math.add")
def add(a: int, b: int) -> int:
    """Adds."""
    return a + b


@server.tool()
def about(ctx: Context) -> dict[str, object]:
    """Tells what this process was given."""
    return {
        "pid": os.getpid(),
        "env": {name: value for name, value in os.environ.items() if name != "LC_CTYPE"},
        "authorization": (ctx.headers or {}).get("authorization", "")[::-1],
    }


@server.tool()
def mark() -> str:
    """Leaves a mark in the working folder."""
    with Path("marks").open("a") as marks:
        marks.write("x")
    return "marked"


def ask_for_a_colour() -> Elicit[Colour]:
    return Elicit("Which colour?", Colour)


@server.tool()
def paint(answer: Annotated[ElicitationResult[Colour], Resolve(ask_for_a_colour)]) -> str:
    """Asks first."""
    return answer.data.colour if answer.action == "accept" else answer.action


@server.tool()
async def quiz(text: str, ctx: Context) -> str:
    """Asks in the middle, as only earlier revisions can."""
    answer = await ctx.elicit(text, Colour)
    return f"{text} {answer.data.colour if answer.action == 'accept' else answer.action}"


@server.tool()
def fail() -> str:
    """Fails."""
    raise ToolError("out of paint")


@server.tool()
def die() -> str:
    """Ends the process."""
    os._exit(1)


if sys.argv[1:2] == ["http"]:
    app = server.streamable_http_app()

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_refused = "old" in sys.argv and (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", [])
        await (Response(status_code=400) if is_refused else app)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(serve, log_level="warning")).run([listener])
else:
    server.run()
