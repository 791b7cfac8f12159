/** Runs a model's JavaScript. The sandbox is the only guard, and the only one needed. */

import assert from "node:assert";
import buffer from "node:buffer";
import crypto from "node:crypto";
import events from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import querystring from "node:querystring";
import readline from "node:readline";
import stream from "node:stream";
import consumers from "node:stream/consumers";
import string_decoder from "node:string_decoder";
import timers from "node:timers/promises";
import url from "node:url";
import util from "node:util";
import zlib from "node:zlib";
import { createTool } from "witfold";
import { Exit, runToTheEnd, withoutPropertyLiterals } from "witfold/sandbox";
import { z } from "zod";

const MODULES: Record<string, unknown> = {
  ...{ assert, buffer, crypto, events, fs, os, path, process, querystring, readline, stream, string_decoder },
  ...{ url, util, zlib, "assert/strict": assert.strict, "fs/promises": fs.promises, "timers/promises": timers },
  ...{ "stream/consumers": consumers, "stream/promises": stream.promises },
};
// An indirect `eval` runs in the global scope.
// biome-ignore lint/security/noGlobalEval: running code is this plugin's job
const evaluate: (code: string) => () => Promise<void> = eval;

function load(name: string): unknown {
  const module = MODULES[name.replace(/^node:/, "")];
  if (!module) throw new Error(`there is no module ${name}; there are ${Object.keys(MODULES).join(", ")}`);
  return module;
}

// The workspace's own tools print /a for what is /workspace/a here.
function adviceOnPath(error: unknown): string {
  const { code, path: missing } = Object(error) as { code?: unknown; path?: unknown };
  if (code !== "ENOENT" || typeof missing !== "string" || !missing.startsWith("/")) return "";
  const meant = `/workspace${missing}`;
  return fs.existsSync(path.dirname(meant)) ? `\nThe workspace's ${missing} is ${meant} here.` : "";
}

function explain(error: unknown): string {
  if (!(error instanceof Error)) return `Uncaught ${util.inspect(error)}`;
  const inStack = / > eval:(\d+):/.exec(error.stack ?? "")?.[1];
  const line = inStack ?? (error instanceof SyntaxError && "lineNumber" in error ? error.lineNumber : undefined);
  return line ? `${error}\n    at line ${line}` : String(error);
}

// The engine's stack has no message, and is mostly this plugin's.
Object.defineProperty(Error.prototype, util.inspect.custom, {
  value(this: Error): string {
    return explain(this);
  },
});

export const run = createTool({
  id: "run",
  description: `Run a JavaScript program and return what it printed.

It can use top-level await, Intl, and require() Node's fs, path, crypto, zlib, stream, readline, util, url, os, events \
and assert. Relative paths are in the workspace. It has no import statements, network or other packages. \
Only files last from one call to the next.`,
  inputSchema: z.object({ code: z.string().describe("The program. Use console.log() for results.") }),
  outputSchema: z.object({ stdout: z.string(), stderr: z.string(), exit_code: z.int() }),
  annotations: { openWorldHint: false },
  requests: { workspace: "write" },
  execute: async ({ code }) => {
    const printed = { stdout: "", stderr: "" };
    const printer = (to: "stdout" | "stderr"): ((...values: unknown[]) => void) => {
      process[to].write = (text: string | Uint8Array): boolean => {
        printed[to] += Buffer.from(text).toString();
        return true;
      };
      return (...values) => process[to].write(`${util.format(...values)}\n`);
    };
    const [log, error] = [printer("stdout"), printer("stderr")];
    const dir = (value: unknown, options?: util.InspectOptions): void => log(util.inspect(value, options));
    Object.assign(console, { log, info: log, debug: log, dir, table: log, warn: error, error });
    Object.assign(globalThis, { require: load });
    try {
      await runToTheEnd(async () => evaluate(`(async () => {${withoutPropertyLiterals(code)}\n})`)());
      return { ...printed, exit_code: Number(process.exitCode ?? 0) };
    } catch (thrown) {
      if (!(thrown instanceof Exit)) error(explain(thrown) + adviceOnPath(thrown));
      return { ...printed, exit_code: thrown instanceof Exit ? thrown.code : 1 };
    }
  },
});
