/**
 * `witfold/ai`: a tenant's tools for the AI SDK. A wait is a request for approval, and its response is the answer.
 *
 * The SDK asks once, before a tool executes. So the call is made in `toolApproval`, and what comes after an answer, such
 * as a second wait, gets a follow-up call of its own.
 */

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { LanguageModel, ModelMessage, ToolApprovalStatus, ToolSet } from "ai";
// An old version lacks some names, and must get as far as the check.
import * as ai from "ai";
import installed from "ai/package.json" with { type: "json" };
import { begin, carryOn, type Progress } from "./adapters/calls.ts";
import { type Definition, definitions, type ToolOptions } from "./adapters/definitions.ts";
import { modelView } from "./adapters/model-view.ts";
import type { Pause } from "./adapters/pause.ts";
import { requireVersion } from "./adapters/version.ts";
import { type Responded, respondedIn, resultIn } from "./ai/approvals.ts";
import { ToolFailure } from "./ai/failure.ts";
import { followUpId, followUpModel, withoutFollowUps } from "./ai/follow-ups.ts";
import { withWholeReplies } from "./ai/whole-replies.ts";
import type { View } from "./client/view.ts";
import type { Done } from "./client/wire.ts";

export type { Answer, Pause } from "./adapters/pause.ts";
export { pauseOf, respond } from "./ai/approvals.ts";
export { ToolFailure };

requireVersion(installed, "7.0.179");

export interface Options extends ToolOptions {
  /** The conversation, and whose it is. Tools get both as their agent context. */
  threadId?: string;
  resourceId?: string;
}

interface Call {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal;
}

interface Step {
  model: LanguageModel;
  stepNumber: number;
  messages: ModelMessage[];
  initialMessages: ModelMessage[];
}

interface StepState {
  signal?: AbortSignal;
  calls: Map<string, Promise<Progress>>;
}

/** Settings of `generateText`, `streamText` or a `ToolLoopAgent`. All three must be passed. */
export interface Settings {
  tools: ToolSet;
  toolApproval: Record<string, (input: unknown, call: Call) => Promise<ToolApprovalStatus>>;
  prepareStep(step: Step): Promise<{ messages: ModelMessage[]; model: LanguageModel; toolChoice?: "auto" }>;
}

/** The result of a call that waits again. Its follow-up's takes its place before a model sees it. */
const STILL_WAITING = "This call waits for a person.";

export async function witfoldTools(view: View, options: Options = {}): Promise<Settings> {
  const tools = await definitions(view, options);
  const calls = new Calls(view, new Set(tools.map(({ name }) => name)), options);
  const byName = <T>(make: (tool: Definition) => T): Record<string, T> =>
    Object.fromEntries(tools.map((tool) => [tool.name, make(tool)]));
  return {
    tools: byName(({ description, schema, strict }) =>
      ai.dynamicTool({
        description,
        strict,
        // With no validator, as the host repairs input before it checks it.
        inputSchema: ai.jsonSchema(schema),
        onInputAvailable: (call) => calls.noteSignal(call),
        execute: (_, call) => calls.execute(call),
        toModelOutput: ({ output }) =>
          output === STILL_WAITING
            ? { type: "text", value: STILL_WAITING }
            : modelView(output as Done, (data, mediaType) => ({
                type: "file",
                mediaType,
                data: { type: "data", data },
              })),
      }),
    ),
    toolApproval: byName((tool) => (input, call) => calls.ask(tool.name, input, call)),
    prepareStep: (step) => calls.prepare(step),
  };
}

/** Carries a call from one of the SDK's hooks to the next. Nothing here outlasts a step. */
class Calls {
  readonly #view: View;
  readonly #tools: Set<string>;
  readonly #options: Options;
  /** The SDK gives all hooks of a step the same array of messages, and no other step has it. */
  readonly #steps = new WeakMap<ModelMessage[], StepState>();
  readonly #followUps = new Map<string, Progress>();
  #hasPrepared = false;

  constructor(view: View, tools: Set<string>, options: Options) {
    this.#view = view;
    this.#tools = tools;
    this.#options = options;
  }

  /** `toolApproval` gets none of its own. */
  noteSignal({ messages, abortSignal }: Call): void {
    this.#stepOf(messages).signal = abortSignal;
  }

  async ask(tool: string, input: unknown, { toolCallId, messages }: Call): Promise<ToolApprovalStatus> {
    // The SDK asks again before it executes an approved call. That must not begin it anew.
    if (resumedBy(messages, toolCallId)) return "not-applicable";
    if (!this.#hasPrepared) throw new TypeError("pass witfold's `prepareStep`, or no decline would reach the host");

    const { calls, signal } = this.#stepOf(messages);
    if (calls.has(toolCallId)) throw new TypeError(`the model gave two calls of one turn the id ${toolCallId}`);
    const agent = { toolCallId, threadId: this.#options.threadId, resourceId: this.#options.resourceId };
    // The SDK has no id for a turn, and never runs a call again before it has a pause or a result.
    const call = { tool, input, agent, turn: randomUUID() };
    const progress = this.#followUps.get(toolCallId) ?? (await begin(this.#view, call, signal));
    this.#followUps.delete(toolCallId);
    calls.set(toolCallId, Promise.resolve(progress));
    if (progress.status !== "paused") return "not-applicable";
    return { type: "user-approval", reason: JSON.stringify(progress.pause) };
  }

  async execute({ toolCallId, messages, abortSignal }: Call): Promise<Done | typeof STILL_WAITING> {
    const responded = resumedBy(messages, toolCallId);
    const progress = await (responded
      ? this.#answer(messages, responded, abortSignal)
      : this.#stepOf(messages).calls.get(toolCallId));
    if (!progress) throw new TypeError("pass witfold's `toolApproval`, as that is where its calls are made");
    if (progress.status === "failed") throw new ToolFailure(progress);
    return progress.status === "done" ? progress : STILL_WAITING;
  }

  async prepare({ model, stepNumber, messages, initialMessages }: Step): ReturnType<Settings["prepareStep"]> {
    this.#hasPrepared = true;
    const responses = stepNumber === 0 ? [...respondedIn(initialMessages).values()] : [];
    const needed = await Promise.all(
      responses.map((responded) => this.#followUp(responded, initialMessages, messages)),
    );
    const calls = needed.filter((call) => call !== undefined);
    const prepared = { messages: withoutFollowUps(messages) };
    if (calls.length === 0) return { ...prepared, model: withWholeReplies(model, this.#tools) };
    return { ...prepared, model: followUpModel(calls), toolChoice: "auto" };
  }

  /** Passes on a decline, for which the SDK executes nothing, and gives a call if the recorded result is not the truth. */
  async #followUp(responded: Responded, initialMessages: ModelMessage[], messages: ModelMessage[]) {
    const { call, pause, approved } = responded;
    if (!pause && !this.#tools.has(call.toolName)) return undefined;
    if (!pause) throw lostPause(call);
    const result = resultIn(messages, call.toolCallId);
    if (approved && !(result && "value" in result && result.value === STILL_WAITING)) return undefined;
    const progress = await this.#answer(initialMessages, responded);
    if (!approved && progress.status === "failed" && progress.error.kind === "declined") return undefined;
    const toolCallId = followUpId(call.toolCallId);
    this.#followUps.set(toolCallId, progress);
    return { ...call, toolCallId };
  }

  #answer(messages: ModelMessage[], { call, pause, answer }: Responded, signal?: AbortSignal): Promise<Progress> {
    if (!pause) throw lostPause(call);
    const { calls } = this.#stepOf(messages);
    const objection = (now: Pause) =>
      isAltered(pause, now) ? "the pause that was answered is not the host's" : undefined;
    const progress = calls.get(call.toolCallId) ?? carryOn(this.#view, { shown: pause, answer, objection }, signal);
    calls.set(call.toolCallId, progress);
    return progress;
  }

  #stepOf(messages: ModelMessage[]): StepState {
    const step = this.#steps.get(messages) ?? { calls: new Map() };
    this.#steps.set(messages, step);
    return step;
  }
}

/** Messages come back from browsers and stores, and a yes is only to what was shown. */
function isAltered({ error: _, ...shown }: Pause, now: Pause): boolean {
  return !isDeepStrictEqual(shown, JSON.parse(JSON.stringify(now)));
}

function lostPause({ toolName }: Responded["call"]): TypeError {
  return new TypeError(`the request to approve ${toolName} has lost its \`reason\`; save the messages as they came`);
}

/** The response on which the SDK is about to execute this call. One with a result is that of an older call with its id. */
function resumedBy(messages: ModelMessage[], toolCallId: string): Responded | undefined {
  if (messages.at(-1)?.role !== "tool" || resultIn(messages, toolCallId)) return undefined;
  return respondedIn(messages).get(toolCallId);
}
