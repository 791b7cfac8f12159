"""The project folder that all tests share. Each test keeps to tenants of its own."""

import gc
import json
import os
import shutil
import subprocess
from pathlib import Path

# Collecting among the frameworks' many objects would take a good part of the tests' time.
gc.set_threshold(200_000)

BUILT = Path(__file__).parents[3] / "target"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

POLICY = """
[workspace]
review = true

[plugins.waits]
workspace = "write"

# The same plugin, which here also waits before it runs, and for its changes.
[plugins.audited]
workspace = "review"

[tools.audited_question]
approval = true

[tools.waits_free]
approval = "has(context.role) && context.role == 'intern'"

[runs]
space_per_tenant = "200KiB"

[toolsets.counting]
tools = ["waits_free"]
"""


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    def create(self):
        (self.folder / "plugins").mkdir()
        (self.folder / "witfold.toml").write_text(POLICY)
        for name in ("waits", "audited"):
            shutil.copy(BUILT / "test-guests/waits.wasm", self.folder / f"plugins/{name}.wasm")
        return self

    def token(self, *flags):
        command = [os.environ["WITFOLD_BINARY"], "--dir", self.folder, "token", "create", *flags]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def workspace(self, tenant):
        return self.folder / "workspaces" / tenant

    def log(self, tenant):
        """The effects of the `waits` plugin, without the ids of runs."""
        log = self.workspace(tenant) / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [" ".join(line.split()[-2:]) for line in lines]


def use_up_space(view):
    """The host then keeps the answer of a run that would wait again."""
    while view.call("waits_payload", {"n": 30_000}).status == "waiting":
        pass


def host_pid(client):
    return getattr(client, "_inner", client)._scope.connection.private._process.pid


def script(*turns):
    """The prompt on which a scripted model makes these calls, turn by turn, and then repeats their results."""
    return json.dumps(turns)
