from dataclasses import dataclass

from witfold import Context, tool


@dataclass
class Saved:
    id: int


@tool(workspace="write")
def add(text: str, cx: Context) -> Saved:
    """Save a note, and return its number.

    Args:
        text: What to remember.
    """
    number = cx.storage.get("last", 0) + 1
    (cx.workspace / f"note-{number}.md").write_text(text)
    cx.storage["last"] = number
    return Saved(number)
