// What the two examples have in common.

import type { LanguageModel } from "ai";

/** A model of the AI SDK, which both frameworks take. */
export type Model = Extract<LanguageModel, { specificationVersion: "v3" }>;

export interface Options {
  /** The server's address, such as `http://127.0.0.1:8787`. */
  url: string;
  /** A caller's token. It alone decides the tenant. */
  token: string;
  model: Model;
  /** Puts an approval to the user, never to the model. The token needs `--answers approval`. */
  confirm?: (request: string) => Promise<boolean>;
}

/** One conversation, for one tenant. */
export interface Assistant {
  say(text: string): Promise<string>;
  close(): Promise<void>;
}

export type Message = { role: "user"; content: string } | { role: "assistant"; content: string };

export const instructions =
  "You keep the user's notes. If a call waits for approval, say so and give its run's id. Do not repeat the call.";
