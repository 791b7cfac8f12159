from plugin import add
from witfold.testing import FakeContext


def test_notes_are_numbered_and_saved():
    cx = FakeContext()
    add("milk", cx)
    assert add("eggs", cx).id == 2
    assert (cx.workspace / "note-2.md").read_text() == "eggs"
