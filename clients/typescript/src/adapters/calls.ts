/** Takes a framework's tool call from one pause to the next. All that it remembers is in the pause. */

import { randomUUID } from "node:crypto";
import { WitfoldError } from "../client/errors.ts";
import { withoutBigints } from "../client/json.ts";
import type { View } from "../client/view.ts";
import type { AgentContext, Done, Failed, Outcome, Run, Wait } from "../client/wire.ts";
import { type Answer, answerForms, isAnswerTo, type Pause, pauseAt } from "./pause.ts";

export type Progress = Done | Failed | { status: "paused"; pause: Pause };

export async function begin(
  view: View,
  tool: string,
  input: unknown,
  agent: AgentContext & { toolCallId: string },
  signal?: AbortSignal,
): Promise<Progress> {
  // Some providers use the same ids in every turn, and neither framework has an id for a turn. The pause saves the key.
  const key = `${agent.toolCallId.replace(/[^\w-]/g, "_").slice(0, 100)}:${randomUUID()}`;
  try {
    return await progressAfter(view, await view.call(tool, input, { agent, idempotencyKey: key, signal }), key, signal);
  } catch (error) {
    // A call with a key outlives its client, and nobody would hear of its wait.
    if (signal?.aborted) await cancel(view, key);
    throw error;
  }
}

/** Gives the answer, if the wait that was shown is still open. If it does not count, the call pauses again. */
export async function carryOn(view: View, shown: Pause, answer: unknown, signal?: AbortSignal): Promise<Progress> {
  const { key } = shown;
  try {
    const found = await view.runByKey(key, { signal });
    if (found?.run !== shown.run) return gone(shown);
    const run = hasOutcome(found) ? found : await view.outcome(found.run, { signal });
    const now = progressOf(run, key);
    if (run.status !== "waiting" || !isStillAt(shown, now)) return now;
    if (!isAnswerTo(now.pause, answer)) return again(now.pause, "invalid_input", answerForms(now.pause));
    try {
      return await progressAfter(view, await send(view, run.waiting, answer, signal), key, signal);
    } catch (error) {
      if (!(error instanceof WitfoldError)) throw error;
      // Someone else may have answered first.
      const after = progressOf(await view.outcome(run.run, { signal }), key);
      return isStillAt(shown, after) ? again(after.pause, error.kind, error.message) : after;
    }
  } catch (error) {
    if (signal?.aborted) throw error;
    // To a framework, a throw would be the tool's failure, and so end the pause while the wait is open.
    return again(shown, error instanceof WitfoldError ? error.kind : "invalid_input", (error as Error).message);
  }
}

export function again(pause: Pause, kind: string, message: string): Progress {
  return { status: "paused", pause: { ...pause, error: { kind, message } } };
}

export function isStillAt(shown: Pause, now: Progress): now is Progress & { status: "paused" } {
  return now.status === "paused" && now.pause.number === shown.number;
}

function send(view: View, wait: Wait, answer: Answer, signal?: AbortSignal): Promise<Outcome> {
  if (answer.approved === false) return view.decline(wait, answer.reason, { signal });
  const { approved: _, reason: __, value, ...terms } = answer as Answer & { reason?: string; value?: unknown };
  return value === undefined ? view.approve(wait, { ...terms, signal }) : view.resume(wait, value, { signal });
}

async function progressAfter(view: View, outcome: Outcome, key: string, signal?: AbortSignal): Promise<Progress> {
  if (outcome.status === "waiting") return progressOf(await view.outcome(outcome.run, { signal }), key);
  // After an answer, `busy` is not the end: the host keeps the run, and tries again.
  const kept = outcome.status === "failed" && outcome.error.kind === "busy" && (await view.runByKey(key, { signal }));
  return kept ? progressOf(await view.outcome(kept.run, { signal }), key) : ending(outcome);
}

function progressOf(run: Run & Outcome, key: string): Progress {
  return run.status === "waiting" ? { status: "paused", pause: withoutBigints(pauseAt(run, key)) } : ending(run);
}

/** Only the outcome's own fields, as a run's timeline has the ids of its waits. */
function ending(outcome: Done | Failed): Done | Failed {
  if (outcome.status === "failed") return { status: "failed", run: outcome.run, error: outcome.error };
  const fields = ["status", "run", "output", "model_output", "content", "_meta"];
  const own = Object.entries(outcome).filter(([field]) => fields.includes(field));
  return withoutBigints(Object.fromEntries(own)) as unknown as Done;
}

function hasOutcome(run: Run): run is Run & Outcome {
  return run.status !== "answered" && run.status !== "running";
}

function gone({ run }: Pause): Failed {
  const message = "the host no longer has this call, so whether it ran is unknown; check before you call it again";
  return { status: "failed", run, error: { kind: "not_found", message } };
}

async function cancel(view: View, key: string): Promise<void> {
  try {
    const run = await view.runByKey(key);
    if (run) await view.cancel(run.run);
  } catch {
    // It has ended meanwhile, or the host is away. The abort is what the caller must hear of.
  }
}
