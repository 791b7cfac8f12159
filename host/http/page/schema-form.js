// A form made from a JSON Schema, which can also be edited as JSON.

/** @import { Place, Reading } from "./fields.js" */
import { button, fill, h } from "./dom.js";
import { field, pathTo } from "./fields.js";
import { pretty } from "./json.js";
import { longText } from "./widgets.js";

const FAULTS = /^the [\w ]*(?:input|answer) (?:does not match its schema|is not complete): (.*)/s;
/** A fault can quote a pattern that has a semicolon, so this also looks at how the next one begins. */
const BETWEEN_FAULTS = /; (?=[`"A-Z]|it |and (?:perhaps )?more$)/;

/**
 * @param {unknown} schema
 * @param {string} name
 * @param {unknown} [given] A value to edit. What the person leaves alone comes back exactly as it was.
 */
export function schemaForm(schema, name, given) {
  /** @type {(shownAs: unknown, initial?: unknown) => ReturnType<typeof field>} */
  const make = (shownAs, initial) =>
    field(
      { name, schema: shownAs, required: true, initial, isExact: initial !== undefined, depth: 0 },
      { root: schema, fields: 0 },
    );
  let root = make(schema, given);
  const shown = h("div");
  const toggle = button("", switchEditor, { class: "link", hidden: root.kind === "json" });
  const source = h("details", {}, h("summary", {}, "Schema"), longText(pretty(schema), "json"));

  function show() {
    fill(shown, root.element);
    toggle.textContent = root.kind === "json" ? "Edit as a form" : "Edit as JSON";
    source.hidden = root.kind !== "json" && !root.element.querySelector("textarea.json");
  }

  function look() {
    /** @type {Reading} */
    const reading = { places: new Map(), faults: [] };
    return { value: root.read("", reading), ...reading };
  }

  /**
   * Shows these faults in place of all earlier ones, and goes to the one that stands first.
   * @param {{place: Place | undefined, message: string}[]} faults
   */
  function showOnly(faults) {
    const places = [...look().places.values()];
    for (const place of places) place.clearFaults();
    for (const { place, message } of faults) place?.addFault(message);
    places.find((place) => faults.some((fault) => fault.place === place))?.goTo();
  }

  /** @param {{mayBeBlank: boolean}} options */
  function gather({ mayBeBlank }) {
    const { value, faults } = look();
    const counting = faults.filter((fault) => !(mayBeBlank && fault.isBlank));
    showOnly(counting);
    return counting.length === 0 ? { value } : undefined;
  }

  function switchEditor() {
    const gathered = gather({ mayBeBlank: true });
    if (!gathered) return;
    const wantsForm = root.kind === "json";
    root = make(wantsForm ? schema : {}, gathered.value);
    show();
    if (wantsForm && root.kind === "json") {
      showOnly([{ place: look().places.get(""), message: "The form has no place for this value." }]);
    }
  }

  /**
   * Puts each part of the server's refusal beside the field that it names. Returns whether it was such a refusal.
   * @param {string} refusal
   */
  function showFaults(refusal) {
    const listed = FAULTS.exec(refusal)?.[1];
    const { places } = look();
    const messages = listed?.split(BETWEEN_FAULTS) ?? [];
    showOnly(messages.map((message) => ({ place: nearestPlace(places, pathIn(message)), message })));
    return messages.length > 0;
  }

  show();
  return {
    element: h("div", { class: "schema-form" }, shown, source, toggle),
    /** The value, or undefined once it has shown what is wrong. */
    read: () => gather({ mayBeBlank: false })?.value,
    /** The value, or undefined while something is wrong. It shows nothing, so it can be used as one types. */
    peek() {
      const { value, faults } = look();
      return faults.length === 0 ? value : undefined;
    },
    showFaults,
  };
}

/** @param {string} fault */
function pathIn(fault) {
  const named = /`([^`]+)`/.exec(fault)?.[1];
  const missing = /"([^"]+)" is a required property/.exec(fault)?.[1];
  const path = named ? `/${named}` : "";
  return missing ? pathTo(path, missing) : path;
}

/**
 * A part of a value that is typed as JSON has no field of its own.
 * @type {(places: Reading["places"], path: string) => Place | undefined}
 */
const nearestPlace = (places, path) =>
  places.get(path) ?? (path ? nearestPlace(places, path.slice(0, path.lastIndexOf("/"))) : undefined);
