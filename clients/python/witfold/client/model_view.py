"""What a model is shown of a call that has ended."""

import json
from dataclasses import dataclass
from typing import Any

from .values import Done, Object

# Providers refuse the whole request for an image of another type.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True)
class Media:
    mime_type: str
    base64: str

    @property
    def is_image(self) -> bool:
        return self.mime_type in _IMAGE_TYPES

    def as_note(self) -> str:
        return f"[The tool also gave data of type {self.mime_type}, which cannot be shown here.]"


@dataclass(frozen=True)
class Result:
    """`full` is for the program."""

    parts: list[str | Media]
    full: Object

    @property
    def text(self) -> str | None:
        """All of it, if it is only text, which every provider takes."""
        texts = [part for part in self.parts if isinstance(part, str)]
        return "\n".join(texts) if len(texts) == len(self.parts) else None


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str

    @property
    def text(self) -> str:
        return f"{self.kind}: {self.message}"


def result_of(done: Done) -> Result:
    parts = [_part(block) for block in done.content]
    if done.model_output is not None or not parts:
        parts.insert(0, _text(done.model_output))
    return Result(parts, {"run": done.run, "output": done.output, "meta": done.meta})


def _text(value: Any) -> str:
    # Blank text is quoted, as Anthropic refuses it.
    is_plain = isinstance(value, str) and value.strip()
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _part(block: Object) -> str | Media:
    match block:
        case {"type": "text", "text": str(text)} | {"resource": {"text": str(text)}}:
            return _text(text)
        case {"data": str(data), "mimeType": str(mime_type)}:
            return Media(mime_type, data)
        case {"resource": {"blob": str(data)} as resource}:
            return Media(resource.get("mimeType", "application/octet-stream"), data)
        case _:
            return _text(block)
