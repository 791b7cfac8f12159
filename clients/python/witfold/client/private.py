"""A host that belongs to this program: `witfold serve --private` as a child process."""

import json
import os
import selectors
import subprocess
import threading
import weakref
from contextlib import suppress
from importlib import metadata
from typing import IO

from .errors import StartFailed

_STDERR = 2
_READ_BYTES = 1 << 16


class PrivateHost:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        command = [find_binary(), f"--dir={os.fspath(folder)}", "--json", "serve", "--private"]
        pipe = subprocess.PIPE
        try:
            # In a session of its own, a Ctrl-C that the program survives does not end the host.
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True)
        except OSError as error:
            raise StartFailed(f"cannot run {command[0]}: {error.strerror}") from error
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._parent = os.getpid()
        # The host stops when this pipe closes, which the system sees to if the program is killed.
        self._let_go = weakref.finalize(self, process.stdin.close)
        # The program's own exit handlers may still need the host.
        self._let_go.atexit = False
        with process.stdout:
            line, log = _first_line(process.stdout, process.stderr)
        if not line:
            self._let_go()
            with process.stderr:
                why = (log + process.stderr.read()).decode(errors="replace").strip()
            raise StartFailed(f"the host exited with {process.wait()}: {why}")
        threading.Thread(target=_relay, args=(log, process), name="witfold-log", daemon=True).start()
        started = json.loads(line)
        self.url: str = started["url"]
        self.token: str = started["token"]
        self.sign_in: str | None = started["sign_in"]

    def stop(self) -> None:
        """Returns once the host has finished its calls and exited."""
        # A forked child has a copy of the pipe, so closing ours may not be enough. Nor may the child stop it.
        if os.getpid() == self._parent:
            self._process.terminate()
            self._process.wait()
        self._let_go()


def find_binary() -> str:
    if chosen := os.environ.get("WITFOLD_BINARY"):
        return chosen
    # Whichever is on the path may be of another version.
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("witfold") or []:
            if file.parts[-2:] == ("bin", "witfold"):
                return os.path.normpath(str(file.locate()))
    raise StartFailed("no installed package has the witfold binary; install the wheel, or set WITFOLD_BINARY")


def _first_line(stdout: IO[bytes], stderr: IO[bytes]) -> tuple[bytes, bytes]:
    """Also gives the log so far, which is read so that its pipe cannot fill. The line is empty if the host exits."""
    read = {stdout.fileno(): b"", stderr.fileno(): b""}
    with selectors.DefaultSelector() as pipes:
        for pipe in read:
            pipes.register(pipe, selectors.EVENT_READ)
        while pipes.get_map() and b"\n" not in read[stdout.fileno()]:
            for ready, _ in pipes.select():
                if chunk := os.read(ready.fd, _READ_BYTES):
                    read[ready.fd] += chunk
                else:
                    pipes.unregister(ready.fd)
    return read[stdout.fileno()], read[stderr.fileno()]


def _relay(log: bytes, process: subprocess.Popen[bytes]) -> None:
    assert process.stderr
    with process.stderr:
        while log := log or process.stderr.read(_READ_BYTES):
            try:
                # Not through `sys.stderr`, whose lock a daemon thread must not hold when the interpreter ends.
                log = log[os.write(_STDERR, log) :]
            except OSError:
                log = b""
    process.wait()
