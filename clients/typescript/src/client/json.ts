/** JSON that changes no value: a large integer is a `bigint`, and what JSON cannot hold is an error. */

import { randomUUID } from "node:crypto";

/** Stands before a large integer while it passes through the built-in functions as a string. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
/** This also finds such digits in strings, which only costs the slower way. */
const MAY_HOLD_LARGE_INTEGER = /[:,[\s]-?\d{16,}[,\]}\s]/;
const ESCAPE_QUOTE_OR_LONG_INTEGER = /\\.|"|(?<=[:,[\s])-?\d{16,}(?=[,\]}\s])/g;

export function encode(value: object): string {
  if (!check(value, [], "")) return JSON.stringify(value);
  const marked = JSON.stringify(value, (_, member) => (typeof member === "bigint" ? MARK + member : member));
  return marked.replace(MARKED, "$1");
}

/** Throws for what `JSON.stringify` would turn into `null` or `{}`, and tells whether there is a `bigint`. */
function check(value: unknown, parents: object[], key: string | number): boolean {
  const refuse = (what: string): never => {
    throw new TypeError(`JSON cannot hold ${what}, found at ${JSON.stringify(key)}`);
  };
  switch (typeof value) {
    case "string":
    case "boolean":
      return false;
    case "bigint":
      return true;
    case "number":
      return !Number.isFinite(value) && refuse(String(value));
    case "undefined":
      return typeof key === "number" && refuse("undefined in an array");
    case "object":
      break;
    default:
      return refuse(`a ${typeof value}`);
  }
  if (value === null) return false;
  if (value instanceof Date && Number.isNaN(value.getTime())) return refuse("an invalid Date");
  if ("toJSON" in value && typeof value.toJSON === "function") return check(value.toJSON(), parents, key);
  if (parents.includes(value)) return refuse("a cycle");

  let hasBigint = false;
  parents.push(value);
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) hasBigint = check(value[index], parents, index) || hasBigint;
  } else {
    const type = Object.prototype.toString.call(value);
    if (type !== "[object Object]") refuse(`a value of type ${type.slice("[object ".length, -1)}`);
    for (const name of Object.keys(value)) hasBigint = check(value[name as never], parents, name) || hasBigint;
  }
  parents.pop();
  return hasBigint;
}

export function decode(text: string): unknown {
  if (!MAY_HOLD_LARGE_INTEGER.test(text)) return JSON.parse(text);
  let isInString = false;
  const marked = text.replace(ESCAPE_QUOTE_OR_LONG_INTEGER, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' || Number.isSafeInteger(Number(token)) ? token : `"${MARK}${token}"`;
  });
  return JSON.parse(marked, (_, member) =>
    typeof member === "string" && member.startsWith(MARK) ? BigInt(member.slice(MARK.length)) : member,
  );
}

/** For code that will call `JSON.stringify`. The host reads such digits as a number again where a schema wants one. */
export function withoutBigints<T extends object>(value: T): T {
  if (!check(value, [], "")) return value;
  return JSON.parse(JSON.stringify(value, (_, member) => (typeof member === "bigint" ? String(member) : member)));
}
