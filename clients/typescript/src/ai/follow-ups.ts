/**
 * A follow-up is a tool call that no model made. It brings a call's next wait, or its true outcome, into the conversation
 * as the SDK's own parts. A model never sees one: to the model, the first call has the last follow-up's result.
 */

import { randomBytes } from "node:crypto";
import type { LanguageModel, ModelMessage, ToolCallPart, ToolResultPart } from "ai";
import * as ai from "ai";

const SUFFIX = /_witfold_[0-9a-f]{12}$/;

export function followUpId(toolCallId: string): string {
  return `${toolCallId.replace(SUFFIX, "")}_witfold_${randomBytes(6).toString("hex")}`;
}

/** Takes the model's place for one step, and makes these calls. */
export function followUpModel(calls: ToolCallPart[]): LanguageModel {
  const content = calls.map(
    ({ toolCallId, toolName, input }) =>
      ({ type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) }) as const,
  );
  const end = {
    finishReason: { unified: "tool-calls", raw: undefined },
    usage: {
      inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 0, text: 0, reasoning: 0 },
    },
  } as const;
  const chunks = [...content, { type: "finish", ...end } as const];
  return {
    specificationVersion: "v4",
    provider: "witfold",
    modelId: "follow-up",
    // Otherwise the SDK would download the conversation's files for it.
    supportedUrls: { "*/*": [/^/] },
    doGenerate: async () => ({ content, ...end, warnings: [] }),
    doStream: async () => ({
      stream: ai.simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }),
    }),
  };
}

export function withoutFollowUps(messages: ModelMessage[]): ModelMessage[] {
  const results = new Map<string, ToolResultPart>();
  const hiddenApprovals = new Set<string>();
  const kept: ModelMessage[] = [];
  for (const message of messages) {
    if (message.role === "system" || message.role === "user" || typeof message.content === "string") {
      kept.push(message);
      continue;
    }
    const content: (typeof message.content)[number][] = [];
    for (const part of message.content) {
      if (part.type === "tool-approval-response" && hiddenApprovals.has(part.approvalId)) continue;
      if ("toolCallId" in part && SUFFIX.test(part.toolCallId)) {
        if (part.type === "tool-approval-request") hiddenApprovals.add(part.approvalId);
        const first = results.get(part.toolCallId.replace(SUFFIX, ""));
        if (part.type === "tool-result" && first) first.output = part.output;
      } else if (part.type === "tool-result") {
        const copy = { ...part };
        results.set(part.toolCallId, copy);
        content.push(copy);
      } else {
        content.push(part);
      }
    }
    if (content.length > 0 || message.content.length === 0) kept.push({ ...message, content } as ModelMessage);
  }
  return kept;
}
