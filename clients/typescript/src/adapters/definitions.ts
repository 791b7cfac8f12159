import { withoutBigints } from "../client/json.ts";
import type { View } from "../client/view.ts";
import type { JsonObject } from "../client/wire.ts";

export interface ToolOptions {
  /** Whose form the schemas take. The default, `openai`, is the open form, which Anthropic takes too. */
  format?: "openai" | "openai-strict" | "anthropic" | "gemini";
}

export interface Definition {
  name: string;
  description: string;
  schema: JsonObject;
  strict: boolean;
}

export async function definitions(view: View, { format = "openai" }: ToolOptions): Promise<Definition[]> {
  const tools = withoutBigints(await view.tools(format)).map((entry) => {
    const tool = "function" in entry ? entry.function : entry;
    const schema = "input_schema" in tool ? tool.input_schema : (tool.parameters ?? { type: "object", properties: {} });
    return { name: tool.name, description: tool.description, schema, strict: "strict" in tool && tool.strict === true };
  });
  // The agent pauses instead, so its model has no run to ask about.
  return tools.filter(({ name }) => name !== "run_status");
}
