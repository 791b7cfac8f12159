// The host's words for kinds of wait and states of runs.

/** @import { BriefRun, WaitKind } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { capitalized, counted } from "./text.js";
import { badge } from "./widgets.js";

/** @type {Record<WaitKind, {tone: Tone, need: string, pastNeed: string}>} */
const WAITS = {
  approval: { tone: "warn", need: "needs approval before it runs", pastNeed: "needed approval" },
  input: { tone: "info", need: "is suspended and needs an answer", pastNeed: "needed an answer" },
  question: { tone: "info", need: "has a question", pastNeed: "had a question" },
  changes: { tone: "violet", need: "has file changes to review", pastNeed: "had file changes to review" },
};

/** @type {Record<BriefRun["status"], Tone>} */
const STATES = { waiting: "warn", answered: "info", running: "info", done: "good", failed: "bad" };

/** @type {Record<string, string>} */
const UNITS = { s: "second", m: "minute", h: "hour", d: "day" };

/** @param {WaitKind} kind */
export const waitBadge = (kind) => badge(capitalized(kind), WAITS[kind].tone);

/** @param {WaitKind} kind */
export const needOf = (kind) => WAITS[kind].need;

/** @param {WaitKind} kind */
export const pastNeedOf = (kind) => WAITS[kind].pastNeed;

/** @param {string} period `run`, or a duration such as `8h`. */
export function rememberedFor(period) {
  if (period === "run") return "for the rest of this run";
  const spelled = period.replace(/(\d+)(s|m|h|d|days?)\b/g, (_, count, unit) =>
    counted(Number(count), UNITS[unit[0]] ?? unit),
  );
  return `for ${spelled}`;
}

/** @param {WaitKind} kind */
export const takesValue = (kind) => kind === "input" || kind === "question";

/** @param {string} kind */
export const errorLabel = (kind) => capitalized(kind.replaceAll("_", " "));

/** @param {Pick<BriefRun, "status" | "error">} run */
export const stateBadge = ({ status, error }) => badge(errorLabel(error?.kind ?? status), STATES[status]);
