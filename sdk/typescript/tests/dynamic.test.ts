import assert from "node:assert/strict";
import { test } from "node:test";
import { createDynamicTools, createTool } from "../src/index.ts";
import { FakeContext } from "../src/testing.ts";

test("each caller gets the tools that are made for it", async () => {
  const source = createDynamicTools({
    tools: async ({ tenant, requestContext }) => ({
      whose: createTool({ id: "owner", execute: () => tenant }),
      wipe: requestContext.get("role") === "admin" ? createTool({ id: "wipe", execute: () => null }) : undefined,
    }),
  });
  const ids = async (fake: FakeContext): Promise<string[]> => (await source.toolsFor(fake)).map(({ id }) => id);
  assert.deepEqual(await ids(new FakeContext()), ["owner"]);
  assert.deepEqual(await ids(new FakeContext({ request: { role: "admin" } })), ["owner", "wipe"]);

  const [owner] = await source.toolsFor(new FakeContext({ tenant: "acme" }));
  assert.equal((await owner?.run({}, new FakeContext()))?.value, "acme");
});
