"""Write witfold tools in Python: put `@tool` on a function with type hints and a docstring."""

from .context import Agent, Client, Context, Mcp, Workflow
from .declaration import tool
from .dynamic import DynamicTool, dynamic_tools
from .errors import Failure, ToolError
from .host import Accepted, Declined
from .output import Audio, Image, Output
from .shapes import Field
from .storage import Storage

__all__ = [
    "Accepted",
    "Agent",
    "Audio",
    "Client",
    "Context",
    "Declined",
    "DynamicTool",
    "Failure",
    "Field",
    "Image",
    "Mcp",
    "Output",
    "Storage",
    "ToolError",
    "Workflow",
    "dynamic_tools",
    "tool",
]
