// Reads a JSON Schema as the shape of a form field. The server alone validates.

import { isObject } from "./json.js";

const MOST_STEPS = 16;
const MOST_CHOICES = 500;

/**
 * @typedef {{value: unknown, label: string}} Choice
 * @typedef {object} Shape
 * @property {"choice" | "string" | "number" | "object" | "array" | "json"} kind
 * @property {Record<string, unknown>} keywords With references followed.
 * @property {boolean} nullable
 * @property {Choice[]} choices
 */

/** @type {(schema: unknown, root: unknown) => Shape} */
export function shapeOf(schema, root) {
  let keywords = isObject(schema) ? schema : {};
  let nullable = false;
  // References may go in a circle.
  for (let step = 0; step < MOST_STEPS; step++) {
    const { $ref, allOf, anyOf, oneOf, ...rest } = keywords;
    const composites = [$ref, allOf, anyOf, oneOf].filter((part) => part !== undefined);
    if (composites.length === 0) return plainShape(keywords, nullable);
    if (composites.length > 1 || rest.properties) break;
    const all = typeof $ref === "string" ? [lookUp($ref, root)] : composites[0];
    if (!Array.isArray(all)) break;
    const branches = all.filter((branch) => !isObject(branch) || branch.type !== "null");
    nullable ||= branches.length < all.length;
    const [only] = branches;
    if (branches.length === 1 && isObject(only)) {
      keywords = { ...only, ...rest };
      continue;
    }
    const choices = branches.map(choicesOf);
    if (allOf || !choices.every((listed) => listed !== undefined)) break;
    return choiceShape(keywords, nullable, choices.flat());
  }
  return { kind: "json", keywords, nullable, choices: [] };
}

/** @type {(keywords: Record<string, unknown>, nullable: boolean) => Shape} */
function plainShape(keywords, isWrappedWithNull) {
  const types = [keywords.type].flat();
  const nullable = isWrappedWithNull || types.includes("null");
  const [type, ...others] = types.filter((type) => type !== "null");
  const choices = choicesOf(keywords);
  if (choices) return choiceShape(keywords, nullable, choices);
  /** @type {(kind: Shape["kind"]) => Shape} */
  const shape = (kind) => ({ kind, keywords, nullable, choices: [] });
  if (others.length > 0) return shape("json");
  if (type === "boolean") return choiceShape(keywords, nullable, [true, false].map(choiceOf));
  if (type === "string") return shape("string");
  if (type === "number" || type === "integer") return shape("number");
  if (type === "array" && isObject(keywords.items) && !keywords.prefixItems) return shape("array");
  const isMap = !keywords.properties && (keywords.additionalProperties || keywords.patternProperties);
  return shape(type === "object" && !isMap ? "object" : "json");
}

/** @type {(keywords: Record<string, unknown>, nullable: boolean, all: Choice[]) => Shape} */
function choiceShape(keywords, nullable, all) {
  const choices = all.filter((choice) => choice.value !== null);
  const kind = choices.length > 0 && choices.length <= MOST_CHOICES ? "choice" : "json";
  return { kind, keywords, nullable: nullable || choices.length < all.length, choices };
}

/** @type {(schema: unknown) => Choice[] | undefined} */
function choicesOf(schema) {
  if (!isObject(schema)) return undefined;
  if (!("const" in schema)) return Array.isArray(schema.enum) ? schema.enum.map(choiceOf) : undefined;
  const { value, label } = choiceOf(schema.const);
  // The value stays in sight, as it is what gets sent.
  return [{ value, label: typeof schema.title === "string" ? `${schema.title} (${label})` : label }];
}

/** @type {(value: unknown) => Choice} */
function choiceOf(value) {
  if (typeof value === "boolean") return { value, label: value ? "Yes" : "No" };
  return { value, label: typeof value === "string" && value ? value : JSON.stringify(value) };
}

/** @type {(reference: string, root: unknown) => unknown} */
function lookUp(reference, root) {
  try {
    const [start, ...steps] = decodeURIComponent(reference).split("/");
    let found = start === "#" ? root : undefined;
    for (const step of steps) found = Object(found)[step.replaceAll("~1", "/").replaceAll("~0", "~")];
    return found;
  } catch {
    return undefined;
  }
}
