/** The SDK's requests and responses have one free field, `reason`. It carries a pause, or an answer's terms, as JSON. */

import type { ModelMessage, ToolApprovalResponse, ToolCallPart, ToolResultPart } from "ai";
import { type Answer, isObject, isPause, isYes, type Pause } from "../adapters/pause.ts";
import { decode, encode } from "../client/json.ts";

export interface Responded {
  call: ToolCallPart;
  /** Only the requests of witfold's tools have one. */
  pause: Pause | undefined;
  approved: boolean;
  answer: unknown;
}

/** The host's account of a wait, if this request for approval is witfold's. */
export function pauseOf({ reason }: { reason?: string }): Pause | undefined {
  const parsed = parse(reason ?? "");
  return isPause(parsed) ? parsed : undefined;
}

/** The response that gives this answer to a request for approval. */
export function respond({ approvalId }: { approvalId: string }, answer: Answer): ToolApprovalResponse {
  const response = { type: "tool-approval-response", approvalId } as const;
  if (answer.approved === false) return { ...response, approved: false, reason: answer.reason };
  if (!isYes(answer)) throw new TypeError("an answer needs `approved: true`, `approved: false` or a `value`");
  return { ...response, approved: true, reason: encode(answer) };
}

/** The responses to the requests of the model's last turn, by their calls' ids. */
export function respondedIn(messages: ModelMessage[]): Map<string, Responded> {
  const responded = new Map<string, Responded>();
  const turn = messages.findLastIndex(({ role }) => role === "assistant");
  const responses = messages
    .slice(turn + 1)
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .filter((part) => part.type === "tool-approval-response");
  if (responses.length === 0) return responded;

  const calls = new Map<string, ToolCallPart>();
  const requests = new Map<string, { call: ToolCallPart | undefined; reason?: string }>();
  for (const { role, content } of messages) {
    for (const part of role === "assistant" && typeof content !== "string" ? content : []) {
      if (part.type === "tool-call") calls.set(part.toolCallId, part);
      if (part.type === "tool-approval-request") {
        requests.set(part.approvalId, { call: calls.get(part.toolCallId), reason: part.reason });
      }
    }
  }
  for (const response of responses) {
    const { call, ...request } = requests.get(response.approvalId) ?? {};
    const pause = pauseOf(request);
    // As in the SDK, the first response for a call is the one that counts.
    if (!call || responded.has(call.toolCallId)) continue;
    responded.set(call.toolCallId, { call, pause, approved: response.approved, answer: answerIn(response) });
  }
  return responded;
}

/** The result that a call of the model's last turn has been given. */
export function resultIn(messages: ModelMessage[], toolCallId: string): ToolResultPart["output"] | undefined {
  return messages
    .slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .filter((part) => part.type === "tool-result")
    .findLast((part) => part.toolCallId === toolCallId)?.output;
}

function answerIn({ approved, reason = "" }: ToolApprovalResponse): unknown {
  if (!approved) return { approved, reason: reason || undefined };
  // Words are a remark. Terms that cannot be read are no answer, as they may have been an edit.
  if (!reason.trimStart().startsWith("{")) return { approved };
  const terms = parse(reason);
  return isObject(terms) ? { approved, ...terms } : undefined;
}

function parse(text: string): unknown {
  try {
    return decode(text);
  } catch {
    return undefined;
  }
}
