// The controls for single values. `read` gives undefined for a blank one, and throws a SyntaxError for a wrong one.

/** @import { Choice } from "./schema.js" */
import { h, newId } from "./dom.js";
import { isSame, parse, pretty } from "./json.js";
import { escapeHidden } from "./text.js";

const MOST_RADIO_BUTTONS = 4;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/** @typedef {{element: HTMLElement, read: () => unknown}} Control */

/** @type {(initial: unknown) => Control} */
export function textControl(initial) {
  const element = h("textarea", { rows: "1" });
  element.value = typeof initial === "string" ? initial : "";
  return { element, read: () => element.value || undefined };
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

/** @type {(choices: Choice[], initial: unknown, mayBeBlank: boolean) => Control} */
export function choiceControl(choices, initial, mayBeBlank) {
  const blank = { value: undefined, label: mayBeBlank ? "Not set" : "Choose…" };
  /** @param {Choice} choice */
  const isChosen = (choice) => isSame(choice.value, initial ?? undefined);
  if (choices.length > MOST_RADIO_BUTTONS) {
    const all = [blank, ...choices];
    const options = all.map((choice) => h("option", { selected: isChosen(choice) }, choice.label));
    const element = h("select", {}, options);
    return { element, read: () => all[element.selectedIndex]?.value };
  }
  const [all, name] = [mayBeBlank ? [...choices, blank] : choices, newId()];
  const radios = all.map((choice) => h("input", { type: "radio", name, checked: isChosen(choice) }));
  const labels = all.map((choice, index) => h("label", {}, radios[index], choice.label));
  return {
    element: h("div", { class: "choices", role: "radiogroup" }, labels),
    read: () => all[radios.findIndex((radio) => radio.checked)]?.value,
  };
}
