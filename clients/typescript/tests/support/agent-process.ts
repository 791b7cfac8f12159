// Runs both examples in a process that a test can kill. It takes its orders over IPC.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { Witfold } from "witfold/client";
import type { Answer, Pause } from "witfold/mastra";
import * as aiExample from "../../examples/ai.ts";
import * as mastraExample from "../../examples/mastra.ts";
import { recover, stallAtSecondCall } from "./durable-agent.ts";
import { scriptedModel } from "./scripted-model.ts";

export type Framework = "ai" | "mastra" | "durable";
export interface Paused {
  id?: string;
  runId?: string;
  pause?: Pause;
}
export interface Reply {
  text: string;
  paused: Paused[];
}
export interface Order {
  framework: Framework;
  url: string;
  token: string;
  tenant: string;
  thread: string;
  say?: string;
  answers?: [Paused, unknown][];
}

const [folder = ""] = process.argv.slice(2);
const model = scriptedModel((prompt) => appendFileSync(join(folder, "prompts.jsonl"), `${JSON.stringify(prompt)}\n`));

function connect(url: string, token: string) {
  const host = new Witfold(url, token);
  return { ai: aiExample.assistant(host, model, folder), mastra: mastraExample.assistant(host, model, folder) };
}
const byToken = new Map<string, ReturnType<typeof connect>>();

async function carryOut({ framework, url, token, tenant, thread, say, answers = [] }: Order): Promise<Reply> {
  if (framework === "durable") {
    const view = new Witfold(url, token).tenant(tenant);
    return { text: (await (say ? stallAtSecondCall(view, folder, say) : recover(view, folder))) ?? "", paused: [] };
  }
  const { ai, mastra } = byToken.get(token) ?? connect(url, token);
  byToken.set(token, { ai, mastra });
  if (say) return framework === "ai" ? ai.say(tenant, thread, say) : mastra.say(tenant, say);
  if (framework === "ai") return ai.answer(tenant, thread, Object.fromEntries(answers.map(([{ id }, a]) => [id, a])));
  const [[paused, answer]] = answers as [[Required<Paused>, Answer]];
  return mastra.answer(tenant, paused, answer);
}

process.on("message", ({ id, order }: { id: number; order: Order }) => {
  carryOut(order).then(
    (reply) => process.send?.({ id, reply }),
    (error) => process.send?.({ id, error: error.stack }),
  );
});
