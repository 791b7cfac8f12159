/** What a framework shows and saves of a wait, and what it sends back. */

import type { Approval } from "../client/view.ts";
import type { JsonObject, Run, WaitDetails, Waiting } from "../client/wire.ts";

/** The host's account of a wait. It has no wait's id, as it may go to a browser. */
export type Pause = WaitDetails & {
  tool: string;
  tenant: string;
  /** The host's words for `approval` and `changes`. Otherwise the tool's, unchecked. */
  message: string;
  expires_at: string;
  run: string;
  /** The call's idempotency key, by which its run is found again. */
  key: string;
  /** Which of the run's waits this is, from 1. */
  number: number;
  /** Why the last answer to it did not count. */
  error?: { kind: string; message: string };
};

/** Only a decline has a use for its `reason`. */
export type Answer =
  ({ approved: true } & Approval) | { approved: boolean; reason?: string } | { approved?: true; value: unknown };

export function pauseAt(run: Run & Waiting, key: string): Pause {
  const { id: _, ...account } = run.waiting;
  const number = run.timeline.filter(({ event }) => event === "waiting").length;
  return { ...account, tenant: run.tenant, run: run.run, key, number };
}

export function isPause(value: unknown): value is Pause {
  return isObject(value) && typeof value.key === "string" && typeof value.run === "string" && "number" in value;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function takesValue({ kind }: Pause): boolean {
  return kind === "input" || kind === "question";
}

/** Strict, as a misspelt edit must not pass for a plain yes. The host checks the values. */
export function isAnswerTo(pause: Pause, given: unknown): given is Answer {
  if (!isObject(given)) return false;
  const hasOnly = (...fields: string[]): boolean =>
    Object.entries(given).every(
      ([field, value]) => value === undefined || ["approved", "reason", ...fields].includes(field),
    );
  if (given.approved === false) return hasOnly();
  if (!takesValue(pause)) return given.approved === true && hasOnly("input", "remember", "leaveOut");
  return isYes(given) && given.value !== undefined && hasOnly("value");
}

/** A value says yes by itself. */
export function isYes({ approved, value }: { approved?: unknown; value?: unknown }): boolean {
  return approved === true || (approved === undefined && value !== undefined);
}

export function answerForms(pause: Pause): string {
  const terms = pause.kind === "changes" ? "`leaveOut`" : "`input` or `remember`";
  const yes = takesValue(pause) ? "a `value`" : `\`approved: true\`, perhaps with ${terms}`;
  return `a wait of kind ${pause.kind} takes ${yes}, or \`approved: false\`, perhaps with a \`reason\``;
}
