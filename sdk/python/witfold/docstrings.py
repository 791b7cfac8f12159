"""Descriptions from docstrings in Google's style."""

import inspect
import re

_SECTION = re.compile(r"^(?:Args|Arguments|Attributes):[ \t]*\n((?:[ \t]+.*\n?|\n)*)", re.MULTILINE)
_ENTRY = re.compile(r"(\w+)(?: \(.*?\))?:\s*(.*)", re.DOTALL)


def split(docstring: str | None) -> tuple[str, dict[str, str]]:
    """Returns the description, and the entries under `Args:` or `Attributes:` by name."""
    text = inspect.cleandoc(docstring or "")
    entries = {}
    for section in _SECTION.findall(text):
        for entry in re.split(r"\n(?=\S)", inspect.cleandoc("\n" + section)):
            if match := _ENTRY.fullmatch(entry):
                entries[match[1]] = " ".join(match[2].split())
    return _SECTION.sub("", text).strip(), entries
