// The controls for single values. `read` gives undefined for a blank one, and throws a SyntaxError for a wrong one.

/** @import { Choice } from "./schema.js" */
import { h, newId } from "./dom.js";
import { isSame, parse, pretty } from "./json.js";
import { escapeHidden } from "./text.js";

const MOST_RADIO_BUTTONS = 4;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
const TIME_WITH_ZONE = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;

/** @typedef {{element: HTMLElement, read: () => unknown}} Control */

/** @type {(initial: unknown) => Control} */
export function textControl(initial) {
  const element = h("textarea", { rows: "1" });
  element.value = typeof initial === "string" ? initial : "";
  // It looks like a field of one line, and acts as one until it has more.
  element.addEventListener("keydown", (event) => {
    const isPlain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing);
    if (event.key !== "Enter" || !isPlain || element.value.includes("\n")) return;
    event.preventDefault();
    if (!event.repeat) element.form?.requestSubmit();
  });
  return { element, read: () => element.value || undefined };
}

/**
 * A day, or a time in the reader's zone. Gives nothing for another format, or for a value that it cannot show.
 * @type {(format: unknown, initial: unknown) => Control | undefined}
 */
export function dateControl(format, initial) {
  if (format !== "date" && format !== "date-time") return undefined;
  const hasTime = format === "date-time";
  const element = hasTime
    ? h("input", { type: "datetime-local", max: "9999-12-31T23:59" })
    : h("input", { type: "date", max: "9999-12-31" });
  const given = typeof initial === "string" ? initial : "";
  element.value = hasTime ? localTime(given) : given;
  const shown = element.value;
  if (given && !shown) return undefined;

  function read() {
    if (element.validity.badInput) throw new SyntaxError(`Enter a whole date${hasTime ? " and time" : ""}.`);
    if (!element.value) return undefined;
    // The control knows neither the given zone nor seconds.
    if (element.value === shown) return given;
    return hasTime ? new Date(element.value).toISOString().replace(".000Z", "Z") : element.value;
  }
  return { element, read };
}

/** @param {string} text */
function localTime(text) {
  const time = new Date(TIME_WITH_ZONE.test(text) ? text : Number.NaN);
  if (Number.isNaN(time.getTime())) return "";
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

/**
 * Not of type `number`, which would round what is typed.
 * @type {(initial: unknown) => Control}
 */
export function numberControl(initial) {
  const element = h("input", { class: "numeric", autocomplete: "off", value: initial === null ? "" : pretty(initial) });
  function read() {
    const text = element.value.trim();
    if (text && !NUMBER.test(text)) throw new SyntaxError("Enter a number, such as 12 or 0.5.");
    return text ? parse(text) : undefined;
  }
  return { element, read };
}

/** @type {(initial: unknown) => Control} */
export function jsonControl(initial) {
  const element = h("textarea", { class: "json", rows: "2", spellcheck: "false", autocapitalize: "off" });
  element.value = escapeHidden(pretty(initial));
  function read() {
    try {
      return element.value.trim() ? parse(element.value) : undefined;
    } catch (error) {
      throw new SyntaxError(`This is not JSON: ${error instanceof Error ? error.message : error}`);
    }
  }
  return { element, read };
}

/** @type {(choice: Choice, initial: unknown) => boolean} */
const isChosen = (choice, initial) => isSame(choice.value, initial ?? undefined);

/** @type {(choices: Choice[], initial: unknown, mayBeBlank: boolean) => Control} */
export function choiceControl(choices, initial, mayBeBlank) {
  const blank = { value: undefined, label: mayBeBlank ? "Not set" : "Choose…" };
  if (choices.length <= MOST_RADIO_BUTTONS) return radioControl(mayBeBlank ? [...choices, blank] : choices, initial);
  const all = [blank, ...choices];
  const options = all.map((choice) => h("option", { selected: isChosen(choice, initial) }, choice.label));
  const element = h("select", {}, options);
  return { element, read: () => all[element.selectedIndex]?.value };
}

/** @type {(all: Choice[], initial: unknown) => Control} */
export function radioControl(all, initial) {
  const name = newId();
  const radios = all.map((choice) => h("input", { type: "radio", name, checked: isChosen(choice, initial) }));
  const labels = all.map((choice, index) => h("label", {}, radios[index], choice.label));
  return {
    element: h("div", { class: "choices", role: "radiogroup" }, labels),
    read: () => all[radios.findIndex((radio) => radio.checked)]?.value,
  };
}
