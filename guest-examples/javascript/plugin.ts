/** Runs a model's JavaScript. The sandbox is the only guard, and the only one needed. */

import * as buffer from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import { createTool } from "witfold";
import { z } from "zod";

const MODULES: Record<string, unknown> = { buffer, fs, "fs/promises": fs.promises, path };
// An indirect `eval` runs in the global scope.
// biome-ignore lint/security/noGlobalEval: running code is this plugin's job
const evaluate: (code: string) => () => Promise<void> = eval;

function load(name: string): unknown {
  const module = MODULES[name.replace(/^node:/, "")];
  if (!module) throw new Error(`there is no module ${name}; there are ${Object.keys(MODULES).join(", ")}`);
  return module;
}

function plain(_: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  return typeof value === "bigint" ? String(value) : value;
}

function show(value: unknown): string {
  if (typeof value !== "object" || value instanceof Error || value instanceof RegExp) return String(value);
  try {
    return JSON.stringify(value, plain);
  } catch {
    return String(value);
  }
}

function explain(error: unknown): string {
  if (!(error instanceof Error)) return `Uncaught ${show(error)}`;
  const inStack = / > eval:(\d+):/.exec(error.stack ?? "")?.[1];
  const line = inStack ?? (error instanceof SyntaxError && "lineNumber" in error ? error.lineNumber : undefined);
  return line ? `${error}\n    at line ${line}` : String(error);
}

export const run = createTool({
  id: "run",
  description: `Run a JavaScript program and return what it printed.

It can use top-level await, and require() fs, fs/promises, path and buffer. Relative paths are in the workspace. \
It has no import statements, network or other packages. Only files last from one call to the next.`,
  inputSchema: z.object({ code: z.string().describe("The program. Use console.log() for results.") }),
  outputSchema: z.object({ stdout: z.string(), stderr: z.string(), exit_code: z.int() }),
  annotations: { openWorldHint: false },
  requests: { workspace: "write" },
  execute: async ({ code }) => {
    const printed = { stdout: "", stderr: "", exit_code: 0 };
    const printer =
      (stream: "stdout" | "stderr") =>
      (...values: unknown[]): void => {
        printed[stream] += `${values.map(show).join(" ")}\n`;
      };
    const [log, error] = [printer("stdout"), printer("stderr")];
    Object.assign(console, { log, info: log, debug: log, dir: log, table: log, warn: error, error });
    Object.assign(globalThis, { require: load, Buffer: buffer.Buffer });
    try {
      await evaluate(`(async () => {${code}\n})`)();
    } catch (thrown) {
      error(explain(thrown));
      printed.exit_code = 1;
    }
    return printed;
  },
});
