// A durable agent of Mastra's, which can be killed between a call's effect and the saving of its result.

import { join } from "node:path";
import { Agent } from "@mastra/core/agent";
import { createDurableAgent } from "@mastra/core/agent/durable";
import { Mastra } from "@mastra/core/mastra";
import { LibSQLStore } from "@mastra/libsql";
import type { View } from "witfold/client";
import { witfoldTools } from "witfold/mastra";
import { scriptedModel } from "./scripted-model.ts";

const RUN = "durable";

function agentOn(view: View, folder: string) {
  const settings = { id: "a", name: "a", instructions: "", model: scriptedModel(), tools: () => witfoldTools(view) };
  const agent = createDurableAgent({ agent: new Agent(settings) });
  const storage = new LibSQLStore({ id: "durable", url: `file:${join(folder, "durable.db")}` });
  new Mastra({ agents: { agent }, storage, recovery: { durableAgents: "auto" } });
  return agent;
}

/** Gives way when the host has run the script's second call, of which the agent never hears. */
export function stallAtSecondCall(view: View, folder: string, script: string): Promise<void> {
  return new Promise((stalled, fail) => {
    const call = view.call.bind(view);
    let calls = 0;
    view.call = async <Output>(...args: Parameters<typeof call>) => {
      const outcome = await call<Output>(...args);
      return ++calls < 2 ? outcome : new Promise<never>(() => stalled());
    };
    agentOn(view, folder).generate(script, { runId: RUN }).catch(fail);
  });
}

export async function recover(view: View, folder: string): Promise<string> {
  const { output } = await agentOn(view, folder).recover(RUN, { force: true });
  return output.text;
}
