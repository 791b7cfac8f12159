import { writeFile } from "node:fs/promises";
import { createTool } from "witfold";
import { z } from "zod";

export const add = createTool({
  id: "add",
  description: "Save a note, and return its number.",
  inputSchema: z.object({ text: z.string().describe("What to remember.") }),
  outputSchema: z.object({ id: z.int() }),
  requests: { workspace: "write" },
  execute: async ({ text }, context) => {
    const id = ((await context.storage.get<number>("last")) ?? 0) + 1;
    await writeFile(`${context.workspace}/note-${id}.md`, text);
    await context.storage.set("last", id);
    return { id };
  },
});
