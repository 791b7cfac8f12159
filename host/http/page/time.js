// Times, in the reader's zone.

import { h } from "./dom.js";

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const REFRESH_MS = 30_000;
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

/** @param {string} time */
function fromNow(time) {
  const distance = Date.parse(time) - Date.now();
  const [unit, length] = UNITS.find(([, length]) => Math.abs(distance) >= length) ?? [];
  return unit && length ? RELATIVE.format(Math.round(distance / length), unit) : "now";
}

/** @param {string} time */
export const exactTime = (time) => h("time", { datetime: time }, EXACT.format(new Date(time)));

/** @param {string} time */
export const relativeTime = (time) =>
  h("time", { class: "relative", datetime: time, title: EXACT.format(new Date(time)) }, fromNow(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time.relative")) {
    time.textContent = fromNow(time.getAttribute("datetime") ?? "");
  }
}, REFRESH_MS);
