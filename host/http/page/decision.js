// What a run's timeline tells of one wait: what was asked, and what was decided.

/** @import { Child } from "./dom.js" */
/** @import { Moment } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { h } from "./dom.js";
import { editsBetween, editsView } from "./input-edits.js";
import { errorLabel, rememberedFor } from "./labels.js";
import { capitalized, counted } from "./text.js";
import { longText, section, showMore, valueView } from "./widgets.js";

const PATHS_AT_ONCE = 10;

/** @typedef {Extract<Moment, {event: "waiting"}>} Asked */
/** @typedef {Extract<Moment, {event: "answered"}>} Answered */
/** @typedef {Extract<Moment, {event: "failed" | "not_applied"}>} Failed */

/**
 * The wait that begins at `index`, with the input that the timeline does not repeat, and how it went on.
 * @type {(timeline: Moment[], index: number) => {asked?: Asked, answer?: Answered, failure?: Failed}}
 */
export function historyAt(timeline, index) {
  const [asked, next, later] = index < 0 ? [] : timeline.slice(index, index + 3);
  if (asked?.event !== "waiting") return {};
  const waits = timeline.slice(0, index + 1).filter((moment) => moment.event === "waiting");
  const input = waits.findLast((wait) => wait.input !== undefined)?.input ?? null;
  const answer = next?.event === "answered" ? next : undefined;
  const last = answer ? later : next;
  const failure = last?.event === "failed" || last?.event === "not_applied" ? last : undefined;
  return { asked: { ...asked, input }, answer, failure };
}

/**
 * `how` is for a badge, and `words` say it in full.
 * @type {(history: ReturnType<typeof historyAt>) => {how: string, tone: Tone, words: Child[]}}
 */
export function verdictOf({ answer, failure }) {
  if (!answer) {
    const how = failure ? errorLabel(failure.error) : "Closed";
    return { how, tone: "plain", words: [how, ...byWhom(failure?.event === "failed" ? failure.by : null), "."] };
  }
  const how = answer.answer === "resumed" ? "Answered" : capitalized(answer.answer);
  const said = [how, ...byWhom(answer.by)];
  if (answer.answer === "declined") return { how, tone: "plain", words: [...said, "."] };
  if (!failure) return { how, tone: "good", words: [...said, "."] };
  const cause = errorLabel(failure.error);
  const sequel = failure.event === "not_applied" ? "applying the changes failed" : "the run then failed";
  return { how: cause, tone: "bad", words: [...said, `, but ${sequel}: ${cause.toLowerCase()}.`] };
}

/** @type {(name: string | null | undefined) => Child[]} */
export const byWhom = (name) => (name ? [" by ", h("bdi", {}, name)] : []);

/** @type {(history: ReturnType<typeof historyAt>) => Child[]} */
export function answerView({ asked, answer }) {
  if (!answer) return [];
  const { value, reason, input, left_out, remember } = answer;
  const edits = input === undefined ? [] : editsBetween(asked?.input, input);
  return [
    value !== undefined && section("The answer", valueView(value)),
    reason !== undefined && section("The reason", longText(reason, "value")),
    edits.length > 0 && section("The input was edited", editsView(edits)),
    left_out && left_out.length > 0 && section(`${counted(left_out.length, "path")} left out`, pathList(left_out)),
    remember &&
      section("Remembered", h("p", {}, h("code", {}, asked?.tool), ` was approved ${rememberedFor(remember)}.`)),
  ];
}

/** @param {string[]} paths */
function pathList(paths) {
  const list = h("ul", { class: "left-out" });
  const more = showMore(list, { total: paths.length, atOnce: PATHS_AT_ONCE, noun: "path" }, (from, to) =>
    paths.slice(from, to).map((path) => h("li", {}, h("code", {}, path))),
  );
  return [list, more];
}
