// An assistant on the AI SDK, with each tenant's tools. Its conversations are files, so a pause outlives the program.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateText, isStepCount, type LanguageModel, type ModelMessage } from "ai";
import { type Answer, pauseOf, respond, witfoldTools } from "witfold/ai";
import type { Witfold } from "witfold/client";

export function assistant(host: Witfold, model: LanguageModel, folder: string) {
  async function turn(tenant: string, threadId: string, next: ModelMessage) {
    const file = join(folder, `${encodeURIComponent(`${tenant}/${threadId}`)}.json`);
    const messages: ModelMessage[] = [...(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : []), next];

    const result = await generateText({
      model,
      messages,
      stopWhen: isStepCount(20),
      ...(await witfoldTools(host.tenant(tenant), { threadId })),
    });

    writeFileSync(file, JSON.stringify([...messages, ...result.responseMessages]));
    const requests = result.content.filter((part) => part.type === "tool-approval-request");
    return {
      text: result.text,
      paused: requests.map((request) => ({ id: request.approvalId, pause: pauseOf(request) })),
    };
  }

  return {
    say: (tenant: string, threadId: string, content: string) => turn(tenant, threadId, { role: "user", content }),

    /** Takes a person's answer to each pause of the last turn, by its id. */
    answer(tenant: string, threadId: string, answers: Record<string, Answer>) {
      const content = Object.entries(answers).map(([approvalId, answer]) => respond({ approvalId }, answer));
      return turn(tenant, threadId, { role: "tool", content });
    },
  };
}
