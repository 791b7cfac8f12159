// Stands in for a language model. It knows four requests, and its reply quotes what the tool returned.

import { randomUUID } from "node:crypto";
import { MockLanguageModelV3 } from "ai/test";
import type { Model } from "./assistant.ts";

type Prompt = Parameters<Model["doGenerate"]>[0]["prompt"];
type Content = Awaited<ReturnType<Model["doGenerate"]>>["content"][number];

const RUN_ID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** Both frameworks put the server's name before a tool's. */
function call(tool: string, input: object): Content {
  return { type: "tool-call", toolCallId: randomUUID(), toolName: `witfold_${tool}`, input: JSON.stringify(input) };
}

function respond(prompt: Prompt): Content {
  const last = prompt.at(-1);
  if (last?.role === "tool") {
    const outputs = last.content.flatMap((part) => (part.type === "tool-result" ? [part.output] : []));
    return { type: "text", text: outputs.flatMap(quote).join(" ") };
  }
  const said = last?.role === "user" ? last.content.map((part) => ("text" in part ? part.text : "")).join("") : "";
  const [verb, ...rest] = said.split(" ");
  switch (verb) {
    case "Remember":
      return call("notes_add", { text: rest.join(" ") });
    case "List":
      return call("notes_list", {});
    case "Delete":
      return call("notes_delete", { id: Number(rest.at(-1)) });
    case "Check":
      return call("run_status", { run: JSON.stringify(prompt).match(RUN_ID)?.at(-1) });
    default:
      throw new Error(`the script has no reply to ${JSON.stringify(said)}`);
  }
}

/** The frameworks wrap a result in different ways, so this gives all of its values, with their keys. */
function quote(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [String(value)];
  return Object.entries(value).flatMap(([key, member]) => [`${key}:`, ...quote(member)]);
}

export function scriptedModel(): MockLanguageModelV3 {
  return new MockLanguageModelV3({
    async doGenerate({ prompt }) {
      const content = respond(prompt);
      return {
        content: [content],
        finishReason: { unified: content.type === "tool-call" ? "tool-calls" : "stop", raw: undefined },
        usage: {
          inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
          outputTokens: { total: 0, text: 0, reasoning: 0 },
        },
        warnings: [],
      };
    },
  });
}
