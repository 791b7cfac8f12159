/** Checks a notification, as Standard Webhooks describes. */

import { createHmac, timingSafeEqual } from "node:crypto";
import { WitfoldError } from "./errors.ts";
import { decode } from "./json.ts";
import type { ErrorKind, WaitKind } from "./wire.ts";

/** As the standard's own libraries have it. */
const TOLERANCE_SECONDS = 300;

interface AboutRun {
  run: string;
  tenant: string;
  tool: string;
  caller: string | null;
  url: string;
}

interface AboutWait extends AboutRun {
  kind: WaitKind;
  number: number;
}

interface Opened extends AboutWait {
  expires_at: string;
  request?: { message: string; input_summary: string; input: unknown };
}

interface Closed extends AboutWait {
  outcome: "approved" | "declined" | "resumed" | "cancelled" | "expired";
  by?: string;
}

interface Ended extends AboutRun {
  outcome: "done" | "failed";
  error?: ErrorKind;
  by?: string;
}

/** `id` is the same each time that a notice is delivered. */
export type Notice = { id: string; timestamp: string } & (
  | { type: "wait.opened"; data: Opened }
  | { type: "wait.closed"; data: Closed }
  | { type: "run.ended"; data: Ended }
);

/** Throws a `WitfoldError` of kind `denied` unless the host has signed exactly this body, and lately. */
export function verifyNotice(
  secret: string,
  body: string | Uint8Array,
  headers: Headers | Record<string, string | string[] | undefined>,
  { toleranceSeconds = TOLERANCE_SECONDS }: { toleranceSeconds?: number } = {},
): Notice {
  // Decoding skips what is not base64, so a wrong secret could otherwise become an empty key.
  const [, key] = /^whsec_([A-Za-z0-9+/]{32,}={0,2})$/.exec(secret) ?? [];
  if (!key) throw new TypeError("the secret must be `whsec_` and at least 24 bytes in base64");

  const all = headers instanceof Headers ? [...headers] : Object.entries(headers);
  const header = (wanted: string): string => {
    const value = all.find(([name]) => name.toLowerCase() === wanted)?.[1];
    if (!value) throw new WitfoldError("denied", `the notice has no header ${wanted}`);
    return [value].flat().join(" ");
  };
  const [id, sentAt] = [header("webhook-id"), header("webhook-timestamp")];

  const mac = createHmac("sha256", Buffer.from(key, "base64")).update(`${id}.${sentAt}.`).update(body);
  const expected = Buffer.from(`v1,${mac.digest("base64")}`);
  const signatures = header("webhook-signature").split(" ");
  const isRight = (given: Buffer): boolean => given.length === expected.length && timingSafeEqual(given, expected);
  if (!signatures.some((signature) => isRight(Buffer.from(signature)))) {
    throw new WitfoldError("denied", "the notice's signature is wrong; check the secret, and pass the body as it came");
  }
  if (!(Math.abs(Date.now() / 1000 - Number(sentAt)) <= toleranceSeconds)) {
    throw new WitfoldError("denied", `the notice was signed over ${toleranceSeconds} s from now; check the clocks`);
  }
  return { ...(decode(Buffer.from(body).toString()) as Notice), id };
}
