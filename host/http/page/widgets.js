// Small parts that several views share.

/** @import { Child } from "./dom.js" */
import { button, h } from "./dom.js";
import { isObject, pretty } from "./json.js";
import { counted, partOf, printable } from "./text.js";

const CHARACTERS_AT_ONCE = 20_000;
const MOST_TABLE_ROWS = 50;

/** @typedef {"good" | "bad" | "warn" | "info" | "violet" | "plain"} Tone */

/** @type {(label: string, tone?: Tone) => HTMLElement} */
export const badge = (label, tone = "plain") => h("span", { class: `badge ${tone}` }, label);

/** @type {(tone: Tone, ...children: (Child | Child[])[]) => HTMLElement} */
export const notice = (tone, ...children) => h("div", { class: `notice ${tone}` }, ...children);

/** @param {unknown} error */
export const errorNotice = (error) => notice("bad", longText(error instanceof Error ? error.message : String(error)));

/** @type {(title: string, ...children: (Child | Child[])[]) => HTMLElement} */
export const section = (title, ...children) => h("section", {}, h("h3", {}, title), ...children);

/** @type {(title: string, hint: string) => HTMLElement} */
export const placeholder = (title, hint) =>
  h("div", { class: "placeholder" }, h("strong", {}, title), h("p", {}, hint));

/** @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/**
 * Frames a tool's words, so that they cannot pass for the host's.
 * @param {(Child | Child[])[]} words
 */
export const toolSays = (...words) =>
  h(
    "figure",
    { class: "tool-says" },
    h("figcaption", {}, h("strong", {}, "The tool says"), " (witfold has not checked this)"),
    h("blockquote", {}, ...words),
  );

/**
 * Draws `total` things into `into` a part at a time, and returns the button that draws more.
 * @param {HTMLElement} into
 * @param {{total: number, atOnce: number, noun: string}} amount
 * @param {(from: number, to: number) => Node[]} draw
 */
export function showMore(into, { total, atOnce, noun }, draw) {
  let shown = 0;
  const more = button("", showPart, { class: "more" });
  function showPart() {
    const from = shown;
    // Each part is as large as all before it, so that the end is never many clicks away.
    shown = Math.min(total, Math.max(atOnce, 2 * shown));
    for (const node of draw(from, shown)) into.append(node);
    more.textContent = `Show more (${counted(total - shown, noun)} left)`;
    if (shown === total) more.remove();
  }
  showPart();
  return shown < total && more;
}

/** @type {(text: string, style?: string) => HTMLElement} */
export function longText(text, style = "") {
  const shown = h("span");
  const more = showMore(shown, { total: text.length, atOnce: CHARACTERS_AT_ONCE, noun: "character" }, (from, to) => [
    printable(partOf(text, from, to)),
  ]);
  return h("div", { class: `text ${style}` }, shown, more);
}

/**
 * An object as a table of its keys, and anything else as it is.
 * @param {unknown} value
 */
export function valueView(value) {
  /** @param {unknown} item */
  const show = (item) => (typeof item === "string" && item.trim() ? longText(item) : longText(pretty(item), "json"));
  const entries = isObject(value) ? Object.entries(value) : [];
  if (entries.length === 0 || entries.length > MOST_TABLE_ROWS) return h("div", { class: "value" }, show(value));
  return h(
    "dl",
    { class: "value" },
    entries.flatMap(([key, item]) => [h("dt", {}, key), h("dd", {}, show(item))]),
  );
}
