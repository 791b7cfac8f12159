/** Runs tools under Node.js, with no host and no build. */

import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Failure } from "./errors.ts";
import type { Caller, Host, Level, Reply } from "./host.ts";
import { Storage } from "./storage.ts";

/** Among `answers`: the person says no. */
export class Declined {
  readonly reason: string | undefined;

  constructor(reason?: string) {
    this.reason = reason;
  }
}

export interface FakeOptions extends Partial<Caller> {
  /** What people say to each `suspend` and `ask`, in order. */
  answers?: unknown[];
  /** Stand-ins for the tools that are called. */
  tools?: Record<string, (input: never) => unknown>;
}

const folders: string[] = [];
process.once("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** As a value is after crossing to the host. */
function viaJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value) ?? "null");
}

/** Pass one to `tool.run`. It keeps what the tool did, and its files are in a temporary folder. */
export class FakeContext implements Host {
  readonly workspace: string;
  readonly data: string;
  readonly storage: Storage;
  readonly waits: { message: string; payload?: unknown }[] = [];
  readonly calls: { tool: string; input: unknown }[] = [];
  readonly logs: { level: Level; message: string }[] = [];
  readonly reports: { done: number; total?: number; message?: string }[] = [];
  readonly #caller: Caller;
  readonly #answers: unknown[];
  readonly #tools: NonNullable<FakeOptions["tools"]>;

  constructor({ answers = [], tools = {}, ...caller }: FakeOptions = {}) {
    const folder = mkdtempSync(join(tmpdir(), "witfold-"));
    folders.push(folder);
    [this.workspace, this.data] = [join(folder, "workspace"), join(folder, "data")];
    for (const path of [this.workspace, this.data]) mkdirSync(path);
    this.storage = new Storage(this.data);
    this.#caller = viaJson({ tenant: "default", run: "test", request: {}, ...caller });
    this.#answers = [...answers];
    this.#tools = tools;
  }

  caller(): Caller {
    return viaJson(this.#caller);
  }

  suspend(message: string, payload: unknown): unknown {
    const reply = this.#reply({ message, payload: viaJson(payload) });
    if (!reply.accepted) throw new Failure("declined", reply.reason ?? "declined");
    return reply.value;
  }

  ask(message: string): Reply<unknown> {
    return this.#reply({ message });
  }

  callTool(tool: string, input: unknown): unknown {
    this.calls.push({ tool, input: viaJson(input) });
    const standIn = this.#tools[tool];
    if (!standIn) throw new Failure("denied", `the FakeContext has no tool named ${tool}; add it to \`tools\``);
    return viaJson(standIn(viaJson(input) as never));
  }

  mergeState(patch: object): void {
    if (!this.#caller.workflow) throw new Failure("invalid_context", "the call is no step of a workflow");
    Object.assign(this.#caller.workflow.state, viaJson(patch));
  }

  log(level: Level, message: string): void {
    this.logs.push({ level, message });
  }

  progress(done: number, total?: number, message?: string): void {
    this.reports.push(viaJson({ done, total, message }));
  }

  #reply(wait: { message: string; payload?: unknown }): Reply<unknown> {
    this.waits.push(wait);
    if (this.#answers.length === 0) throw new Error(`the FakeContext has no answer left for "${wait.message}"`);
    const answer = this.#answers.shift();
    if (answer instanceof Declined) return { accepted: false, reason: answer.reason };
    return { accepted: true, value: viaJson(answer) };
  }
}
