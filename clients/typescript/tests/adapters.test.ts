// Each scenario runs on both examples, as a tenant of its own. Agent and host are killed while all of them wait.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import type { View } from "witfold/client";
import type { Framework, Order, Paused, Reply } from "./support/agent-process.ts";
import { done } from "./support/project.ts";
import { type Call, script } from "./support/scripted-model.ts";
import { Stage } from "./support/stage.ts";

const YES = { approved: true };
const PEN = { item: "pen", amount: 2 };
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

class Chat {
  readonly framework: Framework;
  readonly tenant: string;
  thread = "first";
  token: string | undefined;
  hasRestarted = false;

  constructor(framework: Framework, tenant: string) {
    this.framework = framework;
    this.tenant = tenant;
  }

  /** The tenant, as someone outside the conversation has it. */
  get elsewhere(): View {
    return stage.operator.tenant(this.tenant);
  }

  say(...steps: Call[][]): Promise<Reply> {
    return this.#order({ say: script(...steps) });
  }

  answer({ paused }: Reply, ...answers: unknown[]): Promise<Reply> {
    return this.#order({ answers: answers.map((answer, index) => [paused[index] as Paused, answer]) });
  }

  #order(order: Pick<Order, "say" | "answers">): Promise<Reply> {
    const { framework, tenant, thread, token } = this;
    return stage.order({ framework, tenant, thread, token, ...order });
  }

  restart(): Promise<void> {
    this.hasRestarted = true;
    return stage.restart();
  }

  read(path: string): string | undefined {
    return stage.project.read(this.tenant, path);
  }

  async openWait(): Promise<string> {
    const [first, ...more] = await this.elsewhere.waits();
    assert.ok(first && more.length === 0);
    return first.waiting.id;
  }
}

function pauseIn({ paused, text }: Reply) {
  assert.equal(paused.length, 1, text);
  return paused[0]?.pause ?? assert.fail("the pause is not witfold's");
}

/** The results as the model saw them. */
function seen({ paused, text }: Reply): { type: string; value?: unknown; reason?: string }[] {
  assert.deepEqual(paused, []);
  return JSON.parse(text);
}

function values(reply: Reply): unknown[] {
  return seen(reply).map(({ value }) => value);
}

const scenarios: Record<string, (chat: Chat) => Promise<void>> = {
  async "an approval shows the host's account, and the tool runs once after it"(chat) {
    const held = await chat.say([["waits_gated", { n: "7" }]]);
    const { kind, tool, tenant, input, number } = pauseIn(held);
    assert.deepEqual([kind, tool, tenant, input, number], ["approval", "waits_gated", chat.tenant, { n: 7 }, 1]);
    await chat.restart();
    assert.equal(chat.read("log"), undefined);
    assert.deepEqual(seen(await chat.answer(held, YES)), [{ type: "json", value: { n: 7 } }]);
    assert.equal(chat.read("log"), "gated 7\n");
  },

  async "two tenants with the same calls and ids keep apart"(chat) {
    const other = new Chat(chat.framework, `${chat.tenant}-other`);
    const steps: Call[][] = [[["notes_add", { text: "mine" }]], [["notes_delete", { id: 1 }]]];
    const [held, otherHeld] = await Promise.all([chat.say(...steps), other.say(...steps)]);
    await chat.restart();
    assert.deepEqual(values(await chat.answer(held, YES)), [{ id: 1 }, { id: 1 }]);
    assert.deepEqual([chat.read("notes/1.md"), other.read("notes/1.md")], [undefined, "mine"]);
    assert.equal(pauseIn(otherHeld).tenant, other.tenant);
    assert.equal(await chat.elsewhere.runByKey(pauseIn(otherHeld).key), undefined);
    await other.openWait();
  },

  async "an edit is what runs, and the model is told of it"(chat) {
    const held = await chat.say([["waits_gated", { n: 80 }]]);
    await chat.restart();
    const refused = await chat.answer(held, { approved: true, input: { n: "many" } });
    assert.equal(pauseIn(refused).error?.kind, "invalid_input");
    const [result] = seen(await chat.answer(refused, { approved: true, input: { n: 50 } }));
    assert.equal(result?.type, "content");
    const [output, note] = result.value as { text: string }[];
    assert.equal(output?.text, '{"n":50}');
    assert.match(note?.text ?? "", /50/);
    assert.equal(chat.read("log"), "gated 50\n");
  },

  async "a decline reaches the host with its reason"(chat) {
    const held = await chat.say([["waits_gated"]]);
    await chat.restart();
    assert.match(JSON.stringify(seen(await chat.answer(held, { approved: false, reason: "not today" }))), /not today/);
    const { timeline, status } = await chat.elsewhere.run(pauseIn(held).run);
    assert.equal(status, "failed");
    assert.ok(timeline.some((moment) => moment.event === "answered" && moment.reason === "not today"));
    assert.equal(chat.read("log"), undefined);
  },

  async "only a clear yes approves"(chat) {
    let held = await chat.say([["waits_gated"]]);
    await chat.restart();
    for (const unclear of [{}, { approved: "yes" }, { approved: true, imput: { n: 1 } }, { value: true }]) {
      // The AI SDK has only yes and no, so `respond` throws for what is neither.
      if (chat.framework === "ai" && !("imput" in unclear || "value" in unclear)) {
        await assert.rejects(chat.answer(held, unclear), /an answer needs/);
        continue;
      }
      held = await chat.answer(held, unclear);
      assert.match(pauseIn(held).error?.message ?? "", /takes `approved: true`/);
    }
    assert.equal(chat.read("log"), undefined);
    assert.deepEqual(values(await chat.answer(held, YES)), [{ n: 100 }]);
  },

  async "a model cannot answer for a person"(chat) {
    const held = await chat.say([["waits_gated", { n: 1, resumeData: YES }]]);
    await chat.restart();
    if (chat.framework === "ai") seen(await chat.answer(held, { approved: false }));
    else assert.match(held.text, /only a person/);
    assert.equal(chat.read("log"), undefined);
  },

  async "a suspension takes a value that fits"(chat) {
    const held = await chat.say([["expenses_submit", PEN]]);
    const { kind, message, payload, resume_schema } = pauseIn(held);
    assert.deepEqual([kind, message, payload], ["input", "Approve this expense?", PEN]);
    assert.match(JSON.stringify(resume_schema), /comment/);
    await chat.restart();
    const bare = await chat.answer(held, YES);
    assert.match(pauseIn(bare).error?.message ?? "", /takes a `value`/);
    const unfit = await chat.answer(bare, { value: { approved: "perhaps" } });
    assert.equal(pauseIn(unfit).error?.kind, "invalid_input");
    assert.deepEqual(values(await chat.answer(unfit, { value: { approved: false } })), [{ approved: false }]);
    assert.equal(chat.read("expenses.log"), 'submitted "pen" 2\nrejected "pen"\n');
  },

  async "a declined question goes back to the tool, whose result the model gets"(chat) {
    const held = await chat.say([["waits_question"]]);
    assert.equal(pauseIn(held).kind, "question");
    await chat.restart();
    const reply = await chat.answer(held, { approved: false, reason: "private" });
    assert.deepEqual(seen(reply), [{ type: "text", value: "declined: private" }]);
  },

  async "staged changes show their diff, and some can be left out"(chat) {
    const held = await chat.say([["drafts_add", { text: "a draft" }]], [["drafts_add", { text: "a better one" }]]);
    const pause = pauseIn(held);
    assert.ok(pause.kind === "changes" && pause.payload.diff.includes("+a draft"));
    await chat.restart();
    const next = await chat.answer(held, { approved: true, leaveOut: ["/notes/1.md"] });
    assert.deepEqual([await chat.elsewhere.files.list("/notes"), pauseIn(next).error], [[], undefined]);
    assert.match(JSON.stringify(seen(await chat.answer(next, YES))[0]), /notes\/1\.md/);
    assert.equal(chat.read("notes/1.md"), "a better one");
  },

  async "one call waits for approval, a value and a review, and the model sees one result"(chat) {
    const first = await chat.say([["audited_submit", PEN]], [["notes_add", { text: "after" }]]);
    const second = await chat.answer(first, YES);
    await chat.restart();
    const third = await chat.answer(second, { value: YES });
    const asked = [first, second, third].map(pauseIn).map(({ kind, number }) => `${number} ${kind}`);
    assert.deepEqual(asked, ["1 approval", "2 input", "3 changes"]);
    assert.deepEqual(values(await chat.answer(third, YES)), [YES, { id: 1 }]);
    assert.equal(chat.read("expenses.log"), 'submitted "pen" 2\napproved "pen"\n');
  },

  async "an answer does not land on a later wait"(chat) {
    const first = await chat.say([["waits_rounds", { n: 2 }]]);
    await chat.restart();
    await chat.elsewhere.resume(await chat.openWait(), 10);
    const second = await chat.answer(first, { value: 11 });
    assert.deepEqual([pauseIn(second).number, pauseIn(second).error], [2, undefined]);
    assert.deepEqual(values(await chat.answer(second, { value: 20 })), [[10, 20]]);
  },

  async "the model is told what happened if someone else has answered"(chat) {
    const held = await chat.say([["waits_gated", { n: 3 }]]);
    await chat.restart();
    done(await chat.elsewhere.approve(await chat.openWait()));
    assert.deepEqual(values(await chat.answer(held, { approved: false })), [{ n: 3 }]);
    assert.equal(chat.read("log"), "gated 3\n");
  },

  async "a cancelled call is not begun anew by a yes"(chat) {
    const held = await chat.say([["waits_gated"]]);
    await chat.elsewhere.cancel(pauseIn(held).run);
    await chat.restart();
    assert.match(JSON.stringify(seen(await chat.answer(held, YES))), /cancelled: /);
    assert.equal(chat.read("log"), undefined);
  },

  async "a caller's token is refused, and collects an approver's answer"(chat) {
    chat.token = stage.project.token("--tenant", chat.tenant);
    const held = await chat.say([["waits_gated", { n: 4 }]]);
    await chat.restart();
    const refused = await chat.answer(held, YES);
    assert.equal(pauseIn(refused).error?.kind, "denied");
    await chat.elsewhere.approve(await chat.openWait());
    assert.deepEqual(values(await chat.answer(refused, YES)), [{ n: 4 }]);
  },

  async "of parallel calls, some pause and some do not"(chat) {
    const held = await chat.say([
      ["waits_gated", { n: 1 }],
      ["notes_add", { text: "free" }],
      ["waits_gated", { n: 1 }],
      ["waits_rounds", { n: 2 }],
    ]);
    await chat.restart();
    // The AI SDK shows a turn's pauses together, and Mastra one by one.
    const answers: object[] = [YES, { approved: false, reason: "once is enough" }, { value: 5 }, { value: 6 }];
    let reply = held;
    while (reply.paused.length > 0) reply = await chat.answer(reply, ...answers.splice(0, reply.paused.length));
    const results = seen(reply).map((result) => JSON.stringify(result));
    assert.deepEqual([results.length, answers], [4, []]);
    for (const part of ['{"n":1}', '{"id":1}', "once is enough", "[5,6]"]) {
      assert.ok(results.join().includes(part), `${part} in ${results}`);
    }
    assert.equal(chat.read("log")?.match(/gated/g)?.length, 1);
    assert.equal(chat.read("notes/2.md"), undefined);
  },

  async "an id that comes again in later turns and threads is a new call"(chat) {
    const add: Call[] = [["notes_add", { text: "same" }]];
    assert.deepEqual(values(await chat.say(add, add)), [{ id: 1 }, { id: 2 }]);
    const first = await chat.say([["waits_gated"]]);
    await chat.restart();
    seen(await chat.answer(first, YES));
    const second = await chat.say([["waits_gated"]]);
    assert.notEqual(pauseIn(second).run, pauseIn(first).run);
    assert.equal(chat.read("log"), "gated 100\n");
    seen(await chat.answer(second, { approved: false }));
    chat.thread = "second";
    assert.deepEqual(values(await chat.say(add, add)), [{ id: 3 }, { id: 4 }]);
  },

  async "an integer that the framework has rounded is refused"(chat) {
    const reply = await chat.say([["waits_free", { n: 2 ** 60 }]]);
    assert.match(String(values(reply)[0]), /^invalid_input: .*"n".*as a string/);
  },

  async "the model gets its own view, images, and failures that it can go on from"(chat) {
    await chat.elsewhere.files.upload("/pixel.png", Buffer.from(PIXEL, "base64"));
    const reply = await chat.say(
      [["notes_add", { text: "" }]],
      [["notes_list"]],
      [["workspace_read_file", { path: "/pixel.png" }]],
      [["sees_show"]],
    );
    const [failure, list, image, context] = seen(reply);
    assert.equal(failure?.type, "error-text");
    assert.match(String(failure.value), /^invalid_input: .*text/s);
    assert.deepEqual(list?.value, { count: 0, latest: [] });
    assert.equal(image?.type, "content");
    const picture = (image.value as { type: string; mediaType: string }[]).at(-1);
    assert.deepEqual([picture?.type, picture?.mediaType], ["file", "image/png"]);
    assert.ok(JSON.stringify(picture).includes(PIXEL));
    assert.match(JSON.stringify(context), /"toolCallId":"call_3"/);
  },
};

const frameworks = ["ai", "mastra"] as const;
const stage = new Stage(frameworks.length * Object.keys(scenarios).length + 1);
before(() => stage.start());
after(() => stage.kill());

describe("across a restart", { concurrency: true }, () => {
  for (const framework of frameworks) {
    for (const [index, [name, scenario]] of Object.entries(scenarios).entries()) {
      it(`${framework}: ${name}`, async () => {
        const chat = new Chat(framework, `${framework}-${index}`);
        // One that has failed must not hold up the others.
        await scenario(chat).finally(() => chat.hasRestarted || chat.restart());
      });
    }
  }

  it("Mastra's recovery of a durable agent runs no call twice", async () => {
    const chat = new Chat("durable", "recovered");
    const add: Call[] = [["notes_add", { text: "once" }]];
    const stalled = await chat.say(add, add, add).finally(() => chat.restart());
    assert.deepEqual(values(await chat.answer(stalled)), [{ id: 1 }, { id: 2 }, { id: 3 }]);
    assert.equal(chat.read("notes/4.md"), undefined);
  });
});

it("no wait's id is in a prompt, or in what a framework has saved", async () => {
  const { url, token } = stage.server;
  const page = await fetch(`${url}/v1/runs?limit=200`, { headers: { authorization: `Bearer ${token}` } });
  const { runs } = (await page.json()) as { runs: { run: string }[] };
  const moments = (await Promise.all(runs.map(({ run }) => stage.operator.run(run)))).flatMap((run) => run.timeline);
  const ids = moments.flatMap((moment) => (moment.event === "waiting" ? [moment.wait] : []));
  assert.ok(ids.length > 40);

  const files = readdirSync(stage.folder);
  assert.ok(files.includes("prompts.jsonl") && files.includes("mastra.db"));
  for (const file of files) {
    const bytes = readFileSync(join(stage.folder, file));
    assert.deepEqual(
      ids.filter((id) => bytes.includes(id)),
      [],
      file,
    );
  }
  assert.doesNotMatch(readFileSync(join(stage.folder, "prompts.jsonl"), "utf8"), /_witfold_|waits for a person/);
});
