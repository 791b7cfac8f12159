// A witfold server in a scratch project, behind a proxy that signs the suite's requests.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";

/** Returns the URL of the MCP endpoint. The server ends with this process. */
export async function serve(binary: string, fixture: string, log: string): Promise<string> {
  const project = fs.mkdtempSync(join(tmpdir(), "witfold-conformance-"));
  fs.cpSync(fixture, join(project, "plugins/conformance.wasm"));
  actAsOperator(project);

  const common = ["--dir", project, "--json"];
  const witfold = (...command: string[]) => execFileSync(binary, [...common, ...command], { encoding: "utf8" });
  // Compiles the fixture now, so that no scenario's time runs meanwhile.
  witfold("call", "test_simple_text");
  // The tasks scenarios answer for tools that have suspended.
  const { token } = JSON.parse(witfold("token", "create", "--answers", "input"));

  const server = spawn(binary, [...common, "serve", "--listen", "127.0.0.1:0"], {
    stdio: ["ignore", "pipe", "pipe"],
  });
  server.stderr.on("data", (text) => fs.appendFileSync(log, text));
  process.on("exit", () => {
    server.kill("SIGKILL");
    fs.rmSync(project, { recursive: true, maxRetries: 5 });
  });
  for await (const line of createInterface(server.stdout)) {
    const { url } = JSON.parse(line);
    await untilLoaded(url, token);
    return `${await addingToken(new URL(url), token)}/mcp`;
  }
  throw new Error(`the server did not start; see ${log}`);
}

/** Writes the policy, and switches a tool on or off whenever `test_trigger_tool_change` leaves a request. */
function actAsOperator(project: string): void {
  const requests = join(project, "workspaces/default");
  const writePolicy = () => {
    const enabled = fs.readdirSync(requests).length % 2 === 0;
    const plugin = '[plugins.conformance]\nprefix = ""\nworkspace = "write"\n';
    fs.writeFileSync(join(project, "witfold.toml"), `${plugin}\n[tools.comes_and_goes]\nenabled = ${enabled}\n`);
  };
  fs.mkdirSync(requests, { recursive: true });
  writePolicy();
  fs.watch(requests, writePolicy);
}

async function untilLoaded(url: string, token: string): Promise<void> {
  const response = await fetch(`${url}/v1/tools`, { headers: { authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(`cannot list the tools: ${await response.text()}`);
}

/** The suite cannot send a token. All else passes as it is, `Host` and `Origin` too. */
async function addingToken({ hostname, port }: URL, token: string): Promise<string> {
  const proxy = http.createServer((request, response) => {
    const headers = [...request.rawHeaders, "Authorization", `Bearer ${token}`];
    const onward = http.request({ hostname, port, method: request.method, path: request.url, headers, agent: false });
    onward.on("response", (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.rawHeaders).flushHeaders();
      pipeline(reply, response, () => {});
    });
    onward.on("error", () => response.destroy());
    // A closed stream cancels its call, so the server must see it close.
    response.on("close", () => onward.destroy());
    request.pipe(onward);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
}
