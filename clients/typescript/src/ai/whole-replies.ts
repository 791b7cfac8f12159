/**
 * If a reply is cut off, the SDK executes none of its calls and records no result, but it still asks for their approval.
 * That is when witfold's are made, so the SDK hears of those only once their reply has ended well.
 */

import type { LanguageModel } from "ai";
import * as ai from "ai";

type Model = ReturnType<typeof ai.wrapLanguageModel>;
type Reply = Awaited<ReturnType<Model["doGenerate"]>>;
type Chunk = Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;
type Part = Chunk | Reply["content"][number];

/** These show that a reply is alive, and have no place in its content, whose order must be kept. */
const MAY_OVERTAKE = /^(tool-input-.*|ping|raw|error)$/;

export function withWholeReplies(model: LanguageModel, tools: Set<string>): LanguageModel {
  const isOurs = (part: Part): boolean => part.type === "tool-call" && tools.has(part.toolName);
  const kept = <T extends Part>(parts: T[], end?: Reply["finishReason"]): T[] =>
    end?.unified === "stop" || end?.unified === "tool-calls" ? parts : parts.filter((part) => !isOurs(part));

  function holdBack(): TransformStream<Chunk, Chunk> {
    const held: Chunk[] = [];
    return new TransformStream({
      transform(chunk, output) {
        if (chunk.type === "finish") {
          for (const part of kept([...held.splice(0), chunk], chunk.finishReason)) output.enqueue(part);
        } else if (isOurs(chunk) || (held.length > 0 && !MAY_OVERTAKE.test(chunk.type))) {
          held.push(chunk);
        } else {
          output.enqueue(chunk);
        }
      },
      flush(output) {
        for (const part of kept(held)) output.enqueue(part);
      },
    });
  }

  return ai.wrapLanguageModel({
    model: typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? ai.gateway).languageModel(model) : model,
    middleware: {
      async wrapGenerate({ doGenerate }) {
        const reply = await doGenerate();
        return { ...reply, content: kept(reply.content, reply.finishReason) };
      },
      async wrapStream({ doStream }) {
        const reply = await doStream();
        return { ...reply, stream: reply.stream.pipeThrough(holdBack()) };
      },
    },
  });
}
