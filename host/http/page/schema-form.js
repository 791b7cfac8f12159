// A form made from a JSON Schema, which can also be edited as JSON.

/** @import { Reading } from "./fields.js" */
import { button, fill, h } from "./dom.js";
import { field, pathTo } from "./fields.js";
import { pretty } from "./json.js";
import { longText } from "./widgets.js";

/**
 * @param {unknown} schema
 * @param {string} name
 */
export function schemaForm(schema, name) {
  /** @type {(shownAs: unknown, initial?: unknown) => ReturnType<typeof field>} */
  const make = (shownAs, initial) =>
    field({ name, schema: shownAs, required: true, initial, depth: 0 }, { root: schema, fields: 0 });
  let root = make(schema);
  /** @type {Reading["places"]} */
  let places = new Map();
  const shown = h("div");
  const toggle = button("", switchEditor, { class: "link", hidden: root.kind === "json" });
  const source = h("details", {}, h("summary", {}, "Schema"), longText(pretty(schema), "json"));

  function show() {
    fill(shown, root.element);
    toggle.textContent = root.kind === "json" ? "Edit as a form" : "Edit as JSON";
    source.hidden = root.kind !== "json" && !root.element.querySelector("textarea.json");
  }

  /** @param {{mayBeBlank: boolean}} options */
  function gather({ mayBeBlank }) {
    /** @type {Reading} */
    const reading = { places: new Map(), faults: [] };
    const value = root.read("", reading);
    const faults = reading.faults.filter((fault) => !(mayBeBlank && fault.isBlank));
    places = reading.places;
    for (const { place, message } of faults) place.showFault(message);
    faults[0]?.place.focus();
    return faults.length === 0 ? { value } : undefined;
  }

  function switchEditor() {
    const gathered = gather({ mayBeBlank: true });
    if (!gathered) return;
    const wantsForm = root.kind === "json";
    root = make(wantsForm ? schema : {}, gathered.value);
    show();
    if (wantsForm && root.kind === "json") {
      gather({ mayBeBlank: true });
      places.get("")?.showFault("The form has no place for this value.");
    }
  }

  /**
   * Puts each part of the server's refusal beside the field that it names.
   * @param {string} message
   */
  function showFaults(message) {
    const listed = /^the (?:input|answer) does not match its schema: (.*)/s.exec(message)?.[1];
    for (const fault of listed?.split("; ") ?? []) {
      const named = /`([^`]+)`/.exec(fault)?.[1];
      const missing = /"([^"]+)" is a required property/.exec(fault)?.[1];
      const path = named ? `/${named}` : "";
      const place = (missing && places.get(pathTo(path, missing))) || places.get(path);
      place?.showFault(fault);
    }
  }

  show();
  return {
    element: h("div", { class: "schema-form" }, shown, source, toggle),
    /** The value, or undefined once it has shown what is wrong. */
    read: () => gather({ mayBeBlank: false })?.value,
    showFaults,
  };
}
