// The labelled fields of a form, nested as its schema is.

/** @import { Shape } from "./schema.js" */
import { choiceControl, jsonControl, numberControl, textControl } from "./controls.js";
import { button, fill, focusWithin, h, newId } from "./dom.js";
import { isNumber, isObject, isSame, pretty } from "./json.js";
import { shapeOf } from "./schema.js";
import { hidesCharacters } from "./text.js";
import { longText } from "./widgets.js";

// A few references can describe an endless form. Past these, a value is edited as JSON.
const MOST_DEPTH = 8;
const MOST_FIELDS = 1000;
const MOST_ITEMS = 100;

/**
 * @typedef {{showFault: (message: string) => void, focus: () => void}} Place
 * @typedef {object} Reading What one pass over a form finds.
 * @property {Map<string, Place>} places By the path that the server's messages use.
 * @property {{place: Place, message: string, isBlank: boolean}[]} faults
 * @typedef {{element: HTMLElement, read: (path: string, reading: Reading) => unknown}} Field
 * @typedef {{root: unknown, fields: number}} Whole
 * @typedef {{name: string, schema: unknown, required: boolean, initial?: unknown, depth: number}} Slot
 */

/** @type {(slot: Slot, whole: Whole) => Field & {kind: Shape["kind"]}} */
export function field(slot, whole) {
  const shape = shapeOf(slot.schema, whole.root);
  const { keywords, nullable } = shape;
  const initial = slot.initial === undefined ? keywords.default : slot.initial;
  // Left out, it would be refused or would get its default.
  const blankIsNull = nullable && (slot.required || keywords.default !== undefined);
  const isNeeded = slot.required && !nullable;
  const isTooMuch = ++whole.fields > MOST_FIELDS || slot.depth > MOST_DEPTH;
  const canShow = initial === undefined || (initial === null ? blankIsNull : holds(shape, initial, slot.required));
  // An object that declares no keys is a form without fields at the top, and anything at all further in.
  const isOpen = shape.kind === "object" && slot.depth > 0 && !keywords.properties;
  const kind = isTooMuch || isOpen || !canShow ? "json" : shape.kind;

  const object = () => objectFields(shape, initial, slot.depth + 1, whole);
  /** @type {Field} */
  const control = {
    string: () => textControl(initial),
    number: () => numberControl(initial),
    json: () => jsonControl(initial),
    choice: () => choiceControl(shape.choices, initial, !isNeeded),
    object: () => (isNeeded ? object() : included(slot.name, isObject(initial), object)),
    array: () => arrayFields(slot, keywords.items, initial, isNeeded, whole),
  }[kind]();

  const notes = [!isNeeded && "optional", kind === "json" && "JSON", kind === "number" && rangeOf(keywords)];
  const { element, place } = labelled(slot, shape, control.element, notes.filter(Boolean).join(" · "));

  element.addEventListener("input", () => place.showFault(""));

  /** @type {Field["read"]} */
  function read(path, reading) {
    reading.places.set(path, place);
    place.showFault("");
    try {
      const value = control.read(path, reading);
      if (value !== undefined) return value;
      if (isNeeded) {
        reading.faults.push({ place, message: kind === "choice" ? "Choose one." : "Fill this in.", isBlank: true });
      }
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      reading.faults.push({ place, message: error.message, isBlank: false });
    }
    return blankIsNull ? null : undefined;
  }
  return { element, read, kind };
}

/**
 * Whether the shape's own control shows the value and gives it back unchanged.
 * @type {(shape: Shape, value: unknown, required: boolean) => boolean}
 */
function holds({ kind, keywords, choices, nullable }, value, required) {
  switch (kind) {
    case "string":
      if (value === "") return keywords.default === "" && !required && !nullable;
      return typeof value === "string" && !hidesCharacters(value);
    case "number":
      return isNumber(value);
    case "choice":
      return choices.some((choice) => isSame(choice.value, value));
    case "object":
      return isObject(value) && Object.keys(value).every((key) => Object.hasOwn(Object(keywords.properties), key));
    default:
      return Array.isArray(value) && value.length <= MOST_ITEMS;
  }
}

/** @param {Record<string, unknown>} keywords */
function rangeOf({ minimum, maximum }) {
  if (isNumber(minimum) && isNumber(maximum)) return `${pretty(minimum)} to ${pretty(maximum)}`;
  if (isNumber(minimum)) return `at least ${pretty(minimum)}`;
  return isNumber(maximum) && `at most ${pretty(maximum)}`;
}

/** @type {(slot: Slot, shape: Shape, control: HTMLElement, note: string) => {element: HTMLElement, place: Place}} */
function labelled({ name, depth }, { keywords: { title, description } }, control, note) {
  control.id = newId();
  const label = h("label", { id: newId(), for: control.id }, name);
  const about = description ?? title;
  const hint = h("div", { id: newId() }, typeof about === "string" && longText(about, "hint"));
  const fault = h("p", { id: newId(), class: "fault" });
  control.setAttribute("aria-labelledby", label.id);
  control.setAttribute("aria-describedby", `${hint.id} ${fault.id}`);
  // The form as a whole has a heading already.
  const heading = h("div", { hidden: depth === 0 && control.matches(".group") }, label, note && h("small", {}, note));
  return {
    element: h("div", { class: "field" }, heading, hint, control, fault),
    place: {
      showFault(message) {
        fill(fault, message);
        control.ariaInvalid = message ? "true" : null;
      },
      focus: () => focusWithin(control),
    },
  };
}

/** @type {(path: string, step: string | number) => string} */
export const pathTo = (path, step) => `${path}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;

/** @type {(shape: Shape, initial: unknown, depth: number, whole: Whole) => Field} */
function objectFields({ keywords }, initial, depth, whole) {
  const required = Array.isArray(keywords.required) ? keywords.required : [];
  const given = new Map(isObject(initial) ? Object.entries(initial) : []);
  const members = Object.entries(isObject(keywords.properties) ? keywords.properties : {}).map(([name, schema]) => ({
    name,
    ...field({ name, schema, required: required.includes(name), initial: given.get(name), depth }, whole),
  }));
  const shown = members.length > 0 ? members.map(({ element }) => element) : h("p", { class: "hint" }, "No fields.");
  return {
    element: h("div", { class: "group", role: "group" }, shown),
    read: (path, reading) =>
      Object.fromEntries(members.map(({ name, read }) => [name, read(pathTo(path, name), reading)])),
  };
}

/**
 * Makes the fields only once they are wanted, as they may contain themselves.
 * @type {(name: string, isIncluded: boolean, make: () => Field) => Field}
 */
function included(name, isIncluded, make) {
  const box = h("input", { type: "checkbox", checked: isIncluded });
  const element = h("div", { class: "stack", role: "group" }, h("label", { class: "include" }, box, `Include ${name}`));
  /** @type {Field | undefined} */
  let inner;
  function update() {
    if (box.checked && !inner) {
      inner = make();
      element.append(inner.element);
    }
    if (inner) inner.element.hidden = !box.checked;
  }
  box.addEventListener("change", update);
  update();
  return { element, read: (path, reading) => (box.checked ? inner?.read(path, reading) : undefined) };
}

/** @type {(slot: Slot, schema: unknown, initial: unknown, isNeeded: boolean, whole: Whole) => Field} */
function arrayFields({ name, depth }, schema, initial, isNeeded, whole) {
  /** @type {Field[]} */
  const items = [];
  const add = button("Add", () => focusWithin(addItem()), {
    class: "add",
    "aria-label": `Add to ${name}`,
  });
  const element = h("div", { class: "group", role: "group" }, add);
  let made = 0;

  /** @param {unknown} [value] */
  function addItem(value) {
    const label = `Item ${++made}`;
    const item = field({ name: label, schema, required: true, initial: value, depth: depth + 1 }, whole);
    const remove = () => {
      items.splice(items.indexOf(item), 1);
      row.remove();
      add.focus();
    };
    const remover = button("Remove", remove, { class: "quiet", "aria-label": `Remove ${label}` });
    const row = h("div", { class: "item" }, item.element, remover);
    items.push(item);
    add.before(row);
    return row;
  }

  if (Array.isArray(initial)) initial.forEach(addItem);
  return {
    element,
    read: (path, reading) =>
      items.length > 0 || isNeeded || Array.isArray(initial)
        ? items.map((item, index) => item.read(pathTo(path, index), reading))
        : undefined,
  };
}
