// Times `call` against a bare request with Node's `http`, turn by turn, on a private host.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { PrivateHost } from "./src/client/private-host.ts";
import type { JsonObject } from "./src/client/wire.ts";
import { Witfold } from "./src/client.ts";

const CASES: [string, string, JsonObject, number][] = [
  ["small", "workspace_stat", { path: "/" }, 2000],
  ["4 MB", "workspace_write_file", { path: "/a", content: "x".repeat(4_000_000), overwrite: true }, 25],
];

const folder = mkdtempSync(join(tmpdir(), "witfold-bench-"));
writeFileSync(join(folder, "witfold.toml"), "[workspace]\n");
const host = await PrivateHost.start(folder, process.env);
const [client, agent] = [new Witfold(host.url, host.token, { retries: 0 }), new Agent({ keepAlive: true })];

async function byHand(tool: string, input: JsonObject, key?: string): Promise<{ status: string }> {
  const headers = { authorization: `Bearer ${host.token}`, ...(key && { "idempotency-key": key }) };
  const sent = request(`${host.url}/v1/tools/${tool}/call?tenant=default`, { method: "POST", headers, agent });
  const [reply] = await once(sent.end(JSON.stringify({ input })), "response");
  return (await json(reply)) as { status: string };
}

async function milliseconds(call: (key?: string) => Promise<{ status: string }>, hasKey: boolean): Promise<number> {
  const [key, began] = [hasKey ? randomUUID() : undefined, performance.now()];
  const { status } = await call(key);
  if (status !== "done") throw new Error(`the call is ${status}`);
  return performance.now() - began;
}

function median(samples: number[]): string {
  return (samples.sort((a, b) => a - b)[samples.length >> 1] ?? Number.NaN).toFixed(2);
}

const view = client.tenant("default");
for (const [name, tool, input, rounds] of CASES) {
  for (const hasKey of [false, true]) {
    const [bare, own]: [number[], number[]] = [[], []];
    for (let round = 0; round < rounds; round++) {
      bare.push(await milliseconds((key) => byHand(tool, input, key), hasKey));
      own.push(await milliseconds((idempotencyKey) => view.call(tool, input, { idempotencyKey }), hasKey));
    }
    console.log(`${name}, ${hasKey ? "key" : "no key"}: bare ${median(bare)} ms, call ${median(own)} ms`);
  }
}
agent.destroy();
await client.close();
await host.stop();
rmSync(folder, { recursive: true });
