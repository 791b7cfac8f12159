/** What a model is told of a call's end. */

import type { ContentBlock, Done } from "../client/wire.ts";
import type { Failure } from "./calls.ts";

export function failureText({ error }: Failure): string {
  return `${error.kind}: ${error.message}`;
}

type Json = null | string | number | boolean | Json[] | { [key: string]: Json };
type Text = { type: "text"; text: string };

export type ModelView<Image> =
  { type: "text"; value: string } | { type: "json"; value: Json } | { type: "content"; value: (Text | Image)[] };

export function modelView<Image>(done: Done, image: (data: string, mediaType: string) => Image): ModelView<Image> {
  const { output, model_output: view = output, content = [] } = done;
  if (content.length === 0) {
    return typeof view === "string" ? { type: "text", value: view } : { type: "json", value: view as Json };
  }
  const text = typeof view === "string" ? view : JSON.stringify(view);
  // Providers refuse an empty text.
  const first: Text[] = done.model_output === null || text === "" ? [] : [{ type: "text", text }];
  const blocks = content.map((block): Text | Image =>
    block.type === "image" ? image(block.data, block.mimeType) : { type: "text", text: textOf(block) },
  );
  return { type: "content", value: [...first, ...blocks] };
}

function textOf(block: ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource":
      return block.resource.text ?? `[${block.resource.uri} is binary, and is not shown]`;
    case "resource_link":
      return JSON.stringify(block);
    default:
      return `[${block.type} of type ${block.mimeType} is not shown]`;
  }
}
