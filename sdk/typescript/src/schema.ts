import { ToolError } from "./errors.ts";

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
  readonly code?: string;
}

type Checked<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };
type Side = "input" | "output";
type Convert = (options: { target: string; libraryOptions?: Record<string, unknown> }) => Record<string, unknown>;

/** A Zod schema, or any other that follows Standard Schema and Standard JSON Schema. */
export interface Schema<Given = unknown, Parsed = Given> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked<Parsed> | Promise<Checked<Parsed>>;
    readonly jsonSchema: Record<Side, Convert>;
    readonly types?: { readonly input: Given; readonly output: Parsed } | undefined;
  };
}

/** A value that its schema refuses. */
export class Mismatch extends ToolError {
  readonly role: string;
  readonly value: unknown;
  readonly issues: readonly Issue[];

  constructor(role: string, value: unknown, issues: readonly Issue[]) {
    super(`the ${role} does not fit its schema: ${issues.map(describeIssue).join("; ")}`);
    this.role = role;
    this.value = value;
    this.issues = issues;
  }
}

function describeIssue({ path = [], message }: Issue): string {
  const place = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
  return place ? `${place}: ${message}` : message;
}

export function jsonSchema(schema: Schema, side: Side): object {
  const convert = schema["~standard"]?.jsonSchema?.[side];
  if (!convert) throw new TypeError("a schema must come from Zod 4.2 or later, or follow Standard JSON Schema");
  const { $schema: _, ...rest } = convert({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } });
  return rest;
}

/** Applies what JSON Schema cannot express, such as refinements and transforms. */
export async function parse<T>(schema: Schema<unknown, T> | undefined, value: unknown, role: string): Promise<T> {
  if (!schema) return value as T;
  const checked = await schema["~standard"].validate(value);
  if (checked.issues) throw new Mismatch(role, value, checked.issues);
  return checked.value;
}
