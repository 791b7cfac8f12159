"""Times an echo call over MCP on witfold, Wassette and ACT, which take turns in one run.

Every host has its default settings and a warm compile cache. witfold and Wassette load the same component and make
a fresh instance for each call. ACT needs a component of its own and reuses one instance. The figures are medians
over the passes, and a ratio above 1 means that witfold is ahead.
"""

import argparse
import json
import shutil
import signal
import statistics
import sys
from pathlib import Path

from mcp_client import ServerError
from time_echo import Figures, time_echo


def hosts(witfold: Path, peers: Path, guest: str) -> dict[str, tuple[str, list[str]]]:
    """Each host's name for the echo tool, and the command that serves it."""
    project, components = peers / f"run/witfold-{guest}", peers / f"run/wassette-{guest}"
    for folder in (project / "plugins", components):
        if not (folder / "probe.wasm").exists():
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(peers / f"wasm/{guest}.wasm", folder / "probe.wasm")
    wassette = [f"{peers}/bin/wassette", "run", "--disable-builtin-tools", "--component-dir", str(components)]
    found = {"witfold": ("probe_echo", [str(witfold), "--dir", str(project), "mcp"]), "wassette": ("echo", wassette)}
    if guest == "rust":
        found["act"] = ("echo", [f"{peers}/bin/act", "run", "--mcp", f"{peers}/wasm/act.wasm"])
    return found


def compare(witfold: Path, peers: Path, guest: str, passes: int) -> dict[str, Figures]:
    # A home of their own keeps the user's settings and caches out of the figures.
    home = peers / "run/home"
    home.mkdir(parents=True, exist_ok=True)
    servers = hosts(witfold, peers, guest)
    for server in servers.values():
        time_echo(*server, home, most_calls=1)  # Fills the compile cache.
    runs = [
        {host: time_echo(*server, home, most_calls=10_000) for host, server in servers.items()} for _ in range(passes)
    ]
    return {host: {key: statistics.median(run[host][key] for run in runs) for key in runs[0][host]} for host in servers}


def print_rows(guest: str, rows: dict[str, Figures]) -> None:
    ours = rows["witfold"]
    for host, row in rows.items():
        line = f"{guest:7}{host:9}" + "  ".join(f"{key} {value:<8g}" for key, value in row.items())
        if host != "witfold":
            line += f" latency {row['p50_ms'] / ours['p50_ms']:.1f}x"
            line += f"  throughput {ours['calls_per_s'] / row['calls_per_s']:.1f}x"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("witfold", type=Path)
    parser.add_argument("peers", type=Path, help="the folder that benches/peers/set-up filled")
    parser.add_argument("--guests", default="rust,python,js")
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    # Unwinding stops the host that is running.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    witfold, peers = args.witfold.resolve(), args.peers.resolve()
    try:
        table = {guest: compare(witfold, peers, guest, args.passes) for guest in args.guests.split(",")}
    except (ServerError, OSError) as error:
        sys.exit(str(error))
    if args.json:
        print(json.dumps(table))
    else:
        for guest, rows in table.items():
            print_rows(guest, rows)


if __name__ == "__main__":
    main()
