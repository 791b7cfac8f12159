/** Waits for a person in the middle of ordinary code. */

import { appendFile } from "node:fs/promises";
import { createTool } from "witfold";
import { z } from "zod";

const expense = z.object({
  item: z.string().describe("What was bought."),
  amount: z.number().min(0).describe("What it cost."),
});

function append(line: string): Promise<void> {
  return appendFile("/workspace/expenses.log", `${line}\n`);
}

export const submit = createTool({
  id: "submit",
  description: "File an expense and wait for a manager's decision.",
  inputSchema: expense,
  outputSchema: z.object({ approved: z.boolean() }),
  suspendSchema: expense,
  resumeSchema: z.object({
    approved: z.boolean().describe("Whether to pay it."),
    comment: z.string().nullish().describe("A word to whoever filed it."),
  }),
  annotations: { destructiveHint: false, openWorldHint: false },
  requests: { workspace: "write" },
  execute: async (input, context) => {
    const item = JSON.stringify(input.item);
    await append(`submitted ${item} ${input.amount}`);
    const { approved, comment } = await context.suspend("Approve this expense?", input);
    await append(`${approved ? "approved" : "rejected"} ${item}${comment ? ` ${JSON.stringify(comment)}` : ""}`);
    return { approved };
  },
});
