import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { after, describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { verifyNotice, Witfold } from "witfold/client";
import { done, failureKind, Project, waitOf } from "./support/project.ts";
import { startProxy } from "./support/proxy.ts";

const SECRET = `whsec_${Buffer.alloc(32, 7).toString("base64")}`;
const receiver = http.createServer();
await once(receiver.listen(0, "127.0.0.1"), "listening");

const project = new Project(`
[[notify]]
url = "http://127.0.0.1:${(receiver.address() as AddressInfo).port}"
secret = "${SECRET}"
tenants = ["notified"]
events = ["wait.opened"]
`);
const host = await Witfold.start(project.folder);
const proxy = await startProxy(host.url);
after(async () => {
  proxy.close();
  receiver.close().closeAllConnections();
  await host.close();
});

describe("calls", () => {
  it("lists tools in a format, and within toolsets", async () => {
    const reading = host.tenant("acme", { toolsets: ["reading"] });
    assert.deepEqual(
      (await reading.tools("openai")).map((tool) => tool.function.name),
      ["notes_list", "run_status"],
    );
    assert.equal(failureKind(await reading.call("notes_add", { text: "hi" })), "not_found");
    assert.ok((await host.tools()).some(({ name }) => name === "notes_add"));
  });

  it("gives a tool's failure as a value", async () => {
    assert.equal(failureKind(await host.call("notes_add", { text: "" })), "invalid_input");
    for (const name of ["..", "a/../b", "notes_list?x#y", "%", "é"]) {
      assert.equal(failureKind(await host.call(name)), "not_found");
    }
  });

  it("passes the tenant and every context, which a private host's rules trust", async () => {
    const trial = host.tenant("a&b=c é", { context: { plan: "trial" } });
    const seen = done(await trial.call<Record<string, unknown>>("sees_show", {}, { agent: { threadId: "t" } })).output;
    assert.deepEqual([seen.tenant, seen.request], ["a&b=c é", { plan: "trial" }]);
    assert.match(JSON.stringify(seen.agent), /"threadId":"t"/);
    assert.equal(waitOf(await trial.call("notes_list")).kind, "approval");
    assert.equal(done(await host.call<{ tenant: string }>("sees_show")).output.tenant, "default");
  });

  it("changes no value", async () => {
    const big = 2n ** 63n - 1n;
    const patch = { big, list: [-big, 1.5, 1e21, 9007199254740991], text: `\\":${big},"`, é: null };
    assert.deepEqual(done(await host.call("sees_merge", patch, { workflow: { state: {} } })).state, patch);
    for (const odd of [Number.NaN, -1 / 0, [undefined], new Map([[1, 2]]), new Date(Number.NaN), () => 1]) {
      await assert.rejects(host.call("sees_merge", { odd }), /JSON cannot hold/);
    }
  });

  it("runs a call once for each key, and finds it by that", async () => {
    const [view, idempotencyKey] = [host.tenant("keys"), "注文 17?#%+é"];
    assert.equal(await view.runByKey(idempotencyKey), undefined);
    const first = await view.call("notes_add", { text: "hi" }, { idempotencyKey });
    assert.deepEqual(await view.call("notes_add", { text: "hi" }, { idempotencyKey }), first);
    assert.equal((await view.runByKey(idempotencyKey))?.run, first.run);
    await assert.rejects(view.call("notes_list", {}, { idempotencyKey: "padded " }), TypeError);
  });

  it("stores no run of a private host's plain call", async () => {
    await assert.rejects(host.run((await host.call("notes_list")).run), { kind: "not_found" });
  });

  it("has a link to a private host's page", () => {
    assert.ok(host.signIn?.startsWith(`${host.url}/`));
  });

  it("refuses a scope that would widen to everything", () => {
    assert.throws(() => host.tenant(undefined as never), TypeError);
    assert.throws(() => host.tenant("acme", { toolsets: [] }), TypeError);
  });

  it("throws for a bad token, and never shows one", async () => {
    const stranger = new Witfold(host.url, "wft_not_for_logs");
    const error = await stranger.tools().catch((thrown) => thrown);
    assert.deepEqual([error.name, error.kind, error.status], ["WitfoldError", "denied", 401]);
    assert.doesNotMatch(inspect([stranger, host, error], { depth: null, showHidden: true }), /wft_/);
    await stranger.close();
    await assert.rejects(stranger.tools(), /closed/);
  });
});

describe("waits", () => {
  it("approves with an edit, declines, resumes and cancels", async () => {
    const view = host.tenant("answers");
    const wait = waitOf(await view.call("waits_gated", { n: 1 }));
    await assert.rejects(view.approve(wait, { input: { n: "many" } }), { kind: "invalid_input", status: 400 });
    await assert.rejects(view.approve(wait, { leave_out: [] } as never), TypeError);
    assert.deepEqual(done(await view.approve(wait, { input: { n: 2 } })).output, { n: 2 });
    await assert.rejects(view.approve(wait), { kind: "conflict", status: 409 });

    assert.equal(failureKind(await view.decline(waitOf(await view.call("waits_gated")).id, "no")), "declined");
    assert.equal(
      done(await view.resume(waitOf(await view.call("waits_question")), { name: "Ada" })).output,
      "hello Ada",
    );
    assert.equal((await view.cancel((await view.call("waits_gated")).run)).error.kind, "cancelled");
    assert.equal(project.read("answers", "log"), "gated 2\n");
  });

  it("leaves files out of staged changes", async () => {
    const view = host.tenant("partly");
    done(await view.approve(waitOf(await view.call("drafts_add", { text: "x" })), { leaveOut: ["/notes/1.md"] }));
    assert.deepEqual(await view.files.list("/notes"), []);
  });

  it("keeps a tenant's view from another's runs", async () => {
    const held = await host.tenant("ours").call("waits_gated");
    const theirs = host.tenant("theirs");
    for (const attempt of [
      () => theirs.run(held.run),
      () => theirs.approve(waitOf(held)),
      () => theirs.cancel(held.run),
    ]) {
      await assert.rejects(attempt, { kind: "not_found" });
    }
    assert.deepEqual(await theirs.waits(), []);
    assert.ok((await host.waits()).some(({ run }) => run === held.run));
  });

  it("lists more waits than a page holds", async () => {
    const view = host.tenant("crowd");
    for (let n = 0; n < 201; n++) waitOf(await view.call("waits_gated", { n }));
    assert.equal(new Set((await view.waits()).map(({ waiting }) => waiting.id)).size, 201);
  });

  it("follows a run through its waits to its end", async () => {
    const view = host.tenant("followed");
    const [statuses, answers]: [string[], Promise<unknown>[]] = [[], []];
    for await (const run of view.follow((await view.call("waits_rounds", { n: 2 })).run)) {
      statuses.push(run.status);
      if (run.status === "waiting") answers.push(view.resume(run.waiting, statuses.length));
      else assert.deepEqual(done(run).output, [1, 2]);
    }
    await Promise.all(answers);
    assert.deepEqual(statuses, ["waiting", "waiting", "done"]);
  });

  it("follows new waits until it is aborted", async () => {
    const [view, stop] = [host.tenant("watched"), new AbortController()];
    const old = await view.call("waits_gated", { n: 1 });
    const waits = view.followWaits({ signal: stop.signal });
    assert.equal((await waits.next()).value.run, old.run);
    const [next, opened] = await Promise.all([waits.next(), view.call("waits_gated", { n: 2 })]);
    assert.equal(next.value.run, opened.run);
    const last = waits.next();
    setImmediate(() => stop.abort(new Error("enough")));
    await assert.rejects(last, /enough/);
  });
});

describe("files", () => {
  const { files } = host.tenant("files");

  it("keeps odd names as text", async () => {
    const names = ["%2E%2E", "...", "a b?c#d%e+f", "é文"];
    for (const name of names) await files.upload(`odd/${name}`, name);
    assert.deepEqual((await files.list("/odd")).map(({ name }) => name).sort(), names);
    for (const name of names) assert.equal(await text((await files.download(`/odd/${name}`)).body), name);
    assert.equal((await files.list("/", { search: "文" }))[0]?.path, "/odd/é文");
    await assert.rejects(files.download("/odd/../../runs"), { kind: "invalid_input" });
    await assert.rejects(files.download("/odd"), /is a folder/);
    await assert.rejects(files.delete("/odd"), { kind: "conflict" });
    assert.equal(await files.delete("/odd", { recursive: true }), 5);
  });

  it("writes on a condition", async () => {
    const { etag } = await files.upload("/plan.md", "one", { ifNoneMatch: "*" });
    await assert.rejects(files.upload("/plan.md", "two", { ifNoneMatch: "*" }), { kind: "conflict", status: 412 });
    await files.upload("/plan.md", new Blob(["three"]), { ifMatch: etag });
    await assert.rejects(files.delete("/plan.md", { ifMatch: etag }), { status: 412 });
    await assert.rejects(files.upload("/plan.md", "four", { ifMatch: null }), TypeError);
    assert.equal(project.read("files", "plan.md"), "three");
  });

  it("takes an ArrayBuffer, and refuses what is no content", async () => {
    assert.equal((await files.upload("/bytes", new ArrayBuffer(3))).size, 3);
    await assert.rejects(files.upload("/bytes", { a: 1 } as never), /must be text, bytes/);
  });

  it("streams both ways", async () => {
    const sent = createHash("sha256");
    async function* parts() {
      for (let index = 0; index < 128; index++) {
        const part = Buffer.alloc(65_536, index);
        sent.update(part);
        yield part;
      }
    }
    await files.upload("/large", parts());
    const { size, body } = await files.download("/large");
    assert.equal(size, 8 << 20);
    assert.equal(
      createHash("sha256")
        .update(await buffer(body))
        .digest("hex"),
      sent.digest("hex"),
    );
  });

  it("leaves no file if the source fails, and stops reading one that is refused", async () => {
    async function* broken() {
      yield Buffer.from("half");
      throw new Error("the disk is gone");
    }
    await assert.rejects(files.upload("/half", broken()), /^Error: the disk is gone/);
    await assert.rejects(files.download("/half"), { kind: "not_found" });
    async function* endless() {
      for (;;) yield Buffer.alloc(65_536);
    }
    await assert.rejects(files.upload("/half", endless(), { ifMatch: "*" }), { status: 412 });
  });
});

describe("retries", () => {
  const token = project.token("--tenant", "remote", "--role", "approver", "--files", "write");
  const remote = new Witfold(proxy.url, token);
  const gated = async (n: number) => waitOf(await remote.call("waits_gated", { n }));

  it("never runs a tool twice", async () => {
    for (const fault of [{ status: 429 }, "lose", { status: 502 }] as const) proxy.next("POST", fault);
    assert.deepEqual(done(await remote.call("notes_add", { text: "once" })).output, { id: 1 });
    assert.equal(project.read("remote", "notes/2.md"), undefined);
  });

  it("gives no key with retries off, and says that the reply was lost", async () => {
    proxy.next("POST", "lose");
    await assert.rejects(new Witfold(proxy.url, token, { retries: 0 }).call("notes_list"), { kind: "reply_lost" });
    assert.equal(proxy.requests.at(-1)?.headers["idempotency-key"], undefined);
  });

  it("gives up after its tries, or at once on a long Retry-After", async () => {
    const before = proxy.requests.length;
    for (const retryAfter of ["0", "0", "3600"]) proxy.next("GET", { status: 429, retryAfter });
    await assert.rejects(new Witfold(proxy.url, token, { retries: 1 }).tools(), { kind: "busy", status: 429 });
    await assert.rejects(remote.tools(), { kind: "busy" });
    assert.equal(proxy.requests.length - before, 3);
  });

  it("tells an unreachable host from a lost reply", async () => {
    const gone = await startProxy(host.url);
    gone.close();
    await assert.rejects(new Witfold(gone.url, token, { retries: 1 }).call("notes_list"), { kind: "unreachable" });
  });

  it("stays in doubt if the repeat of a lost request is turned away", async () => {
    const wait = await gated(6);
    const brief = await startProxy(host.url);
    brief.next("POST", "cut", () => host.approve(wait).then(brief.close));
    await assert.rejects(new Witfold(brief.url, token, { retries: 1 }).approve(wait), { kind: "reply_lost" });

    for (const fault of ["lose", { status: 429 }] as const) proxy.next("POST", fault);
    await assert.rejects(new Witfold(proxy.url, token, { retries: 1 }).call("notes_list"), { kind: "reply_lost" });
  });

  it("finds that an answer or a cancellation with a lost reply has counted", async () => {
    const [wait, doomed] = [await gated(1), await remote.call("waits_gated")];
    proxy.next("POST", "lose");
    assert.deepEqual(done(await remote.approve(wait, { input: { n: 2 } })).output, { n: 2 });
    proxy.next("POST", "lose");
    assert.equal((await remote.cancel(doomed.run)).error.kind, "cancelled");
  });

  it("takes no other answer for its own", async () => {
    const [first, second] = [await gated(3), await gated(4)];
    proxy.next("POST", "cut", () => host.approve(first));
    await assert.rejects(remote.approve(first), { kind: "conflict" });
    proxy.next("POST", "cut", () => remote.approve(second, { input: { n: 5 } }));
    await assert.rejects(remote.approve(second), { kind: "reply_lost" });
  });

  it("repeats a plain upload, but no conditional one and no deletion", async () => {
    proxy.next("PUT", "lose");
    await assert.rejects(remote.files.upload("/new", "one", { ifNoneMatch: "*" }), { kind: "reply_lost" });
    proxy.next("PUT", "cut");
    assert.equal((await remote.files.upload("/new", new Blob(["three"]))).size, 5);
    proxy.next("DELETE", "lose");
    await assert.rejects(remote.files.delete("/new"), { kind: "reply_lost" });
  });
});

it("gives the outcome of an answer that a full host has kept for later", async (test) => {
  const full = await Witfold.start(new Project('[host]\ncalls = 1\nqueue_time = "10ms"').folder);
  test.after(() => full.close());
  const slow = await full.call("waits_dawdle", { n: 500 });
  const wait = waitOf(await full.call("waits_gated", { n: 1 }));
  const dawdling = full.resume(waitOf(slow), true);
  while (["waiting", "answered"].includes((await full.run(slow.run)).status)) await sleep(10);
  assert.deepEqual(done(await full.approve(wait)).output, { n: 1 });
  await dawdling;
});

it("verifies a notice that the host has sent, and no other", async (test) => {
  const arrival = once(receiver, "request");
  const { run } = await host.tenant("notified").call("waits_gated");
  const [request, response] = (await arrival) as [http.IncomingMessage, http.ServerResponse];
  const [body, { headers }] = [await buffer(request), request];
  response.end();

  const notice = verifyNotice(SECRET, body, headers);
  assert.deepEqual([notice.type, notice.data.run, notice.id], ["wait.opened", run, headers["webhook-id"]]);
  const several = new Headers({
    ...(headers as object),
    "webhook-signature": `v1,old ${headers["webhook-signature"]}`,
  });
  assert.deepEqual(verifyNotice(SECRET, body.toString(), several), notice);

  assert.throws(() => verifyNotice(SECRET, `${body} `, headers), /signature is wrong/);
  assert.throws(() => verifyNotice(SECRET, body, { ...headers, "webhook-id": "other" }), /signature is wrong/);
  assert.throws(() => verifyNotice(SECRET, body, {}), /no header/);
  assert.throws(() => verifyNotice("", body, headers), TypeError);
  const later = Date.now() + 3_600_000;
  test.mock.method(Date, "now", () => later);
  assert.throws(() => verifyNotice(SECRET, body, headers), /check the clocks/);
});
