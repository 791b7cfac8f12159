/** Takes a framework's tool call from one pause to the next. All that it remembers is in the pause. */

import { counted, WitfoldError } from "../client/errors.ts";
import { withoutBigints } from "../client/json.ts";
import type { View } from "../client/view.ts";
import type { AgentContext, Done, Failed, Outcome, Run, Wait } from "../client/wire.ts";
import { type Answer, answerForms, isAnswerTo, type Pause, pauseAt } from "./pause.ts";

/** A failed outcome, or a call that did not get as far as one, and so has no `run`. */
export interface Failure {
  status: "failed";
  run?: string;
  error: { kind: WitfoldError["kind"]; message: string };
}

export type Progress = Done | Failure | { status: "paused"; pause: Pause };

interface NewCall {
  tool: string;
  input: unknown;
  agent: AgentContext & { toolCallId: string };
  /** Some providers use the same ids in every turn, so this is part of the key. */
  turn: string;
}

interface Resumption {
  shown: Pause;
  answer: unknown;
  /** Why the answer is not for this pause, though the run has not moved on. */
  objection(now: Pause): string | undefined;
}

/** Only an abort is thrown. Anything else would end an agent's run, and lose the results of its other calls. */
export async function begin(
  view: View,
  { tool, input, agent, turn }: NewCall,
  signal?: AbortSignal,
): Promise<Progress> {
  const key = `${agent.toolCallId.replace(/[^\w-]/g, "_").slice(0, 100)}:${turn}`;
  try {
    JSON.stringify(input, refuseRounded);
    return await progressAfter(view, await view.call(tool, input, { agent, idempotencyKey: key, signal }), key, signal);
  } catch (error) {
    if (!signal?.aborted) return { status: "failed", error: causeOf(error) };
    // A call with a key outlives its client, and nobody would hear of its wait.
    await cancel(view, key);
    throw error;
  }
}

/** Gives the answer, if the wait that was shown is still open. If it does not count, the call pauses again. */
export async function carryOn(
  view: View,
  { shown, answer, objection }: Resumption,
  signal?: AbortSignal,
): Promise<Progress> {
  const { key } = shown;
  try {
    const found = await view.runByKey(key, { signal });
    if (found?.run !== shown.run) return gone(shown);
    const run = hasOutcome(found) ? found : await view.outcome(found.run, { signal });
    const now = progressOf(run, key);
    if (run.status !== "waiting" || !isStillAt(shown, now)) return now;
    const message = objection(now.pause);
    if (message) return again(now.pause, { kind: "conflict", message });
    if (!isAnswerTo(now.pause, answer)) {
      return again(now.pause, { kind: "invalid_input", message: answerForms(now.pause) });
    }
    try {
      return await progressAfter(view, await send(view, run.waiting, answer, signal), key, signal);
    } catch (error) {
      // Someone else may have answered first.
      const after = progressOf(await view.outcome(run.run, { signal }).catch(() => Promise.reject(error)), key);
      return isStillAt(shown, after) ? again(after.pause, causeOf(error)) : after;
    }
  } catch (error) {
    if (signal?.aborted) throw error;
    // To a framework, a throw would be the tool's failure, and so end the pause while the wait is open.
    return again(shown, causeOf(error));
  }
}

/** The framework has read the model's JSON as doubles, so a 64-bit id could now be another record's. */
function refuseRounded(field: string, value: unknown): unknown {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER || Math.abs(value) > 2 ** 64)
    return value;
  throw new TypeError(`the integer at "${field}" is too large to arrive exactly; give its digits as a string`);
}

function causeOf(error: unknown): Failure["error"] {
  return { kind: error instanceof WitfoldError ? error.kind : "invalid_input", message: (error as Error).message };
}

function again(pause: Pause, error: Failure["error"]): Progress {
  return { status: "paused", pause: { ...pause, error } };
}

function isStillAt(shown: Pause, now: Progress): now is Progress & { status: "paused" } {
  return now.status === "paused" && now.pause.number === shown.number;
}

function send(view: View, wait: Wait, answer: Answer, signal?: AbortSignal): Promise<Outcome> {
  if (answer.approved === false) return view.decline(wait, answer.reason, { signal });
  const { approved: _, reason: __, value, ...terms } = answer as Answer & { reason?: string; value?: unknown };
  return value === undefined ? view.approve(wait, { ...terms, signal }) : view.resume(wait, value, { signal });
}

async function progressAfter(view: View, outcome: Outcome, key: string, signal?: AbortSignal): Promise<Progress> {
  if (outcome.status !== "waiting") return ending(outcome);
  return progressOf(await view.outcome(outcome.run, { signal }).catch(counted(outcome.run)), key);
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
