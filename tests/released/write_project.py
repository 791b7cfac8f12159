"""Has a released binary write the project that these tests open: `write_project.py BINARY`.

Run it in a checkout of that release, and commit the new tests/released/VERSION.tar.xz. It needs
faketime, xz, Node.js and PostgreSQL's clients. An archive that is committed never changes.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
BINARY = Path(sys.argv[1]).resolve()
# Written in the future, no wait expires and no run is cleared, whenever the tests run.
IN_THE_FUTURE = ["env", "NO_FAKE_STAT=1", "faketime", "-m", "--exclude-monotonic", "2200-01-01"]
RUST_PLUGINS = {"steps": "steps", "other": "steps", "waits": "waits", "file_program": "file_program"}
POLICY = """
[host]
load_wait = "10m"
[workspace]
[search]
[memory]
[plugins.steps]
workspace = "write"
calls = ["steps_*", "other_*"]
http = ["http://ADDRESS"]
credentials = [{ origin = "http://ADDRESS", header = "Authorization", value = "Bearer {secret.KEY}" }]
[plugins.other]
workspace = "review"
[plugins.waits]
workspace = "write"
[plugins.file_program]
workspace = "write"
calls = ["file_program_run"]
[plugins.expenses]
workspace = "write"
[tools.other_peek]
approval = true
"""


class Created(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.send_response(201)
        self.end_headers()


def run(*command: str | Path, stdin: str = "", **options: Any) -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def build_plugins(scratch: Path, plugins: Path) -> None:
    target, cargo_home = REPOSITORY / "target/released", os.environ.get("CARGO_HOME", Path.home() / ".cargo")
    hidden = {REPOSITORY: "witfold", cargo_home: "cargo", run("rustc", "--print", "sysroot").strip(): "rust"}
    for registry in Path(cargo_home).glob("registry/src/*"):
        hidden[registry] = "crates"
    flags = "\x1f".join(f"--remap-path-prefix={path}={name}" for path, name in hidden.items())
    build = ["cargo", "build", "--locked", "--target=wasm32-wasip2", "--profile=guest", f"--target-dir={target}"]
    examples = [f"--example={name}" for name in RUST_PLUGINS.values()]
    run(*build, "--package=test-guests", *examples, cwd=REPOSITORY, env=os.environ | {"CARGO_ENCODED_RUSTFLAGS": flags})
    for name, example in RUST_PLUGINS.items():
        shutil.copy(target / f"wasm32-wasip2/guest/examples/{example}.wasm", plugins / f"{name}.wasm")

    (scratch / "plugins").mkdir()
    shutil.copytree(REPOSITORY / "guest-examples/expenses-ts", scratch / "expenses")
    run(BINARY, "--dir", scratch, "build", "expenses")
    # The engine's snapshot keeps the names of scratch folders, and of the registry that it was built from.
    places = re.escape(tempfile.gettempdir()[1:]) + r"/(tmp\w{8}|[0-9a-f]{12})|index\.crates\.io"
    built = (scratch / "plugins/expenses.wasm").read_bytes()
    (plugins / "expenses.wasm").write_bytes(re.sub(places.encode(), lambda place: b"x" * len(place[0]), built))


def use(project: Path, address: str) -> dict[str, Any]:
    """Returns what a user would have kept: each run's last outcome, and the token."""

    def witfold(*arguments: str, stdin: str = "") -> str:
        command = [*IN_THE_FUTURE, BINARY, "--dir", project, *arguments]
        ran = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=False)
        assert ran.returncode in (0, 3), ran
        return ran.stdout

    def call(tool: str, arguments: Any, *flags: str) -> Any:
        return json.loads(witfold("call", tool, json.dumps(arguments), "--tenant=acme", "--json", *flags))

    def answer(verb: str, outcome: Any, *rest: str) -> Any:
        return json.loads(witfold(verb, outcome["waiting"]["id"], *rest, "--json"))

    def logged(name: str, *steps: Any) -> Any:
        """The steps between two effects. The result is the list of theirs."""
        log = f"/workspace/{name}.log"
        return {"steps": [["all", [["append", log, "before "], *steps, ["append", log, "after"]]]]}

    def stage(name: str) -> list[Any]:
        # Only new files: a copy of a file that was there counts as someone else's change.
        return [["mkdir", f"/workspace/{name}"], ["write", f"/workspace/{name}/new.txt", "staged"]]

    witfold("secret", "set", "KEY", "--tenant=acme", stdin="open sesame")
    call("update_working_memory", {"memory": "Likes tea."}, '--agent={"resourceId": "reader"}')
    call("workspace_index_content", {"path": "/given.md", "content": "A walrus.", "metadata": {"page": 7}})
    call("workspace_write_file", {"path": "/open.txt", "content": "first second"})
    call("workspace_index", {"path": "/open.txt"})

    create, read, write = 1, 1, 2
    inner = [{"Open": [0, "inner.log", create, write]}, {"Append": [1, "before "]}, "Suspend", {"Append": [1, "after"]}]
    open_files = [
        {"Open": [0, "open.txt", 0, read]},
        {"Open": [0, "deleted.txt", create, read | write]},
        {"Write": [2, 0, "nameless"]},
        {"Remove": [0, "deleted.txt"]},
        "Observe",
        {"Nested": inner},
        {"Read": [1, 6, 6]},
        {"Read": [2, 0, 8]},
        "Recall",
    ]
    asked_before = call("steps_wait", logged("asked_before", ["suspend"], ["ask", "First?"], ["ask", "Second?"]))
    runs = {
        "approval": call("waits_gated", {"n": 1}),
        "input": call("steps_wait", logged("input", ["post", address], ["count", "/data/count"], ["suspend"])),
        "question": call("waits_question", {}),
        "changes": call("other_run", {"steps": [*stage("changes"), ["echo", "made"]]}),
        "staged": call("other_wait", {"steps": [*stage("staged"), ["suspend"], ["read", "/workspace/staged/new.txt"]]}),
        "nested_approval": call(
            "steps_run", logged("nested_approval", ["call", "other_peek", {"steps": [["echo", 1]]}])
        ),
        "nested_question": call(
            "steps_run", logged("nested_question", ["call", "other_wait", {"steps": [["ask", "Who?"]]}])
        ),
        "nested_changes": call("steps_run", logged("nested_changes", ["call", "other_run", {"steps": stage("inner")}])),
        "open_files": call("file_program_run", {"ops": open_files, "waits": True}),
        "asked_before": answer("decline", answer("resume", asked_before, '{"n": 1}'), "--reason=not now"),
        "interpreter": call("expenses_submit", {"item": "desk", "amount": 80}),
        "ended": call("steps_run", logged("ended", ["echo", "once"]), "--idempotency-key=order-17"),
    }
    token = witfold("token", "create", "--tenant=acme", "--role=approver").strip()
    return {"runs": runs, "token": token, "address": address}


def dump(url: str, folder: Path) -> None:
    """For any schema. The plugins' bytes stay binary, as in hexadecimal they would double the archive."""
    options = ["--no-owner", "--no-privileges", "--exclude-table-data=plugins"]
    tables, data, indexes = (
        run("pg_dump", url, *options, f"--section={it}") for it in ("pre-data", "data", "post-data")
    )
    run("psql", url, "--command=\\copy plugins to plugins.copy binary", cwd=folder)
    script = f"{tables}\\copy plugins from plugins.copy binary\n{data}{indexes}"
    (folder / "store.sql").write_text(re.sub(r"(?m)^(--|SET |SELECT |\\(un)?restrict ).*\n|\bpublic\.", "", script))


def write(scratch: Path, database: str) -> None:
    server = HTTPServer(("127.0.0.1", 0), Created)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address, archive = f"127.0.0.1:{server.server_port}", scratch / "archive"
    (archive / "plugins").mkdir(parents=True)
    build_plugins(scratch, archive / "plugins")
    policy = POLICY.replace("ADDRESS", address)
    for name, store in {"sqlite": "", "postgres": f"[store]\nurl = '{database}'\nlocal = '.witfold'\n"}.items():
        project = archive / name
        shutil.copytree(archive / "plugins", project / "plugins")
        shutil.copytree(scratch / ".witfold/cache", project / ".witfold/cache")
        (project / "witfold.toml").write_text(policy + store)
        (project / "kept.json").write_text(json.dumps(use(project, address), indent=2))
        (project / "witfold.toml").write_text(policy)
        # The plugins are in the archive once, and their machine code suits only this machine.
        for folder in ("plugins", ".witfold/cache"):
            shutil.rmtree(project / folder)
    dump(database, archive / "postgres")
    output = HERE / f"{run(BINARY, '--version').split()[1]}.tar.xz"
    # The large dictionary finds the plugins again in both databases.
    packing = ["--use-compress-program=xz -9 --threads=1", "--sort=name", "--numeric-owner"]
    run("tar", "--create", *packing, "--file", output, "--directory", archive, ".")


with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as data:
    try:
        write(Path(scratch), run(REPOSITORY / "scripts/postgres", "start", data).strip())
    finally:
        run(REPOSITORY / "scripts/postgres", "stop", data)
