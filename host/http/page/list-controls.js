// The filters of a list. Each changes the address, and shows what the address says.

/** @import { Filters } from "./route.js" */
import { request } from "./api.js";
import { button, fill, h, newId } from "./dom.js";
import { oneAtATime } from "./live.js";
import { changeFilters } from "./route.js";

const TYPING_PAUSE_MS = 250;

/** @typedef {{element: HTMLElement, show: (filters: Filters) => void}} Filter */

/** @type {(name: string, control: HTMLInputElement | HTMLSelectElement) => Filter["show"]} */
function shows(name, control) {
  let shown = "";
  return ({ [name]: value = "" }) => {
    // What is being typed stays, unless the address has gone somewhere else.
    if (value !== shown && value !== control.dataset.sent) control.value = value;
    if (value !== shown) delete control.dataset.sent;
    shown = value;
  };
}

/** @type {(name: string, box: HTMLInputElement) => void} */
function send(name, box) {
  box.dataset.sent = box.value.trim();
  changeFilters({ [name]: box.dataset.sent }, "replace");
}

/** @type {(name: string, box: HTMLInputElement, signal: AbortSignal) => void} */
function sendAsTyped(name, box, signal) {
  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || send(name, box), TYPING_PAUSE_MS);
  });
}

/** @param {Record<string, string>} attributes */
const textBox = (attributes) =>
  h("input", { autocapitalize: "off", autocomplete: "off", spellcheck: "false", ...attributes });

/**
 * For a list that is no part of the address.
 * @type {(label: string, onChange: (words: string) => void) => HTMLInputElement}
 */
export function searchBox(label, onChange) {
  const box = textBox({ type: "search", placeholder: label, "aria-label": label });
  box.addEventListener("input", () => onChange(box.value.toLowerCase()));
  return box;
}

/** @type {(label: string, signal: AbortSignal) => Filter} */
export function searchFilter(label, signal) {
  const box = textBox({ type: "search", placeholder: label, "aria-label": label, "data-focus-key": "/" });
  sendAsTyped("search", box, signal);
  return { element: box, show: shows("search", box) };
}

/** @type {(placeholder: string, signal: AbortSignal) => Filter & {box: HTMLInputElement}} */
function tenantBox(placeholder, signal) {
  const [known, nextLook] = [h("datalist", { id: newId() }), oneAtATime(signal)];
  const box = textBox({ placeholder, title: "Tenant", "aria-label": "Tenant", list: known.id, enterkeyhint: "go" });
  async function suggest() {
    const query = { search: box.value.trim() };
    // The box works without suggestions.
    const reply = await request("GET", ["tenants"], { query, signal: nextLook() }).catch(() => undefined);
    if (reply)
      fill(
        known,
        reply.tenants.map((/** @type {string} */ value) => h("option", { value })),
      );
  }
  box.addEventListener("focus", suggest);
  box.addEventListener("input", suggest);
  return { element: h("span", { class: "tenant-box" }, box, known), box, show: shows("tenant", box) };
}

/** @type {(signal: AbortSignal) => Filter} */
export function tenantFilter(signal) {
  const filter = tenantBox("All tenants", signal);
  sendAsTyped("tenant", filter.box, signal);
  return filter;
}

/**
 * Not sent as it is typed: listing a tenant's tools starts its upstream servers.
 * @type {(signal: AbortSignal) => Filter & {box: HTMLInputElement}}
 */
export function tenantChoice(signal) {
  const choice = tenantBox("default", signal);
  choice.box.addEventListener("change", () => signal.aborted || send("tenant", choice.box));
  return choice;
}

/** @type {(name: string, label: string, choices: [value: string, label: string][]) => Filter} */
export function choiceFilter(name, label, choices) {
  const options = choices.map(([value, label]) => h("option", { value }, label));
  const select = h("select", { "aria-label": label }, options);
  select.addEventListener("change", () => changeFilters({ [name]: select.value }));
  return { element: select, show: shows(name, select) };
}

/** @param {() => void} refresh */
export const refreshButton = (refresh) => button("Refresh", refresh, { "data-key": "r" });
