/** What Mastra's conversation has of a tool call. */

import { createHash, randomUUID } from "node:crypto";
import type { ToolExecutionContext } from "@mastra/core/tools";
import { isObject } from "../adapters/pause.ts";

export type AgentCall = NonNullable<ToolExecutionContext["agent"]>;

type Suspensions = Record<string, { suspendPayload?: unknown }>;

export interface CallRecord {
  /** The same if Mastra runs this call again, as after a crash, and different for any other call with its id. */
  turn: string;
  /** That of its open suspension. */
  payload?: unknown;
  /** The model's own. */
  resumeData?: unknown;
}

export function recordOf({ toolCallId, getMessages }: AgentCall, runId: unknown): CallRecord {
  // While Mastra recovers a run, these end at the user's message.
  const messages = getMessages?.() ?? [];
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const replies = messages.slice(asked + 1).map(({ content }) => content);
  const calls = replies
    .flatMap(({ parts }) => parts)
    .flatMap((part) => (part.type === "tool-invocation" ? [part.toolInvocation] : []))
    .filter((call) => call.toolCallId === toolCallId);

  // An id that comes again may get no part of its own, so it is the earlier call's run that tells the two apart.
  const earlier = calls.findLast(({ state }) => state !== "call");
  const earlierRun = earlier?.state === "result" && isObject(earlier.result) && earlier.result.run;
  const turn = earlier && !earlierRun ? randomUUID() : digest(runId, messages[asked]?.id, earlierRun);

  const suspensions = replies.map(
    ({ metadata }) => (metadata?.suspendedTools as Suspensions | undefined)?.[toolCallId],
  );
  return {
    turn,
    payload: suspensions.findLast(Boolean)?.suspendPayload,
    resumeData: calls.findLast(({ state }) => state === "call")?.args?.resumeData,
  };
}

function digest(...ids: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(ids)).digest("base64url");
}
