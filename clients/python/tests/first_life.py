"""The agents' first process. It brings every scenario to its pause, prints the pauses, and waits to be killed."""

import asyncio
import json
import sys
from pathlib import Path

import scripted
from project import host_pid, script
from witfold.client import AsyncWitfold, approve

GATED = ["waits_gated", {"n": 1}]
SCENARIOS = {
    "approved": [GATED],
    "edited": [GATED],
    "declined": [GATED],
    "suspended": [["waits_rounds", {"n": 1}]],
    "staged": [["workspace_write_file", {"path": "/new/a.md", "content": "A"}]],
    "thinned": [["workspace_write_file", {"path": "/new/a.md", "content": "A"}]],
    "twice": [["audited_question", {}]],
    "parallel": [GATED, ["waits_free", {"n": 2}], ["waits_gated", {"n": 3}]],
}


async def main(project, saved):
    host = AsyncWitfold.start(project)
    paused = {}
    for framework in scripted.FRAMEWORKS:
        async with scripted.assistant(framework, host, saved / framework) as assistant:
            for thread, (name, calls) in enumerate(SCENARIOS.items()):
                tenant = f"{framework}-{name}"
                paused[tenant] = await assistant.say(tenant, thread, script(calls))
                if name == "twice":
                    paused[tenant] = await assistant.resume(tenant, thread, [approve(paused[tenant][0])])
    print(json.dumps({"host": host_pid(host), "paused": paused, "seen": scripted.seen}), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
