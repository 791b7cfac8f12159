import { createTool } from "witfold";
import { z } from "zod";

createTool({
  id: "echo",
  description: "Returns its argument.",
  inputSchema: z.object({ text: z.string() }),
  execute: ({ text }) => text,
});
