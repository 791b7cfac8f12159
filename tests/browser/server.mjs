// `witfold serve` on a project of its own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";

export const MARKUP = `<img src=x onerror="document.title='run'"><script>document.title='run'</script><b>bold</b> &amp;`;

const GUESTS = [
  "examples/expenses",
  "test-guests/waits",
  "test-guests/command",
  "test-guests/file_program",
  "test-guests/calls_tools",
];
const POLICY = `
[workspace]
review = true

[plugins.expenses]
workspace = "write"

[plugins.waits]
workspace = "write"

[plugins.file_program]
workspace = "review"

[plugins.calls_tools]
calls = ["waits_*"]

[plugins.command]
description = ${JSON.stringify(`${MARKUP}\u202e`)}
http = ["https://api.example.com"]

[servers.up]
command = "python3"
args = ["-S", ${JSON.stringify(resolve("tests/upstream/scripted_server.py"))}]
shared = true

[tools.waits_gated]
remember = "8h"

[tools.command_run]
approval = "input.stdin == 'hold'"
`;

const binary = process.env.WITFOLD_BINARY;
const project = mkdtempSync(join(tmpdir(), "witfold-page-"));
let child;

function write(path, contents) {
  mkdirSync(dirname(join(project, path)), { recursive: true });
  writeFileSync(join(project, path), contents);
}

const cli = (...args) =>
  JSON.parse(execFileSync(binary, ["--dir", project, "--json", ...args], { encoding: "utf8", stdio: "pipe" }));

async function start(address) {
  child = spawn(binary, ["--dir", project, "--json", "serve", "--listen", address]);
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  for await (const line of createInterface(child.stdout)) return JSON.parse(line);
  throw new Error(`the server did not start: ${log}`);
}

async function stop() {
  child.kill("SIGKILL");
  await once(child, "exit");
}

process.on("exit", () => {
  child?.kill("SIGKILL");
  rmSync(project, { recursive: true, force: true, maxRetries: 5 });
});

write("witfold.toml", POLICY);
write(
  "script.json",
  JSON.stringify({
    initialize: { result: { protocolVersion: "2025-11-25" } },
    "tools/list": { result: { tools: [{ name: "bare" }] } },
  }),
);
write("plugins/broken.wasm", "not WebAssembly");
for (const guest of GUESTS) copyFileSync(`target/${guest}.wasm`, join(project, "plugins", `${basename(guest)}.wasm`));
const { url, sign_in } = await start("127.0.0.1:0");
const token = (...flags) => cli("token", "create", ...flags).token;
const admin = token("--all-tenants", "--role", "admin", "--name", "api");

async function api(path, body) {
  const response = await fetch(`${url}/v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${admin}` },
    body: JSON.stringify(body),
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

/** Adds to the policy and the files while `body` runs. */
async function withChanges(policy, files, body) {
  write("witfold.toml", POLICY + policy);
  for (const [path, contents] of Object.entries(files)) write(path, contents);
  try {
    await body();
  } finally {
    for (const path of Object.keys(files)) rmSync(join(project, path));
    write("witfold.toml", POLICY);
  }
}

// This waits for the plugins to compile.
await api("plugins");

export const server = {
  url,
  signInLink: sign_in,
  admin,
  cli,
  api,
  token,
  write,
  withChanges,
  stop,
  restart: () => start(new URL(url).host),
  approver: (tenant) => token("--tenant", tenant, "--role", "approver", "--name", "approver"),
  call: (tenant, tool, input = {}) => api(`tools/${tool}/call?tenant=${tenant}`, { input }),
  file: (tenant, path) => readFileSync(join(project, "workspaces", tenant, path), "utf8"),
};
