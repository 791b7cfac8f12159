"""What a tool returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass
class Image:
    mime_type: str
    data: bytes


@dataclass
class Audio:
    mime_type: str
    data: bytes


Content = str | Image | Audio | Mapping[str, object]


@dataclass
class Output(Generic[T]):
    """A result with more to it than its value. A tool that needs none of this returns the value itself.

    Attributes:
        value: The full result, for programs.
        model_view: A smaller result that the model sees instead.
        content: Further blocks for the model: text, images, sounds, or any MCP block as a dict.
    """

    value: T
    model_view: object = None
    content: Sequence[Content] = ()
