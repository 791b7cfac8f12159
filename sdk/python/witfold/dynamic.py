"""Tools that depend on the caller."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, Unpack, overload

from .context import Context
from .declaration import Options, Tool, refuse_unknown
from .shapes import shape_of


class DynamicTool:
    """A function as one caller's tool. It takes the options of `@tool`, and `description` replaces the docstring's."""

    def __init__(
        self, function: Callable[..., Any], /, description: str | None = None, **options: Unpack[Options]
    ) -> None:
        self.function, self.description, self.options = function, description, options
        self.name = options.get("name", function.__name__)


Maker = Callable[[Context], Iterable[DynamicTool]]
F = TypeVar("F", bound=Maker)


@dataclass
class Source:
    """A function that makes tools, and the options that hold for all of them."""

    make: Maker
    options: Options

    def requests(self) -> Options:
        """The host finds a fixed tool's context keys in its schema, but sees these tools too late for that."""
        checked = shape_of(self.options["context"]).schema.get("properties", {}) if "context" in self.options else {}
        return {**self.options, "context_keys": [*self.options.get("context_keys", ()), *checked]}

    def declare(self, made: object) -> Tool:
        if not isinstance(made, DynamicTool):
            raise TypeError(f"{self.make.__name__} must give DynamicTool objects, not {made!r}")
        return Tool(made.function, made.options | self.options, made.description)


sources: list[Source] = []


@overload
def dynamic_tools(function: F, /) -> F: ...
@overload
def dynamic_tools(**options: Unpack[Options]) -> Callable[[F], F]: ...
def dynamic_tools(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Serves each caller the tools that a function returns or yields. The options must request all that they need."""
    refuse_unknown(options, "@dynamic_tools")

    def register(function: F) -> F:
        sources.append(Source(function, options))
        return function

    return register if function is None else register(function)


def tools_for(context: Context) -> list[Tool]:
    return [source.declare(made) for source in sources for made in source.make(context)]
