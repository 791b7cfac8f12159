// Builds elements. A string only ever becomes text, with its hidden characters shown.

import { oneLine } from "./text.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/** @type {(element: Element, ...children: (Child | Child[])[]) => void} */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? oneLine(child) : child);
  }
}

/** @type {(label: string, act: () => void, attributes?: Record<string, string | boolean>) => HTMLButtonElement} */
export function button(label, act, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", () => isEnabled(element) && act());
  return element;
}

/**
 * Unlike `disabled`, this does not take the focus away.
 * @type {(element: Element, enabled: boolean) => void}
 */
export const setEnabled = (element, enabled) => element.setAttribute("aria-disabled", String(!enabled));

/** @param {Element} element */
export const isEnabled = (element) => element.getAttribute("aria-disabled") !== "true";

/**
 * A form that the browser never submits, nor offers to the next person. Ctrl+Enter sends it from any field.
 * @type {(send: () => void, ...children: (Child | Child[])[]) => HTMLFormElement}
 */
export function form(send, ...children) {
  const element = h("form", { novalidate: true, autocomplete: "off" }, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) send();
  });
  return element;
}

/**
 * Focuses the first control in the element, or else the element.
 * @param {HTMLElement} element
 */
export function focusWithin(element) {
  const control = element.querySelector("input, textarea, select, button");
  (control instanceof HTMLElement ? control : element).focus();
}

let lastId = 0;
export const newId = () => `element-${++lastId}`;
