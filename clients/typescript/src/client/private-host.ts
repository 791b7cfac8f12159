/** A `witfold serve --private` that lives as long as this program holds its standard input open. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { packagedBinary } from "./binary.ts";
import { WitfoldError } from "./errors.ts";

export class PrivateHost {
  readonly url: string;
  readonly token: string;
  /** `null` where the policy gives the server a `url`. */
  readonly signIn: string | null;
  /** Says how it ended. */
  readonly ended: Promise<string>;
  readonly #child: ChildProcessWithoutNullStreams;

  private constructor(child: ChildProcessWithoutNullStreams, ended: Promise<string>, firstLine: string) {
    ({ url: this.url, token: this.token, sign_in: this.signIn } = JSON.parse(firstLine));
    this.ended = ended;
    this.#child = child;
  }

  static async start(folder: string, env: NodeJS.ProcessEnv): Promise<PrivateHost> {
    const binary = process.env.WITFOLD_BINARY || packagedBinary();
    // In a session of its own, Ctrl-C does not reach it.
    const child = spawn(binary, ["--dir", resolve(folder), "--json", "serve", "--private"], { env, detached: true });
    const ended = new Promise<string>((end) =>
      child.once("exit", (code, signal) => end(signal ?? `exit code ${code}`)),
    );

    const log: Buffer[] = [];
    const keep = (chunk: Buffer): number => log.push(chunk);
    child.stderr.on("data", keep);
    const firstLine = await new Promise<string>((succeed, fail) => {
      const refuse = (why: string): void => fail(new WitfoldError("host_error", `witfold did not start: ${why}`));
      createInterface(child.stdout).once("line", (line) => line.includes('"token"') && succeed(line));
      child.once("error", (error) => refuse(error.message));
      child.once("close", async () => refuse(Buffer.concat(log).toString().trim() || (await ended)));
    });

    const show = (chunk: Buffer): boolean => process.stderr.write(chunk);
    log.splice(0).forEach(show);
    child.stderr.off("data", keep).on("data", show);
    for (const handle of [child, ...(child.stdio.slice(0, 3) as Socket[])]) handle.unref();
    return new PrivateHost(child, ended, firstLine);
  }

  async stop(): Promise<void> {
    this.#child.ref();
    this.#child.stdin.destroy();
    await this.ended;
  }
}
