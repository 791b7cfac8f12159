/** `witfold/mastra`: a tenant's tools for a Mastra agent. A wait suspends the tool, and its resume data is the answer. */

import installed from "@mastra/core/package.json" with { type: "json" };
import { createTool, type Tool, type ToolExecutionContext } from "@mastra/core/tools";
import { again, begin, carryOn, isStillAt, type Progress } from "./adapters/calls.ts";
import { type Definition, definitions, type ToolOptions } from "./adapters/definitions.ts";
import { failureText, modelView } from "./adapters/model-view.ts";
import { type Answer, isObject, isPause, type Pause, takesValue } from "./adapters/pause.ts";
import { requireVersion } from "./adapters/version.ts";
import type { View } from "./client/view.ts";
import type { Done, Failed, JsonObject } from "./client/wire.ts";

export type { Answer, Pause, ToolOptions };

requireVersion(installed, "1.83.0");

/**
 * Mastra gives resume data to whichever suspension a call has now, so one that is sent twice would answer the next wait
 * too. `number` is that of the pause that is answered, and is 1 if it is left out.
 */
export type ResumeData = Answer & { number?: number };

type AgentCall = NonNullable<ToolExecutionContext["agent"]>;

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
    inputSchema: unchecked(schema),
    // This makes a turn's calls take turns. Mastra's `resumeGenerate` throws while another call is suspended.
    suspendSchema: unchecked({ type: "object" }),
    // Mastra would let this argument of the model's take the place of a person's resume data.
    onInputAvailable({ input }) {
      if (isObject(input)) delete input.resumeData;
    },
    async execute(input, { agent, abortSignal }) {
      if (!agent) throw new TypeError(`${name} is a tool for an agent; elsewhere, use \`call\` of witfold/client`);
      const progress = await advance(view, name, input, agent, abortSignal);
      // A failure is returned too. After a throw, Mastra shows the model the result of an earlier call with the same id.
      if (progress.status !== "paused") return progress;
      return agent.suspend(progress.pause, { resumeSchema: JSON.stringify(resumeSchema(progress.pause)) });
    },
    toModelOutput(output) {
      const outcome = output as Done | Failed;
      if (outcome.status === "failed") return { type: "error-text", value: failureText(outcome) };
      return modelView(outcome, (data, mediaType) => ({ type: "image-data", data, mediaType }));
    },
  });
}

async function advance(view: View, tool: string, input: unknown, call: AgentCall, signal?: AbortSignal) {
  const { toolCallId, threadId, resourceId, resumeData, suspendPayload } = call;
  if (isPause(suspendPayload)) return resume(view, suspendPayload, resumeData, signal);
  const recorded = recordOf(call);
  // A resume with no data gets no payload, and would look like a new call.
  if (isPause(recorded.payload)) return carryOn(view, recorded.payload, undefined, signal);
  // A durable agent keeps the argument from `onInputAvailable`, so the call must not come to wait.
  if ((resumeData ?? recorded.resumeData ?? null) !== null) {
    throw new TypeError("invalid_input: only a person can give `resumeData`; call the tool without it");
  }
  return begin(view, tool, input, { toolCallId, threadId, resourceId }, signal);
}

async function resume(view: View, shown: Pause, resumeData: unknown, signal?: AbortSignal): Promise<Progress> {
  const { number = 1, ...answer } = isObject(resumeData) ? resumeData : {};
  if (number === shown.number) return carryOn(view, shown, answer, signal);
  const now = await carryOn(view, shown, undefined, signal);
  const why = `that answer was for wait ${number} of this call; to answer this one, add \`number: ${shown.number}\``;
  return isStillAt(shown, now) ? again(now.pause, "conflict", why) : now;
}

/** What the conversation has of a call: the payload of its suspension, and the model's own `resumeData`. */
function recordOf({ toolCallId, getMessages }: AgentCall): { payload?: unknown; resumeData?: unknown } {
  for (const { content } of getMessages?.().toReversed() ?? []) {
    const calls = content.parts.flatMap((part) => (part.type === "tool-invocation" ? [part.toolInvocation] : []));
    const call = calls.findLast((other) => other.toolCallId === toolCallId);
    const suspended = content.metadata?.suspendedTools as Record<string, { suspendPayload?: unknown }> | undefined;
    if (call) return { payload: suspended?.[toolCallId]?.suspendPayload, resumeData: call.args?.resumeData };
  }
  return {};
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
    number: { type: "integer", const: pause.number, default: pause.number },
  };
  return { type: "object", properties, required: takesValue(pause) ? ["number"] : ["approved", "number"] };
}
