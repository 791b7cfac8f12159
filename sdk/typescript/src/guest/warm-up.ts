/**
 * The engine prepares each function when it first runs, which in a fresh instance is on every call.
 * So the build runs the SDK and Zod once, on a tool that comes too late to be served.
 */

import { z } from "zod";
import { createTool, type Tool } from "../tool.ts";
import { answer } from "./provider.ts";

const schema = z.object({
  text: z.string().min(1),
  count: z.int().default(1),
  flags: z.array(z.boolean()).optional(),
  choice: z.enum(["one"]),
});
const tool = createTool({ id: "warm-up", inputSchema: schema, outputSchema: schema, execute: async (input) => input });
for (let round = 0; round < 3; round++)
  await answer(tool as Tool, '{"text":"a","count":2,"flags":[true],"choice":"one"}');
