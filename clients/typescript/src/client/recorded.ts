/** Tells from a run's timeline whether an answer whose reply was lost is the one that counted. */

import type { Answered, Run } from "./wire.ts";

export type SentAnswer = Omit<Answered, "event" | "by">;

export function answerTo(wait: string, { timeline }: Run): Answered | undefined {
  const asked = timeline.findIndex((moment) => moment.event === "waiting" && moment.wait === wait);
  const next = timeline[asked + 1];
  return next?.event === "answered" ? next : undefined;
}

/** The host fills in defaults, so the record of a value or an input may have more than was sent. */
export function isRecordOf(recorded: Answered, sent: SentAnswer): boolean {
  const hasSameTerms = (["input", "left_out", "remember"] as const).every(
    (term) => isEmpty(sent[term]) === isEmpty(recorded[term]),
  );
  // The host words a duration in its own way, and adds the paths that depend on those left out.
  const { remember: _, left_out = [], ...rest } = sent;
  return hasSameTerms && contains(recorded, rest) && left_out.every((path) => isCovered(path, recorded.left_out));
}

function isEmpty(term: unknown): boolean {
  return term === undefined || (Array.isArray(term) && term.length === 0);
}

function isCovered(path: string, paths: string[] = []): boolean {
  const bare = (text: string): string => text.replace(/^\/+|\/+$/g, "");
  return paths.some((other) => `${bare(other)}/`.startsWith(`${bare(path)}/`));
}

function contains(whole: unknown, part: unknown): boolean {
  if (typeof part !== "object" || part === null) return part === undefined || part === whole;
  if (typeof whole !== "object" || whole === null) return false;
  if (Array.isArray(part) && part.length !== (whole as unknown[]).length) return false;
  return Object.entries(part).every(([key, member]) => contains(whole[key as never], member));
}
