// Draws the lines of a diff. What changed within a line is marked, and the rest of a long one is folded.

/** @import { Line } from "./diff.js" */
/** @import { Stretch } from "./line-changes.js" */
import { usualEnding } from "./diff.js";
import { button, h } from "./dom.js";
import { changedStretches } from "./line-changes.js";
import { counted, partOf, printable } from "./text.js";
import { longText, showMore } from "./widgets.js";

const LINES_AT_ONCE = 200;
/** How many unchanged characters stay in sight on each side of a fold. */
const CONTEXT = 40;
const LONGEST_UNFOLDED = 200;
const SIGNS = { added: "+", removed: "−", kept: "" };

/** @param {Line[]} lines */
export function linesView(lines) {
  const [shown, usual, stretchesOf] = [h("div"), usualEnding(lines), comparer(lines)];
  const more = showMore(shown, { total: lines.length, atOnce: LINES_AT_ONCE, noun: "line" }, (from, to) =>
    lines.slice(from, to).map((line) => lineView(line, stretchesOf(line), usual)),
  );
  return h("div", { class: "diff-lines" }, shown, more);
}

/**
 * Compares a run of removed and added lines only once one of them is drawn.
 * @type {(lines: Line[]) => (line: Line) => Stretch[] | undefined}
 */
function comparer(lines) {
  /** @type {Map<Line, Line[]>} */
  const runs = new Map();
  /** @type {Line[]} */
  let run = [];
  for (const line of lines) {
    if (line.kind === "added" || line.kind === "removed") run.push(line);
    else run = [];
    runs.set(line, run);
  }
  /** @type {Map<Line, Stretch[] | undefined>} */
  const found = new Map();

  /** @param {Line[]} changed */
  function compare(changed) {
    const sides = ["removed", "added"].map((kind) => changed.filter((line) => line.kind === kind));
    const [removed = [], added = []] = sides.map((side) => side.map((line) => line.text));
    const stretches = removed.length > 0 && added.length > 0 ? changedStretches(removed, added) : [];
    for (const [side, sideLines] of sides.entries()) {
      for (const [index, line] of sideLines.entries()) found.set(line, stretches[side]?.[index]);
    }
  }

  return (line) => {
    if (line.kind === "kept" || line.kind === "note") return [];
    if (!found.has(line)) compare(runs.get(line) ?? []);
    return found.get(line);
  };
}

/** @type {(line: Line, stretches: Stretch[] | undefined, usual: Line["ending"]) => HTMLElement} */
function lineView({ kind, text, before, after, ending = "LF" }, stretches, usual) {
  if (kind === "note") return h("div", { class: "diff-note" }, text);
  const content = stretches ? markedText(text, stretches) : longText(text);
  if (ending !== usual) content.append(h("span", { class: "line-ending" }, ending === "none" ? "no newline" : ending));
  return h(
    "div",
    { class: `diff-line ${kind}` },
    h("span", { class: "number" }, before?.toString()),
    h("span", { class: "number" }, after?.toString()),
    h("span", { class: "sign" }, SIGNS[kind]),
    content,
  );
}

/** @type {(text: string, stretches: Stretch[]) => HTMLElement} */
function markedText(text, stretches) {
  const [first] = stretches;
  // The line's own colour says that all of it is new.
  if (first?.start === 0 && first.end === text.length && text.trim()) return longText(text);
  const parts = stretches.flatMap(({ start, end }, index) => [
    ...unchanged(text.slice(stretches[index - 1]?.end ?? 0, start)),
    mark(text.slice(start, end)),
  ]);
  return h("div", { class: "text" }, parts, unchanged(text.slice(stretches.at(-1)?.end ?? 0)));
}

/** @type {(text: string) => Node[]} */
function unchanged(text) {
  if (text.length <= LONGEST_UNFOLDED) return [printable(text)];
  const middle = partOf(text, CONTEXT, text.length - CONTEXT);
  const unfold = () => fold.replaceWith(printable(middle));
  const fold = button(counted(middle.length, "unchanged character"), unfold, { class: "fold" });
  return [printable(partOf(text, 0, CONTEXT)), fold, printable(partOf(text, text.length - CONTEXT, text.length))];
}

/**
 * White space is drawn too, apart from a single space between words.
 * @param {string} text
 */
function mark(text) {
  const parts = text.split(/(\t|\n| {2,}|^ | $|[^\S \t\n]+)/);
  /** @type {Record<string, string>} */
  const styles = { "\t": "tab", "\n": "break" };
  return h(
    "mark",
    {},
    parts.map((part, index) =>
      index % 2 === 0 ? printable(part) : h("span", { class: styles[part] ?? "spaces" }, printable(part)),
    ),
  );
}
