// Stands in for a language model. The user's message lists the calls of each step, and the reply quotes their results.

import { MockLanguageModelV4, simulateReadableStream } from "ai/test";

type Prompt = Parameters<MockLanguageModelV4["doGenerate"]>[0]["prompt"];
export type Call = [tool: string, input?: object, id?: string];

export function script(...steps: Call[][]): string {
  return JSON.stringify(steps);
}

function respond(prompt: Prompt) {
  const asked = prompt.findLastIndex(({ role }) => role === "user");
  const [said] = prompt[asked]?.content ?? [];
  const steps: Call[][] = JSON.parse(typeof said === "object" && said.type === "text" ? said.text : "");
  const parts = prompt.slice(asked + 1).flatMap((message) => (message.role === "tool" ? message.content : []));
  const results = parts.filter((part) => part.type === "tool-result").map(({ output }) => output);

  const next = steps.find((_, index) => steps.slice(0, index + 1).flat().length > results.length);
  // As some providers do, it numbers the calls of every turn from 0.
  const calls = (next ?? []).map(
    ([toolName, input = {}, id], index) =>
      ({
        type: "tool-call",
        toolCallId: id ?? `call_${results.length + index}`,
        toolName,
        input: JSON.stringify(input),
      }) as const,
  );
  const end = {
    finishReason: { unified: next ? "tool-calls" : "stop", raw: undefined },
    usage: {
      inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 1, text: 1, reasoning: 0 },
    },
  } as const;
  return { calls, text: next ? undefined : JSON.stringify(results), end };
}

export function scriptedModel(onPrompt: (prompt: Prompt) => void = () => {}): MockLanguageModelV4 {
  return new MockLanguageModelV4({
    async doGenerate({ prompt }) {
      onPrompt(prompt);
      const { calls, text, end } = respond(prompt);
      return { content: text ? [{ type: "text", text }] : calls, ...end, warnings: [] };
    },
    async doStream({ prompt }) {
      onPrompt(prompt);
      const { calls, text, end } = respond(prompt);
      const words = [
        { type: "text-start", id: "reply" },
        { type: "text-delta", id: "reply", delta: text ?? "" },
        { type: "text-end", id: "reply" },
      ] as const;
      return {
        stream: simulateReadableStream({ chunks: [...(text ? words : calls), { type: "finish", ...end } as const] }),
      };
    },
  });
}
