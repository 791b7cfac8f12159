"""Times `call` against a bare request with the same HTTP library, turn by turn, on a private host."""

import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx2
from witfold.client import Witfold
from witfold.client.private import PrivateHost
from witfold.client.values import Object

CASES: list[tuple[str, str, Object, int]] = [
    ("small", "workspace_stat", {"path": "/"}, 400),
    ("4 MB", "workspace_write_file", {"path": "/a", "content": "x" * 4_000_000, "overwrite": True}, 25),
]


def by_hand(http: httpx2.Client, url: str, input: Object, key: str | None) -> str:
    return str(http.post(url, json={"input": input}, headers={"Idempotency-Key": key} if key else {}).json()["status"])


def by_client(view: Witfold, tool: str, input: Object, key: str | None) -> str:
    return view.call(tool, input, idempotency_key=key).status


def milliseconds(call: Callable[[str | None], str], has_key: bool) -> tuple[float, float]:
    """On the clock, and on this thread's CPU."""
    key, started, used = uuid.uuid4().hex if has_key else None, time.perf_counter(), time.thread_time()
    assert call(key) == "done"
    return (time.perf_counter() - started) * 1000, (time.thread_time() - used) * 1000


def measure(host: PrivateHost) -> None:
    headers = {"Authorization": f"Bearer {host.token}"}
    with httpx2.Client(headers=headers, timeout=None) as http, Witfold(host.url, host.token, retries=0) as client:
        for name, tool, input, rounds in CASES:
            calls = {
                "bare": partial(by_hand, http, f"{host.url}/v1/tools/{tool}/call?tenant=default", input),
                "call": partial(by_client, client.tenant("default"), tool, input),
            }
            for has_key in (False, True):
                samples = [{way: milliseconds(call, has_key) for way, call in calls.items()} for _ in range(rounds)]
                for way in calls:
                    clock, cpu = (statistics.median(sample[way][part] for sample in samples) for part in (0, 1))
                    print(f"{name:6} {'key' if has_key else 'no key':7} {way} {clock:8.2f} ms, {cpu:6.2f} ms of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "witfold.toml").write_text("[workspace]\n")
        private = PrivateHost(folder)
        try:
            measure(private)
        finally:
            private.stop()
