// The labelled fields of a form, nested as its schema is.

/** @import { Shape } from "./schema.js" */
import { choiceControl, dateControl, jsonControl, numberControl, textControl } from "./controls.js";
import { button, fill, focusWithin, h, newId } from "./dom.js";
import { isNumber, isObject, isSame, pretty } from "./json.js";
import { shapeOf } from "./schema.js";
import { clipped, hidesCharacters } from "./text.js";
import { longText } from "./widgets.js";

// A few references can describe an endless form. Past these, a value is edited as JSON.
const MOST_DEPTH = 8;
const MOST_FIELDS = 1000;
const MOST_ITEMS = 100;
const LONGEST_TITLE = 200;

/**
 * @typedef {{addFault: (message: string) => void, clearFaults: () => void, goTo: () => void}} Place
 * @typedef {object} Reading What one pass over a form finds.
 * @property {Map<string, Place>} places By the path that the server's messages use.
 * @property {{place: Place, message: string, isBlank: boolean}[]} faults
 * @typedef {{element: HTMLElement, read: (path: string, reading: Reading) => unknown}} Field
 * @typedef {{root: unknown, fields: number}} Whole
 */

/**
 * @typedef {object} Slot
 * @property {string} name
 * @property {unknown} schema
 * @property {boolean} required
 * @property {number} depth
 * @property {unknown} [initial]
 * @property {boolean} [isExact] Left alone, the field gives back `initial`, even if that is nothing: it takes no default.
 * @property {boolean} [isMember] Of an object. The title of anything else is only that of its type.
 */

/** @type {(slot: Slot, whole: Whole) => Field & {kind: Shape["kind"]}} */
export function field(slot, whole) {
  const shape = shapeOf(slot.schema, whole.root);
  const { keywords, nullable } = shape;
  const initial = slot.initial === undefined && !slot.isExact ? keywords.default : slot.initial;
  const blank = meaningOfBlank(slot, shape);
  const isNeeded = slot.required && !nullable;
  const isTooMuch = ++whole.fields > MOST_FIELDS || slot.depth > MOST_DEPTH;
  const canShow = initial === undefined || initial === blank || holds(shape, initial, slot.required);
  // An object that declares no keys is a form without fields at the top, and anything at all further in.
  const isOpen = shape.kind === "object" && slot.depth > 0 && !keywords.properties;
  const kind = isTooMuch || isOpen || !canShow ? "json" : shape.kind;

  const object = () => objectFields(slot, shape, initial, whole);
  /** @type {Field} */
  const control = {
    string: () => dateControl(keywords.format, initial) ?? textControl(initial),
    number: () => numberControl(initial),
    json: () => jsonControl(initial),
    choice: () => choiceControl(shape.choices, initial, !isNeeded),
    object: () => (isNeeded ? object() : included(slot.name, isObject(initial), object)),
    array: () => arrayFields(slot, keywords.items, initial, isNeeded, whole),
  }[kind]();

  const notes = [
    !isNeeded && "optional",
    kind === "json" && "JSON",
    kind === "number" && rangeOf(keywords),
    control.element.matches("[type=datetime-local]") && "in your time zone",
  ];
  const { element, place } = labelled(slot, shape, control.element, notes.filter(Boolean).join(" · "));

  element.addEventListener("input", place.clearFaults);

  /** @type {Field["read"]} */
  function read(path, reading) {
    reading.places.set(path, place);
    try {
      const value = control.read(path, reading);
      if (value !== undefined) return value;
      if (isNeeded && blank === undefined) {
        reading.faults.push({ place, message: kind === "choice" ? "Choose one." : "Fill this in.", isBlank: true });
      }
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      reading.faults.push({ place, message: error.message, isBlank: false });
    }
    return blank;
  }
  return { element, read, kind };
}

/** @type {(slot: Slot, shape: Shape) => "" | null | undefined} */
function meaningOfBlank({ initial, isExact, required }, { kind, keywords, nullable }) {
  if (isExact && initial === "" && kind === "string") return "";
  if (isExact && initial === null && nullable) return null;
  if (isExact && initial === undefined && !required) return undefined;
  // Left out, it would be refused or would get its default.
  return nullable && (required || keywords.default !== undefined) ? null : undefined;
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
      return isObject(value) && Object.keys(value).length <= MOST_FIELDS;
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
function labelled({ name, depth, isMember }, { keywords: { title, description } }, control, note) {
  control.id = newId();
  const caption = isMember && typeof title === "string" && title.trim() ? clipped(title, LONGEST_TITLE) : name;
  const label = h("label", { id: newId(), for: control.id }, caption);
  // The key stays in sight, as it is what gets sent and what the server's messages name.
  const key = caption.toLowerCase() !== name.toLowerCase().replaceAll("_", " ") && caption !== name && name;
  const hint = h("div", { id: newId() }, typeof description === "string" && longText(description, "hint"));
  const faults = h("div", { id: newId() });
  control.setAttribute("aria-labelledby", label.id);
  control.setAttribute("aria-describedby", `${hint.id} ${faults.id}`);
  // The form as a whole has a heading already.
  const heading = h(
    "div",
    { hidden: depth === 0 && control.matches(".group") },
    label,
    key && h("small", {}, h("code", {}, key)),
    note && h("small", {}, note),
  );
  return {
    element: h("div", { class: "field" }, heading, hint, control, faults),
    place: {
      addFault(message) {
        faults.append(h("p", { class: "fault" }, message));
        control.ariaInvalid = "true";
      },
      clearFaults() {
        fill(faults);
        control.ariaInvalid = null;
      },
      goTo() {
        focusWithin(control);
        faults.scrollIntoView({ block: "center" });
      },
    },
  };
}

/** @type {(path: string, step: string | number) => string} */
export const pathTo = (path, step) => `${path}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;

/** @type {(slot: Slot, shape: Shape, initial: unknown, whole: Whole) => Field} */
function objectFields(slot, { keywords }, initial, whole) {
  const required = Array.isArray(keywords.required) ? keywords.required : [];
  const given = new Map(isObject(initial) ? Object.entries(initial) : []);
  const schemas = new Map(Object.entries(isObject(keywords.properties) ? keywords.properties : {}));
  const common = { depth: slot.depth + 1, isExact: slot.isExact && isObject(initial), isMember: true };
  const members = [...new Set([...schemas.keys(), ...given.keys()])].map((name) => {
    const own = { name, schema: schemas.get(name), required: required.includes(name), initial: given.get(name) };
    return { name, ...field({ ...common, ...own }, whole) };
  });
  const shown = members.length > 0 ? members.map(({ element }) => element) : h("p", { class: "hint" }, "No fields.");
  return {
    element: h("div", { class: "group", role: "group" }, shown),
    // The given keys come first, to keep their order.
    read: (path, reading) =>
      Object.fromEntries([...given, ...members.map(({ name, read }) => [name, read(pathTo(path, name), reading)])]),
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
  box.addEventListener("input", update);
  update();
  return { element, read: (path, reading) => (box.checked ? inner?.read(path, reading) : undefined) };
}

/** @type {(slot: Slot, schema: unknown, initial: unknown, isNeeded: boolean, whole: Whole) => Field} */
function arrayFields({ name, depth, isExact }, schema, initial, isNeeded, whole) {
  /** @type {Field[]} */
  const items = [];
  const add = button("Add", addBlankItem, { class: "add", "aria-label": `Add to ${name}` });
  const element = h("div", { class: "group", role: "group" }, add);
  const tellOfChange = () => element.dispatchEvent(new Event("input", { bubbles: true }));
  let made = 0;

  function addBlankItem() {
    focusWithin(addItem());
    tellOfChange();
  }

  /** @param {unknown} [value] */
  function addItem(value) {
    const label = `Item ${++made}`;
    const own = { name: label, initial: value, isExact: isExact && value !== undefined };
    const item = field({ ...own, schema, required: true, depth: depth + 1 }, whole);
    const remove = () => {
      items.splice(items.indexOf(item), 1);
      row.remove();
      add.focus();
      tellOfChange();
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
