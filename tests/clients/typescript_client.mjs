// Drives witfold with the official TypeScript MCP client: typescript_client SCENARIO MODE COMMAND...
import assert from "node:assert/strict";
import { Client, isInputRequiredResult } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [scenario, mode, command, ...args] = process.argv.slice(2);
const expense = { name: "expenses_submit", arguments: { item: "pen", amount: 3 } };
const replies = [];

async function connected(use) {
  const options = {
    // The client then fills in whatever a form presets.
    capabilities: { elicitation: { form: { applyDefaults: true } } },
    versionNegotiation: { mode: mode === "legacy" ? "legacy" : "auto" },
  };
  const client = new Client({ name: "tests", version: "1" }, options);
  client.setRequestHandler("elicitation/create", () => replies.shift());
  await client.connect(new StdioClientTransport({ command, args }));
  try {
    assert.equal(client.getNegotiatedProtocolVersion() === "2026-07-28", mode !== "legacy");
    return await use(client);
  } finally {
    await client.close();
  }
}

const scenarios = {
  answers: () =>
    connected(async (client) => {
      await client.listTools();
      const gated = (n) => client.callTool({ name: "waits_gated", arguments: { n } });
      for (const content of [undefined, {}, { approve: "true" }]) {
        replies.push({ action: "accept", content });
        assert.match((await gated(0)).content[0].text, /^waiting:/);
      }
      replies.push({ action: "accept", content: { approve: true } });
      assert.deepEqual((await gated(1)).structuredContent, { n: 1 });
      replies.push({ action: "decline" });
      assert.match((await gated(2)).content[0].text, /declined/);
      replies.push({ action: "accept", content: { approved: true } });
      assert.deepEqual((await client.callTool(expense)).structuredContent, { approved: true });
    }),

  async answers_after_a_restart() {
    const asked = await connected((client) => client.callTool(expense, { allowInputRequired: true }));
    assert.ok(isInputRequiredResult(asked));
    const reply = { action: "accept", content: { approved: false } };
    const inputResponses = Object.fromEntries(Object.keys(asked.inputRequests).map((key) => [key, reply]));
    const result = await connected((client) =>
      client.callTool({ ...expense, inputResponses, requestState: asked.requestState }),
    );
    assert.deepEqual(result.structuredContent, { approved: false });
  },
};

await scenarios[scenario]();
