// A real server in a scratch project, for the tests.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export interface TestServer {
  url: string;
  /** Takes the options of `witfold token create`. */
  token(...options: string[]): string;
  /** The texts of a tenant's notes, read from the disk. */
  notes(tenant: string): string[];
  /** How each stretch of a tenant's calls of the tool ended, by the audit log, which lags a little. */
  audited(tenant: string, tool: string): string[];
  stop(): Promise<void>;
}

export async function startServer(binary: string, plugin: string): Promise<TestServer> {
  const project = fs.mkdtempSync(join(tmpdir(), "witfold-agents-"));
  fs.cpSync(plugin, join(project, "plugins/notes.wasm"));
  fs.cpSync(join(import.meta.dirname, "witfold.toml"), join(project, "witfold.toml"));
  const common = ["--dir", project, "--json"];
  const witfold = (...command: string[]) => execFileSync(binary, [...common, ...command], { encoding: "utf8" });
  const read = (...path: string[]) => fs.readFileSync(join(project, ...path), "utf8");
  // Compiles the plugin now, so that an agent's first list of tools is whole on a slow machine too.
  witfold("call", "notes_list");

  const server = spawn(binary, [...common, "serve", "--listen", "127.0.0.1:0"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  process.on("exit", () => server.kill());
  for await (const line of createInterface(server.stdout)) {
    return {
      url: JSON.parse(line).url,
      token: (...options) => JSON.parse(witfold("token", "create", ...options)).token,
      notes: (tenant) =>
        fs
          .globSync(`workspaces/${tenant}/notes/*`, { cwd: project })
          .sort()
          .map((note) => read(note)),
      audited: (tenant, tool) =>
        read(".witfold/audit.jsonl")
          .split("\n")
          .slice(0, -1)
          .map((entry) => JSON.parse(entry))
          .filter((entry) => entry.tenant === tenant && entry.tool === tool)
          .map((entry) => entry.error ?? entry.outcome),
      async stop() {
        server.kill();
        await exited;
        fs.rmSync(project, { recursive: true });
      },
    };
  }
  throw new Error("the server did not start");
}
