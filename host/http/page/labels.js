// The host's words for kinds of wait and states of runs.

/** @import { BriefRun, WaitKind } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { capitalized } from "./text.js";
import { badge } from "./widgets.js";

/** @type {Record<WaitKind, {tone: Tone, need: string}>} */
const WAITS = {
  approval: { tone: "warn", need: "needs approval before it runs" },
  input: { tone: "info", need: "is suspended and needs an answer" },
  question: { tone: "info", need: "has a question" },
  changes: { tone: "violet", need: "has file changes to review" },
};

/** @type {Record<BriefRun["status"], Tone>} */
const STATES = { waiting: "warn", answered: "info", running: "info", done: "good", failed: "bad" };

/** @param {WaitKind} kind */
export const waitBadge = (kind) => badge(capitalized(kind), WAITS[kind].tone);

/** @param {WaitKind} kind */
export const needOf = (kind) => WAITS[kind].need;

/** @param {WaitKind} kind */
export const takesValue = (kind) => kind === "input" || kind === "question";

/** @param {string} kind */
export const errorLabel = (kind) => capitalized(kind.replaceAll("_", " "));

/** @param {Pick<BriefRun, "status" | "error">} run */
export const stateBadge = ({ status, error }) => badge(errorLabel(error?.kind ?? status), STATES[status]);
