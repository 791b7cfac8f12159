// JSON whose numbers keep every digit.

/**
 * @type {typeof JSON & {rawJSON(text: string): object, isRawJSON(value: unknown): boolean}}
 */
const ExactJson = /** @type {any} */ (JSON);

export const keepsDigits = "rawJSON" in JSON;

/**
 * A number that JavaScript would write differently stays as its source text.
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  return JSON.parse(text, (_key, value, /** @type {{source?: string} | undefined} */ context = undefined) =>
    typeof value === "number" && context?.source && context.source !== String(value)
      ? ExactJson.rawJSON(context.source)
      : value,
  );
}

/** @param {unknown} value */
export const isNumber = (value) => typeof value === "number" || ExactJson.isRawJSON(value);

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

/** @type {(one: unknown, other: unknown) => boolean} */
export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** @param {unknown} value */
export const pretty = (value) => JSON.stringify(value, null, 2) ?? "";
