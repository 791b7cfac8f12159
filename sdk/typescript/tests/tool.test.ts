import assert from "node:assert/strict";
import { test } from "node:test";
import { z } from "zod";
import { mergedRequests, toolRecord } from "../src/declaration.ts";
import { createTool } from "../src/index.ts";
import { Declined, FakeContext } from "../src/testing.ts";

test("each of Mastra's waits enters execute again, and nothing after it runs", async () => {
  const seen: unknown[] = [];
  const tool = createTool({
    id: "climb",
    resumeSchema: z.number(),
    execute: async (_, { agent }) => {
      seen.push(agent?.resumeData);
      if (agent?.resumeData === 2) return "top";
      try {
        await agent?.suspend({ from: agent.resumeData });
      } catch {
        seen.push("caught");
      }
      return "fell";
    },
  });
  const fake = new FakeContext({ answers: [1, 2] });
  assert.equal((await tool.run({}, fake)).value, "top");
  assert.deepEqual(seen, [undefined, 1, 2]);
  assert.deepEqual(fake.waits[1]?.payload, { from: 1 });
});

test("a result after a wait that was not awaited is ignored", async () => {
  const tool = createTool({
    id: "hasty",
    suspends: true,
    execute: (_, { workflow }) => {
      if (workflow?.resumeData) return workflow.resumeData;
      void workflow?.suspend({});
      return "too early";
    },
  });
  assert.equal((await tool.run({}, new FakeContext({ workflow: { state: {} }, answers: ["late"] }))).value, "late");
});

test("a decline comes back from ask, and ends a suspension", async () => {
  const tool = createTool({
    id: "insist",
    suspends: true,
    execute: async (_, context) => context.suspend("Please?", await context.ask("Name?", z.string())),
  });
  const fake = new FakeContext({ answers: [new Declined("shy"), new Declined()] });
  await assert.rejects(tool.run({}, fake), { kind: "declined" });
  assert.deepEqual(fake.waits[1]?.payload, { accepted: false, reason: "shy" });
});

test("nested calls reach their stand-ins alone", async () => {
  const tool = createTool({ id: "relay", execute: ({ name }, context) => context.call(name, { number: 2 }) });
  const fake = new FakeContext({ tools: { double: ({ number }: { number: number }) => 2 * number } });
  assert.equal((await tool.run({ name: "double" }, fake)).value, 4);
  await assert.rejects(tool.run({ name: "other" }, fake), { kind: "denied" });
});

test("input and output are checked", async () => {
  const schema = z.object({ count: z.number().max(5) });
  const execute = ({ count }: { count: number }) => ({ count: count + 1 });
  const tool = createTool({ id: "next", inputSchema: schema, outputSchema: schema, execute });
  await assert.rejects(tool.run({ count: 6 }, new FakeContext()), /the input does not fit its schema: count/);
  await assert.rejects(tool.run({ count: 5 }, new FakeContext()), /the output does not fit its schema: count/);
});

test("writes to storage at the same time all land", async () => {
  const { storage } = new FakeContext();
  await Promise.all(["b", "a"].map((key) => storage.set(key, { key })));
  assert.deepEqual([await storage.keys(), await storage.get("b")], [["a", "b"], { key: "b" }]);
  assert.deepEqual([await storage.delete("a"), await storage.delete("a")], [true, false]);
});

test("a declaration that would be misread is refused", () => {
  assert.throws(() => toolRecord({ id: "t", inputSchema: { type: "object" } as never }), /Zod 4.2/);
  assert.throws(() => toolRecord({ id: "t", requireApproval: (() => true) as never }), /true or false/);
});

test("a plugin requests the widest of what its tools do", () => {
  const merged = mergedRequests([
    { id: "a", requests: { workspace: "write", mounts: { "/docs": "read" }, calls: ["b"], http: ["*"] } },
    { id: "b", requests: { workspace: "read", mounts: { "/docs": "write" }, calls: ["a", "b"] } },
  ]);
  const mounts = [{ at: "/docs", access: "write" }];
  assert.deepEqual(merged, {
    workspace: "write",
    mounts,
    context: [],
    messages: false,
    calls: ["a", "b"],
    http: ["*"],
    env: [],
  });
});
