"""Runs a model's Python. The sandbox is the only guard, and the only one needed."""

import importlib
import io
import linecache
import os
import sys
import traceback
from types import ModuleType
from typing import TypedDict

from witfold import tool

# These are loaded by the build, so importing them costs a call nothing. The others are loaded on demand.
PRELOADED = """
    _strptime base64 bisect calendar collections copy csv dataclasses datetime decimal difflib encodings.ascii
    encodings.latin_1 encodings.utf_8_sig fractions functools glob gzip hashlib heapq html itertools json math operator
    pathlib pprint random re shutil sqlite3 statistics string struct tempfile textwrap time tomllib typing unicodedata
    urllib.parse uuid xml.etree.ElementTree zipfile
"""
for name in PRELOADED.split():
    importlib.import_module(name)

WORKSPACE = "/workspace"
FILE_NAME = "<code>"


class Printed(TypedDict):
    stdout: str
    stderr: str
    exit_code: int


class Capture(io.TextIOWrapper):
    """A text stream with a `buffer`, as the real ones have."""

    def __init__(self) -> None:
        self.bytes = io.BytesIO()
        super().__init__(self.bytes, encoding="utf-8", errors="backslashreplace", write_through=True)

    def close(self) -> None:
        """What was printed outlasts code that closes its output."""

    def text(self) -> str:
        return self.bytes.getvalue().decode(errors="replace")


# Every call has a fresh instance, and so a fresh copy of these.
stdout, stderr, main = Capture(), Capture(), ModuleType("__main__")


@tool(workspace="write", http=["*"])
def run(code: str) -> Printed:
    """Run a Python 3.14 program and return what it printed.

    It starts in the workspace, whose files it can use. It has the standard library, but no sockets, threads,
    subprocesses or other packages. urllib reaches only the sites that were granted. Only files last from one call to
    the next.

    Args:
        code: The program. Use print() for results.
    """
    sys.stdout, sys.stderr, sys.modules["__main__"] = stdout, stderr, main
    sys.path.append(WORKSPACE)
    exit_code = execute(code)
    return {"stdout": stdout.text(), "stderr": stderr.text(), "exit_code": exit_code}


def advise_on_path(error: BaseException) -> None:
    """The workspace's own tools print /a for what is /workspace/a here."""
    path = error.filename if isinstance(error, FileNotFoundError) else None
    if isinstance(path, str) and path.startswith("/") and os.path.isdir(os.path.dirname(WORKSPACE + path)):
        error.add_note(f"The workspace's {path} is {WORKSPACE + path} here.")


def execute(code: str) -> int:
    try:
        exec(compile(code, FILE_NAME, "exec"), vars(main))
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return int(stop.code or 0)
        print(stop.code, file=stderr)
    except BaseException as error:
        advise_on_path(error)
        linecache.cache[FILE_NAME] = (len(code), None, code.splitlines(keepends=True), FILE_NAME)
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [it for it in report.stack[1:] if "/witfold/guest/" not in it.filename]
        report.print(file=stderr)
    else:
        return 0
    finally:
        # Closes the files that the program left open, which writes what they still hold.
        vars(main).clear()
    return 1
