/** `witfold/mastra`: a tenant's tools for a Mastra agent. A wait suspends the tool, and its resume data is the answer. */

import installed from "@mastra/core/package.json" with { type: "json" };
import { createTool, type Tool } from "@mastra/core/tools";
import { begin, carryOn, type Failure, type Progress } from "./adapters/calls.ts";
import { type Definition, definitions, type ToolOptions } from "./adapters/definitions.ts";
import { failureText, modelView } from "./adapters/model-view.ts";
import { type Answer, isObject, isPause, type Pause, takesValue } from "./adapters/pause.ts";
import { requireVersion } from "./adapters/version.ts";
import type { View } from "./client/view.ts";
import type { Done, JsonObject } from "./client/wire.ts";
import { inputWithoutAliases, schemaWithAliases } from "./mastra/fields.ts";
import { type AgentCall, recordOf } from "./mastra/record.ts";

export type { Answer, Pause, ToolOptions };

requireVersion(installed, "1.83.0");

/** An answer, and the pause that it is for. */
export type ResumeData = Answer & { pause: string };

/**
 * The resume data for an answer. It names the pause, as Mastra gives it to whatever is suspended now, and lets a
 * supervisor's model send resume data to its sub-agents.
 */
export function respond(pause: Pause, answer: Answer): ResumeData {
  if (!isPause(pause)) throw new TypeError("`respond` takes the pause, which is the innermost `suspendPayload`");
  return { ...answer, pause: idOf(pause) };
}

export async function witfoldTools(view: View, options: ToolOptions = {}): Promise<Record<string, Tool>> {
  const tools = await definitions(view, options);
  return Object.fromEntries(tools.map((definition) => [definition.name, toolOf(view, definition)]));
}

function toolOf(view: View, { name, description, schema, strict }: Definition): Tool {
  return createTool({
    id: name,
    description,
    // Unless this is false, Mastra rewrites the schema for the provider, and closes its maps.
    strict,
    inputSchema: unchecked(schemaWithAliases(schema)),
    // This makes a turn's calls take turns. Mastra's `resumeGenerate` throws while another call is suspended.
    suspendSchema: unchecked({ type: "object" }),
    // Mastra would let this argument of the model's take the place of a person's resume data. The call is then refused.
    onInputAvailable({ input }) {
      if (isObject(input) && hasValue(input.resumeData)) input.resumeData = "refused";
    },
    async execute(input, context) {
      const { agent, abortSignal } = context;
      if (!agent) throw new TypeError(`${name} is a tool for an agent; elsewhere, use \`call\` of witfold/client`);
      const runId = "runId" in context && context.runId;
      const call = { ...agent, runId, tool: name, input: inputWithoutAliases(input, schema) };
      const progress = await advance(view, call, abortSignal);
      // A failure is returned too. After a throw, Mastra shows the model the result of an earlier call with the same id.
      if (progress.status !== "paused") return progress;
      return agent.suspend(progress.pause, { resumeSchema: JSON.stringify(resumeSchema(progress.pause)) });
    },
    toModelOutput(output) {
      const outcome = output as Done | Failure;
      if (outcome.status === "failed") return { type: "error-text", value: failureText(outcome) };
      return modelView(outcome, (data, mediaType) => ({ type: "image-data", data, mediaType }));
    },
  });
}

async function advance(
  view: View,
  call: AgentCall & { runId: unknown; tool: string; input: unknown },
  signal?: AbortSignal,
): Promise<Progress> {
  const { tool, input, toolCallId, threadId, resourceId, resumeData, suspendPayload } = call;
  if (isPause(suspendPayload)) return resume(view, suspendPayload, resumeData, signal);
  const { turn, ...recorded } = recordOf(call, call.runId);
  // A resume with no data gets no payload, and would look like a new call.
  if (isPause(recorded.payload)) return resume(view, recorded.payload, undefined, signal);
  if (hasValue(resumeData ?? recorded.resumeData)) {
    const message = "only a person can give `resumeData`, and only to a pause; call the tool without it";
    return { status: "failed", error: { kind: "invalid_input", message } };
  }
  return begin(view, { tool, input, agent: { toolCallId, threadId, resourceId }, turn }, signal);
}

function resume(view: View, shown: Pause, resumeData: unknown, signal?: AbortSignal): Promise<Progress> {
  const { pause, ...answer } = isObject(resumeData) ? resumeData : {};
  // `declineToolCall` cannot name a pause.
  const isPlainNo = pause === undefined && answer.approved === false && shown.number === 1;
  const objection = (now: Pause): string | undefined =>
    isPlainNo || pause === idOf(now) ? undefined : "that answer does not name this pause; use `respond(pause, answer)`";
  return carryOn(view, { shown, answer, objection }, signal);
}

function idOf({ run, number }: Pause): string {
  return `${run}/${number}`;
}

function hasValue(value: unknown): boolean {
  return value !== undefined && value !== null;
}

/** The host repairs input before it checks it, and names every bad field, so Mastra must let all pass. */
function unchecked(schema: JsonObject) {
  const json = (): JsonObject => structuredClone(schema);
  const validate = (value: unknown): { value: unknown } => ({ value });
  return {
    "~standard": { version: 1, vendor: "witfold", validate, jsonSchema: { input: json, output: json } },
  } as const;
}

/** For whatever draws a form. */
function resumeSchema(pause: Pause): JsonObject {
  // With an id of its own, the references inside it keep their meaning.
  const value = isObject(pause.resume_schema) ? { $id: "value", ...pause.resume_schema } : pause.resume_schema;
  const edits =
    pause.kind === "changes"
      ? { leaveOut: { type: "array", items: { type: "string" } } }
      : { input: { type: "object" } };
  const properties = {
    approved: { type: "boolean" },
    ...(takesValue(pause) ? { value } : edits),
    reason: { type: "string" },
    pause: { type: "string", const: idOf(pause), default: idOf(pause) },
  };
  return { type: "object", properties, required: takesValue(pause) ? ["pause"] : ["approved", "pause"] };
}
