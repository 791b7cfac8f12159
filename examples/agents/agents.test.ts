// Run it with ./test BINARY.

import assert from "node:assert/strict";
import { after, type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { approver, type WaitingRun } from "./approver.ts";
import * as mastra from "./mastra.ts";
import { scriptedModel } from "./scripted-model.ts";
import { startServer } from "./test-server.ts";
import * as voltagent from "./voltagent.ts";

const [binary, plugin] = process.argv.slice(2) as [string, string];
const server = await startServer(binary, plugin);
after(() => server.stop());
const manager = approver(server.url, server.token("--all-tenants", "--role", "approver"));

let tenants = 0;

/** A new tenant, whose agent has saved `note` as note 1. */
async function newTenant(
  t: TestContext,
  connect: typeof mastra.connect,
  note: string,
  { answers, ...options }: Pick<mastra.MastraOptions, "confirm" | "tasks"> & { answers?: string } = {},
) {
  const [id, model] = [`tenant-${++tenants}`, scriptedModel()];
  const token = server.token("--tenant", id, ...(answers ? ["--answers", answers] : []));
  const { say, close } = await connect({ url: server.url, token, model, ...options });
  t.after(close);
  await say(`Remember ${note}`);
  assert.deepEqual(server.notes(id), [note]);
  return { id, token, model, say };
}

/** Tries `check` until it stops throwing. */
async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  for (const deadline = Date.now() + 10_000; Date.now() < deadline; await sleep(20)) {
    try {
      return await check();
    } catch {}
  }
  return check();
}

async function onlyWaitingRun(tenant: string): Promise<WaitingRun> {
  const [run, ...others] = (await manager.waiting()).filter((run) => run.tenant === tenant);
  assert.ok(run && others.length === 0, `exactly one run of ${tenant} should wait`);
  return run;
}

function assertDeletions(tenant: string, outcomes: string[]): Promise<void> {
  return eventually(() => assert.deepEqual(server.audited(tenant, "notes_delete"), outcomes));
}

for (const [framework, { connect }] of Object.entries({ Mastra: mastra, VoltAgent: voltagent })) {
  test(`${framework}: two tenants stay apart, and a held call runs once, after its approval`, async (t) => {
    const [grocer, baker] = [await newTenant(t, connect, "apples"), await newTenant(t, connect, "bread")];
    const [grocersList, bakersList] = await Promise.all([grocer.say("List my notes"), baker.say("List my notes")]);
    assert.match(grocersList, /apples/);
    assert.match(bakersList, /bread/);

    assert.match(await grocer.say("Delete note 1"), /waiting/);
    assert.match(await grocer.say("Delete note 1"), /waiting/);
    const held = await onlyWaitingRun(grocer.id);
    assert.deepEqual([held.waiting.tool, await manager.input(held)], ["notes_delete", { id: 1 }]);
    assert.match(await grocer.say("Check on it"), /status\W+waiting/);

    assert.match(await baker.say(`Check on ${held.run}`), /not_found/);
    await assert.rejects(approver(server.url, grocer.token).approve(held), /^Error: 403/);
    const bakersApprover = approver(server.url, server.token("--tenant", baker.id, "--role", "approver"));
    await assert.rejects(bakersApprover.approve(held), /^Error: 404/);
    assert.deepEqual(server.notes(grocer.id), ["apples"]);

    await manager.approve(held);
    assert.deepEqual([server.notes(grocer.id), server.notes(baker.id)], [[], ["bread"]]);

    // This is note 1 again, so a second deletion would show.
    await grocer.say("Remember pears");
    await assert.rejects(manager.approve(held), /^Error: 409/);
    const outcome = await grocer.say("Check on it");
    assert.match(outcome, /status\W+done/);
    assert.match(outcome, /output\W+id\W+1/);
    assert.deepEqual(server.notes(grocer.id), ["pears"]);
    await assertDeletions(grocer.id, ["waiting", "waiting", "done"]);

    assert.doesNotMatch(JSON.stringify(grocer.model.doGenerateCalls), new RegExp(`bread|${held.waiting.id}`));
    assert.doesNotMatch(JSON.stringify(baker.model.doGenerateCalls), /apples/);
  });

  test(`${framework}: the model sees a tool's schema`, async (t) => {
    const { model } = await newTenant(t, connect, "apples");
    const add = model.doGenerateCalls[0]?.tools?.find(({ name }) => name === "witfold_notes_add");
    assert.match(JSON.stringify(add), /"text":\{[^}]*What to remember/);
  });

  test(`${framework}: the agent learns why an approver declined`, async (t) => {
    const grocer = await newTenant(t, connect, "apples");
    await grocer.say("Delete note 1");
    await manager.decline(await onlyWaitingRun(grocer.id), "we still need it");
    assert.match(await grocer.say("Check on it"), /declined.*we still need it/);
    assert.deepEqual(server.notes(grocer.id), ["apples"]);
  });

  test(`${framework}: the user declines and then approves within the conversation`, async (t) => {
    const asked: { request: string; notes: string[] }[] = [];
    const confirm = async (request: string): Promise<boolean> => {
      asked.push({ request, notes: server.notes(grocer.id) });
      return asked.length > 1;
    };
    const grocer = await newTenant(t, connect, "apples", { answers: "approval", confirm });
    assert.match(await grocer.say("Delete note 1"), /declined/);
    assert.match(await grocer.say("Delete note 1"), /\bid\W+1/);

    assert.equal(asked.length, 2);
    for (const { request, notes } of asked) {
      assert.match(request, /notes_delete needs approval.*\{"id":1\}/s);
      assert.deepEqual(notes, ["apples"]);
    }
    assert.deepEqual(server.notes(grocer.id), []);
    await assertDeletions(grocer.id, ["waiting", "declined", "waiting", "done"]);
  });

  test(`${framework}: a handler cannot approve with a plain caller's token`, async (t) => {
    const grocer = await newTenant(t, connect, "apples", { confirm: async () => true });
    assert.match(await grocer.say("Delete note 1"), /waiting/);
    assert.deepEqual(server.notes(grocer.id), ["apples"]);
  });
}

test("Mastra: with tasks, one turn lasts until the approver has answered", async (t) => {
  const grocer = await newTenant(t, mastra.connect, "apples", { tasks: true });
  const reply = grocer.say("Delete note 1");
  const held = await eventually(() => onlyWaitingRun(grocer.id));
  assert.deepEqual(server.notes(grocer.id), ["apples"]);
  await manager.approve(held);
  assert.match(await reply, /\bid\W+1/);
  assert.deepEqual(server.notes(grocer.id), []);
  await assertDeletions(grocer.id, ["waiting", "done"]);
});
