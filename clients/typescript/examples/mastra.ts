// An assistant on Mastra, with each tenant's tools. Its runs are in SQLite, so a pause outlives the program.

import { join } from "node:path";
import { Agent } from "@mastra/core/agent";
import type { MastraModelConfig } from "@mastra/core/llm";
import { Mastra } from "@mastra/core/mastra";
import { RequestContext } from "@mastra/core/request-context";
import type { FullOutput } from "@mastra/core/stream";
import { LibSQLStore } from "@mastra/libsql";
import type { Witfold } from "witfold/client";
import { type Answer, type Pause, respond, witfoldTools } from "witfold/mastra";

export function assistant(host: Witfold, model: MastraModelConfig, folder: string) {
  const agent = new Agent({
    id: "assistant",
    name: "Assistant",
    instructions: "Use your tools to do what the user asks.",
    model,
    tools: ({ requestContext }) => witfoldTools(host.tenant(requestContext.get("tenant") as string)),
  });
  new Mastra({ agents: { agent }, storage: new LibSQLStore({ id: "runs", url: `file:${join(folder, "mastra.db")}` }) });

  const forTenant = (tenant: string) => ({ requestContext: new RequestContext([["tenant", tenant]]), maxSteps: 20 });

  function reply({ text, runId, finishReason, suspendPayload }: FullOutput) {
    if (finishReason !== "suspended") return { text, paused: [] };
    return { text, paused: [{ runId, pause: suspendPayload.suspendPayload as Pause }] };
  }

  return {
    say: async (tenant: string, text: string) => reply(await agent.generate(text, forTenant(tenant))),

    /** Takes a person's answer to a pause. */
    async answer(tenant: string, { runId, pause }: { runId?: string; pause: Pause }, answer: Answer) {
      return reply(await agent.resumeGenerate(respond(pause, answer), { runId, ...forTenant(tenant) }));
    },
  };
}
