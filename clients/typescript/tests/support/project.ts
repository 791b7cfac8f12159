// A scratch project, and a host on it that a test can kill.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Done, Outcome, Wait } from "witfold/client";

export const binary = process.env.WITFOLD_BINARY ?? assert.fail("run the tests with clients/typescript/test BINARY");
const built = join(import.meta.dirname, "../../../../target");

const PLUGINS = {
  notes: "examples/notes",
  expenses: "examples/expenses",
  // Waits three times: for approval, for its own answer, and for the review of its changes.
  audited: "examples/expenses",
  drafts: "examples/notes",
  waits: "test-guests/waits",
  sees: "test-guests/reads_context",
};

const POLICY = `
[store]
local = ${JSON.stringify(join(tmpdir(), "witfold-compiled"))}

[workspace]

[plugins]
notes.workspace = "write"
expenses.workspace = "write"
waits.workspace = "write"
audited.workspace = "review"
drafts.workspace = "review"
sees.context = ["plan"]

[tools]
notes_delete.approval = true
audited_submit.approval = true
notes_list.approval = "has(context.plan) && context.plan == 'trial'"

[toolsets.reading]
tools = ["notes_list"]
`;

export function scratch(): string {
  return fs.mkdtempSync(join(tmpdir(), "witfold-"));
}

export class Project {
  readonly folder = scratch();

  constructor(morePolicy = "") {
    for (const [name, file] of Object.entries(PLUGINS)) {
      fs.cpSync(join(built, `${file}.wasm`), join(this.folder, `plugins/${name}.wasm`));
    }
    fs.writeFileSync(join(this.folder, "witfold.toml"), POLICY + morePolicy);
  }

  /** Takes the options of `witfold token create`. */
  token(...options: string[]): string {
    const command = ["--dir", this.folder, "--json", "token", "create", ...options];
    return JSON.parse(execFileSync(binary, command, { encoding: "utf8" })).token;
  }

  /** A file of a tenant's workspace, read from the disk. */
  read(tenant: string, path: string): string | undefined {
    const file = join(this.folder, "workspaces", tenant, path);
    return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : undefined;
  }

  async serve(): Promise<Server> {
    const command = ["--dir", this.folder, "--json", "serve", "--private"];
    const child = spawn(binary, command, { stdio: ["pipe", "pipe", "inherit"] });
    const exited = once(child, "exit");
    for await (const line of createInterface(child.stdout)) {
      const { url, token } = JSON.parse(line);
      return { url, token, kill: () => child.kill("SIGKILL") && exited };
    }
    throw new Error("the host did not start");
  }
}

export interface Server {
  url: string;
  /** The operator's. */
  token: string;
  kill(): unknown;
}

export function done<T>(outcome: Outcome<T>): Done<T> {
  assert.equal(outcome.status, "done", outcome.status === "failed" ? outcome.error.message : undefined);
  return outcome;
}

export function waitOf(outcome: Outcome): Wait {
  assert.equal(outcome.status, "waiting", outcome.status === "failed" ? outcome.error.message : undefined);
  return outcome.waiting;
}

export function failureKind(outcome: Outcome): string {
  assert.equal(outcome.status, "failed");
  return outcome.error.kind;
}
