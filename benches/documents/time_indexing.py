"""Times `witfold index` of a folder of PDFs against pdftotext, and with nothing changed against a walk.

Each command is a new process, with the plugin compiled and the files in the page cache. The figures are medians
over passes in which the commands take turns.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

POLICY = '[workspace]\nreader = "documents_text"\n[search]\n'
# As many files as witfold reads at once.
AT_ONCE = min(8, len(os.sched_getaffinity(0)))


class Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def run(self, name: str, command: list[str], stdin: bytes = b"") -> bytes:
        def now() -> tuple[float, float]:
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            return time.perf_counter(), usage.ru_utime + usage.ru_stime

        began = now()
        ran = subprocess.run(command, input=stdin, capture_output=True)
        ended = now()
        # With 123, xargs says that pdftotext refused some file.
        if ran.returncode not in (0, 123):
            raise SystemExit(f"{command} failed: {(ran.stdout + ran.stderr).decode()}")
        self.laps[name].append((ended[0] - began[0], ended[1] - began[1]))
        return ran.stdout

    def report(self, name: str, against: str) -> None:
        (wall, cpu), (their_wall, their_cpu) = (
            map(statistics.median, zip(*self.laps[each], strict=True)) for each in (name, against)
        )
        print(f"{against:28}{their_wall:8.3f} s{their_cpu:8.3f} s of CPU")
        print(f"{name:28}{wall:8.3f} s{cpu:8.3f} s of CPU   {wall / their_wall:.2f}x, {cpu / their_cpu:.2f}x of CPU")


def compare(witfold: Path, plugin: Path, pdfs: Path, project: Path, passes: int) -> None:
    (project / "witfold.toml").write_text(POLICY)
    (project / "plugins").mkdir()
    shutil.copy(plugin, project / "plugins/documents.wasm")
    workspace = shutil.copytree(pdfs, project / "workspaces/default")
    files = sorted(workspace.rglob("*.pdf"))
    command, watch = [str(witfold), "--dir", str(project), "--json"], Stopwatch()
    watch.run("compile", [*command, "inspect", "documents"])
    # An index does not trust the time of a file that has only just changed.
    time.sleep(3)
    for _ in range(passes):
        pdftotext = ["xargs", "-0", f"-P{AT_ONCE}", "-I{}", "pdftotext", "-q", "{}", os.devnull]
        watch.run("pdftotext", pdftotext, b"\0".join(map(bytes, files)))
        shutil.rmtree(project / ".witfold/search", ignore_errors=True)
        counts = json.loads(watch.run("index", [*command, "index"]))["output"]
        for _ in range(5):
            watch.run("walk", ["find", str(workspace), "-printf", "%s %T@ %p\n"])
            watch.run("index again", [*command, "index"])
            watch.run("index of an empty workspace", [*command, "index", "--tenant", "empty"])
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"{len(files)} PDFs of {megabytes:.0f} MB, {AT_ONCE} at once: {json.dumps(counts)[:300]}")
    watch.report("index", "pdftotext")
    watch.report("index again", "walk")
    watch.report("index again", "index of an empty workspace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("witfold", "plugin", "pdfs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--passes", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as project:
        compare(args.witfold, args.plugin, args.pdfs, Path(project), args.passes)


if __name__ == "__main__":
    main()
