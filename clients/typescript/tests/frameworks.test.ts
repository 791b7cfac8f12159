// What only one of the frameworks has: streams to a browser, settings for each run, and its own ways to resume.

import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { Agent } from "@mastra/core/agent";
import { createDurableAgent } from "@mastra/core/agent/durable";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import type { FullOutput } from "@mastra/core/stream";
import {
  convertToModelMessages,
  generateText,
  isStepCount,
  type ModelMessage,
  readUIMessageStream,
  streamText,
  ToolLoopAgent,
  type UIMessage,
} from "ai";
import { simulateReadableStream } from "ai/test";
import * as forAi from "witfold/ai";
import { Witfold, WitfoldError } from "witfold/client";
import * as forMastra from "witfold/mastra";
import { z } from "zod";
import { failureKind, Project } from "./support/project.ts";
import { type Call, script, scriptedModel } from "./support/scripted-model.ts";

const project = new Project();
const host = await Witfold.start(project.folder);
after(() => host.close());

const open = async (tenant: string) => (await host.tenant(tenant).waits()).map(({ waiting }) => waiting.kind);
const openSchemas = async () =>
  (await host.tools("openai")).flatMap(({ function: tool }) => (tool.name === "run_status" ? [] : [tool.parameters]));

describe("the AI SDK", () => {
  async function generate(tenant: string, messages: ModelMessage[], more = {}) {
    const settings = await forAi.witfoldTools(host.tenant(tenant));
    return generateText({ model: scriptedModel(), messages, stopWhen: isStepCount(9), ...settings, ...more });
  }

  async function hold(tenant: string, call: Call) {
    const asked: ModelMessage = { role: "user", content: script([call]) };
    const { content, responseMessages } = await generate(tenant, [asked]);
    const request = content.find((part) => part.type === "tool-approval-request") ?? assert.fail("no pause");
    const answered = (response: object) =>
      structuredClone([
        asked,
        ...responseMessages,
        { role: "tool", content: [{ type: "tool-approval-response", approvalId: request.approvalId, ...response }] },
      ]) as ModelMessage[];
    return { request, answered };
  }

  it("streams every wait to a browser as a request for approval, and takes its responses", async () => {
    const steps: Call[][] = [[["audited_submit", { item: "pen", amount: 2 }]], [["waits_question"]], [["notes_list"]]];
    const asked: UIMessage = { id: "1", role: "user", parts: [{ type: "text", text: script(...steps) }] };
    let reply: UIMessage | undefined;
    async function send() {
      const settings = await forAi.witfoldTools(host.tenant("browser"));
      const history = reply ? [asked, reply] : [asked];
      const messages = await convertToModelMessages(history, { tools: settings.tools });
      const result = streamText({ model: scriptedModel(), messages, stopWhen: isStepCount(9), ...settings });
      const stream = result.toUIMessageStream({ originalMessages: history });
      for await (reply of readUIMessageStream({ stream, message: reply, terminateOnError: true }));
      return reply?.parts.at(-1);
    }

    for (const [kind, response] of [
      ["approval", { approved: true, reason: "Fine by me" }],
      ["input", { approved: true, reason: JSON.stringify({ value: { approved: true } }) }],
      ["changes", { approved: true }],
      ["question", { approved: false, reason: "private" }],
    ] as const) {
      const part = await send();
      assert.ok(part?.type === "dynamic-tool" && part.state === "approval-requested", JSON.stringify(part));
      assert.equal(JSON.parse(part.approval.requestReason ?? "").kind, kind);
      Object.assign(part, { state: "approval-responded", approval: { ...part.approval, ...response } });
    }
    const last = await send();
    const seen = JSON.parse(last?.type === "text" ? last.text : "").map(({ value }: { value: unknown }) => value);
    assert.deepEqual(seen, [{ approved: true }, "declined: private", { count: 0, latest: [] }]);
  });

  it("takes the tenant from an agent's call options, and gives the program the whole output", async () => {
    const model = scriptedModel();
    const agent = new ToolLoopAgent({
      model,
      callOptionsSchema: z.object({ tenant: z.string() }),
      prepareCall: async ({ options, ...call }) => ({
        ...call,
        ...(await forAi.witfoldTools(host.tenant(options.tenant), { threadId: "t" })),
      }),
    });
    const { steps } = await agent.generate({
      prompt: script([["sees_show"], ["notes_list"]]),
      options: { tenant: "each" },
    });
    const [context, list] = steps[0]?.toolResults.map(({ output }) => JSON.stringify(output)) ?? [];
    assert.match(context ?? "", /"tenant":"each".*"threadId":"t"|"threadId":"t".*"tenant":"each"/);
    assert.match(list ?? "", /"output":\{"notes":\[\]\}/);
    const offered = model.doGenerateCalls[0]?.tools?.map((tool) => tool.type === "function" && tool.inputSchema);
    assert.deepEqual(offered, await openSchemas());
  });

  it("takes an id that comes again in the next step for a new call", async () => {
    const gated: Call[] = [["waits_gated", { n: 1 }, "call_0"]];
    const messages: ModelMessage[] = [{ role: "user", content: script(gated, gated, gated) }];
    for (const approved of [true, false, true]) {
      const { content, responseMessages } = await generate("repeats", messages);
      const request = content.find((part) => part.type === "tool-approval-request") ?? assert.fail("no pause");
      messages.push(...responseMessages, { role: "tool", content: [forAi.respond(request, { approved })] });
    }
    assert.equal(JSON.parse((await generate("repeats", messages)).text).length, 3);
    assert.deepEqual([project.read("repeats", "log"), await open("repeats")], ["gated 1\ngated 1\n", []]);
  });

  it("answers one wait only, however often a resume is replayed", async () => {
    const { answered } = await hold("replayed", ["waits_rounds", { n: 2 }]);
    for (let round = 0; round < 2; round++) {
      const { content } = await generate("replayed", answered({ approved: true, reason: '{"value":1}' }));
      const request = content.find((part) => part.type === "tool-approval-request");
      assert.equal(request && forAi.pauseOf(request)?.number, 2);
    }
  });

  it("begins nothing anew for a run that it cannot find, and takes broken terms for no yes", async () => {
    const { answered } = await hold("owner", ["waits_gated"]);
    assert.match((await generate("intruder", answered({ approved: true }))).text, /not_found: /);
    await generate("owner", answered({ approved: true, reason: '{"input": {"n": 5}' }));
    assert.deepEqual([await open("owner"), await open("intruder")], [["approval"], []]);
  });

  it("makes no yes of an answer whose fields are missing", () => {
    for (const answer of [{ approved: undefined }, { value: undefined }]) {
      assert.throws(() => forAi.respond({ approvalId: "a" }, answer as never), /an answer needs/);
    }
  });

  it("shows the host's pause again if the one that was answered is altered", async () => {
    const { request, answered } = await hold("altered", ["waits_gated", { n: 900 }]);
    const shown = JSON.stringify({ ...forAi.pauseOf(request), input: { n: 9 } });
    const swap = (_: string, value: unknown) => (value === request.reason ? shown : value);
    const { content } = await generate("altered", JSON.parse(JSON.stringify(answered({ approved: true }), swap)));
    const pause = forAi.pauseOf(content.find((part) => part.type === "tool-approval-request") ?? {});
    assert.deepEqual([pause?.input, pause?.error?.kind], [{ n: 900 }, "conflict"]);
    assert.equal(project.read("altered", "log"), undefined);
  });

  it("keeps every digit of a value that a browser has written with spaces", async () => {
    const { request, answered } = await hold("digits", ["waits_rounds", { n: 1 }]);
    const view = host.tenant("digits");
    let sent: unknown;
    const resume = view.resume.bind(view);
    view.resume = (wait, value) => {
      sent = value;
      return resume(wait, 1);
    };
    const messages = answered({ approved: true, reason: '{ "value": 9007199254740993 }' });
    await generate("digits", messages, await forAi.witfoldTools(view));
    assert.deepEqual([sent, (await view.outcome(forAi.pauseOf(request)?.run ?? "")).status], [2n ** 53n + 1n, "done"]);
  });

  it("makes no call of a reply that is cut off, as its result would be lost", async () => {
    const [model, whole] = [scriptedModel(), scriptedModel()];
    model.doGenerate = async (options) => ({
      ...(await whole.doGenerate(options)),
      finishReason: { unified: "length", raw: undefined },
    });
    const call = { type: "tool-call", toolCallId: "a", toolName: "waits_free", input: "{}" } as const;
    model.doStream = async () => ({
      stream: simulateReadableStream({ chunks: [call, { type: "error", error: "overloaded" } as const] }),
    });
    const settings = { model, prompt: script([["waits_free"]]), ...(await forAi.witfoldTools(host.tenant("cut"))) };
    assert.equal((await generateText(settings)).finishReason, "length");
    await streamText({ ...settings, onError() {} }).consumeStream();
    assert.equal(project.read("cut", "log"), undefined);
  });

  it("keeps a turn's results if the host goes away in the middle of it", async () => {
    const view = host.tenant("away");
    const call = view.call.bind(view);
    view.call = (tool, ...rest) =>
      tool === "notes_list" ? Promise.reject(new WitfoldError("unreachable", "away")) : call(tool, ...rest);
    const asked: ModelMessage = { role: "user", content: script([["waits_free", { n: 1 }], ["notes_list"]]) };
    const { text } = await generate("away", [asked], await forAi.witfoldTools(view));
    assert.deepEqual(JSON.parse(text), [
      { type: "json", value: { n: 1 } },
      { type: "error-text", value: "unreachable: away" },
    ]);
  });

  it("passes on a decline that the user's next message follows", async () => {
    const { request, answered } = await hold("moved-on", ["waits_gated"]);
    const output = { type: "execution-denied" } as const;
    const result = { type: "tool-result", toolCallId: "call_0", toolName: "waits_gated", output } as const;
    const next: ModelMessage = { role: "user", content: script([["notes_add", { text: "next" }]]) };
    const { text } = await generate("moved-on", [
      ...answered({ approved: false }),
      { role: "tool", content: [result] },
      next,
    ]);
    assert.match(text, /"id":1/);
    assert.equal(failureKind(await host.outcome(forAi.pauseOf(request)?.run ?? "")), "declined");
  });

  it("throws rather than lose a decline", async () => {
    const { answered } = await hold("careless", ["waits_gated"]);
    const stripped = JSON.parse(
      JSON.stringify(answered({ approved: false }), (key, it) => (key === "reason" ? undefined : it)),
    );
    await assert.rejects(generate("careless", stripped), /has lost its `reason`/);
    const asked: ModelMessage[] = [{ role: "user", content: script([["waits_gated"]]) }];
    await assert.rejects(generate("careless", asked, { prepareStep: undefined }), /prepareStep/);
  });

  it("cancels the run of a call that is aborted", async () => {
    const [view, stop] = [host.tenant("aborted"), new AbortController()];
    // The abort comes when the host has begun to wait, and before the agent has heard of it.
    const call = view.call.bind(view);
    let run = "";
    view.call = async (...args: Parameters<typeof call>) => {
      ({ run } = await call(...args));
      stop.abort();
      throw stop.signal.reason;
    };
    const settings = { model: scriptedModel(), abortSignal: stop.signal, ...(await forAi.witfoldTools(view)) };
    await assert.rejects(generateText({ prompt: script([["waits_gated"]]), ...settings }), { name: "AbortError" });
    assert.equal(failureKind(await view.outcome(run)), "cancelled");
  });
});

describe("Mastra", () => {
  async function agentOf(tenant: string, model = scriptedModel(), view = host.tenant(tenant)) {
    const tools = await forMastra.witfoldTools(view);
    const agent = new Agent({ id: tenant, name: tenant, instructions: "", model, tools });
    new Mastra({ agents: { agent }, storage: new InMemoryStore(), logger: false });
    return agent;
  }

  const answerTo = (held: Pick<FullOutput, "suspendPayload">, answer: forMastra.Answer) =>
    forMastra.respond(held.suspendPayload.suspendPayload, answer);

  it("streams a wait as a suspension, and takes Mastra's own decline", async () => {
    const agent = await agentOf("streamed");
    const { fullStream, runId } = await agent.stream(script([["waits_gated", { n: 1 }]]));
    const pauses: forMastra.Pause[] = [];
    for await (const chunk of fullStream) {
      if (chunk.type === "tool-call-suspended") pauses.push(chunk.payload.suspendPayload);
    }
    const [yes, ...more] = pauses.map((pause) => forMastra.respond(pause, { approved: true }));
    assert.deepEqual(more, []);
    assert.match(await (await agent.resumeStream(yes, { runId })).text, /"n":1/);

    const held = await agent.generate(script([["waits_gated", { n: 2 }]]));
    const { text } = await agent.declineToolCallGenerate({ runId: held.runId ?? "", reason: "not today" });
    assert.match(text, /declined: .*not today/);
    assert.equal(project.read("streamed", "log"), "gated 1\n");
  });

  it("answers one wait only, however often a resume is replayed", async () => {
    const agent = await agentOf("twice");
    const { runId, suspendPayload } = await agent.generate(
      script([["waits_rounds", { n: 2 }]], [["waits_rounds", { n: 1 }]]),
    );
    const resume = async (data: object) => (await agent.resumeGenerate(data, { runId })).suspendPayload.suspendPayload;
    const first = forMastra.respond(suspendPayload.suspendPayload, { value: 1 });
    const second = await resume(first);
    for (const replayed of [first, { value: 1 }]) assert.equal((await resume(replayed)).error.kind, "conflict");
    const ofNextCall = await resume(forMastra.respond(second, { value: 2 }));
    assert.deepEqual([ofNextCall.number, (await resume(first)).error.kind], [1, "conflict"]);
    const { text } = await agent.resumeGenerate(forMastra.respond(ofNextCall, { value: 3 }), { runId });
    assert.match(text, /\[1,2\].*\[3\]/);
  });

  it("passes on a tool's own field whose name Mastra takes for itself", async () => {
    const [view, model] = [host.tenant("fields"), scriptedModel()];
    const parameters = { type: "object", properties: { resumeData: {}, _background: {} }, required: ["resumeData"] };
    view.tools = async () => [{ function: { name: "waits_gated", description: "", parameters } }] as never;
    const agent = await agentOf("fields", model, view);
    const held = await agent.generate(
      script([["waits_gated", { n: 1, resumeData_field: "a CV", _background_field: 2 }]]),
    );
    assert.match(
      JSON.stringify(model.doGenerateCalls[0]?.tools),
      /"resumeData_field":.*"required":\["resumeData_field"\]/,
    );
    assert.deepEqual(held.suspendPayload.suspendPayload.input, { n: 1, resumeData: "a CV", _background: 2 });
  });

  it("runs each of the calls that have one id and one input", async () => {
    const agent = await agentOf("alike");
    const free: Call[] = [["waits_free", { n: 1 }, "call_0"]];
    for (let run = 0; run < 2; run++) await agent.generate(script(free, free), { maxSteps: 3, runId: "same" });
    assert.equal(project.read("alike", "log"), "free 1\n".repeat(6));
  });

  it("takes an id that comes again in the next step for a new call", async () => {
    const agent = await agentOf("recurs");
    const gated: Call[] = [["waits_gated", { n: 1 }, "call_0"]];
    const { runId, ...held } = await agent.generate(script(gated, gated));
    assert.equal((await agent.resumeGenerate(answerTo(held, { approved: true }), { runId })).finishReason, "suspended");
    const { text } = await agent.resumeGenerate({ approved: false }, { runId });
    assert.match(JSON.parse(text).at(-1).value, /^declined: /);
    assert.deepEqual([project.read("recurs", "log"), await open("recurs")], ["gated 1\n", []]);
  });

  it("lets a person answer a durable agent, and not its model", async () => {
    const agent = createDurableAgent({ agent: await agentOf("durable") });
    new Mastra({ agents: { agent }, storage: new InMemoryStore(), logger: false });
    const forged = await agent.generate(script([["waits_gated", { n: 1, resumeData: { approved: true } }]]));
    assert.match(forged.text, /only a person/);
    const { runId = "", ...held } = await agent.generate(
      script([
        ["waits_gated", { n: 2 }],
        ["waits_free", { n: 3 }],
      ]),
    );
    await agent.resumeGenerate(answerTo(held, { approved: true }), { runId });
    assert.deepEqual([project.read("durable", "log"), await open("durable")], ["gated 2\nfree 3\n", []]);
  });

  it("lets a person answer a sub-agent, and takes no yes that its supervisor's model could send", async () => {
    const settings = { id: "boss", name: "boss", instructions: "", model: scriptedModel() };
    const boss = new Agent({ ...settings, agents: { clerk: await agentOf("clerk") } });
    new Mastra({ agents: { boss }, storage: new InMemoryStore(), logger: false });
    const { runId } = await boss.generate(script([["agent-clerk", { prompt: script([["waits_gated", { n: 1 }]]) }]]));
    const held = await boss.resumeGenerate({ approved: true }, { runId });
    assert.deepEqual(await open("clerk"), ["approval"]);
    assert.throws(() => answerTo(held, { approved: true }), /innermost/);
    await boss.resumeGenerate(answerTo(held.suspendPayload, { approved: true }), { runId });
    assert.equal(project.read("clerk", "log"), "gated 1\n");
  });

  it("neither approves nor calls again on a resume with no clear data", async () => {
    const agent = await agentOf("vague");
    const { runId } = await agent.generate(script([["expenses_submit", { item: "pen", amount: 2 }]]));
    for (const data of [undefined, null, true, "yes"]) {
      assert.equal((await agent.resumeGenerate(data, { runId })).finishReason, "suspended");
    }
    assert.deepEqual(await open("vague"), ["input"]);
    assert.equal(project.read("vague", "expenses.log"), 'submitted "pen" 2\n');
  });

  it("gives a provider the host's schemas as they are, the tool its thread, and the program the whole output", async () => {
    const model = Object.assign(scriptedModel(), { provider: "openai.chat", modelId: "gpt-4o" });
    const agent = await agentOf("whole", model);
    const memory = { thread: "t", resource: "ada" };
    const { toolResults } = await agent.generate(script([["sees_show"], ["notes_list"]]), { memory });
    const results = JSON.stringify(toolResults.map(({ payload }) => payload.result));
    assert.match(results, /"threadId":"t"/);
    assert.match(results, /"output":\{"notes":\[\]\}/);
    const offered = model.doGenerateCalls[0]?.tools?.map((tool) => tool.type === "function" && tool.inputSchema);
    assert.deepEqual(offered, await openSchemas());
  });
});
