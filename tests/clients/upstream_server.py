"""An upstream server on the official SDK: over stdio, or with `http` on a free port that it prints."""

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
def fail() -> str:
    """Fails."""
    raise ToolError("out of paint")


@server.tool()
def die() -> str:
    """Ends the process."""
    os._exit(1)


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
else:
    server.run()
