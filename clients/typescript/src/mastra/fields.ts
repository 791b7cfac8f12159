/** Mastra takes some arguments for itself, so a tool's own fields of those names go by other names for the model. */

import { isObject } from "../adapters/pause.ts";
import type { JsonObject } from "../client/wire.ts";

const TAKEN = ["resumeData", "suspendedToolCallId", "suspendedToolRunId", "_background"];

const alias = (name: string): string => (TAKEN.includes(name) ? `${name}_field` : name);

export function schemaWithAliases(schema: JsonObject): JsonObject {
  const { properties, required } = schema;
  return {
    ...schema,
    ...(isObject(properties) && { properties: renamed(properties, alias) }),
    ...(Array.isArray(required) && { required: required.map(alias) }),
  };
}

export function inputWithoutAliases(input: unknown, { properties }: JsonObject): unknown {
  if (!isObject(input) || !isObject(properties)) return input;
  return renamed(input, (given) => TAKEN.find((name) => name in properties && alias(name) === given) ?? given);
}

function renamed(object: JsonObject, rename: (name: string) => string): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [rename(name), value]));
}
