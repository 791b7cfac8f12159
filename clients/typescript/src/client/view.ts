/** The host's routes, for one tenant or for all that a token has. */

import { randomUUID } from "node:crypto";
import { type Abortable, type Connection, type Request, segment } from "./connection.ts";
import { counted, hasKind, WitfoldError } from "./errors.ts";
import { Files } from "./files.ts";
import { encode } from "./json.ts";
import { answerTo, isRecordOf, type SentAnswer } from "./recorded.ts";
import type { AgentContext, Definitions, Failed, JsonObject, OpenWait, Outcome, Run, WorkflowContext } from "./wire.ts";

/** Proxies commonly give up after 60 s. */
const POLL_SECONDS = 50;
const LARGEST_PAGE = 200;
const ROUTES = { approved: "approve", declined: "decline", resumed: "resume" };

export interface Scope {
  /** The request context of every call. */
  context?: JsonObject;
  /** Only the tools of these toolsets. */
  toolsets?: string[];
}

export interface CallOptions extends Abortable {
  agent?: AgentContext;
  workflow?: WorkflowContext;
  /** Of a tenant's calls with one key, one runs. By default it is random, if a lost reply would be retried. */
  idempotencyKey?: string;
}

export interface Approval {
  /** The whole input that the call gets in place of its own. */
  input?: JsonObject;
  /** `"run"`, or a duration such as `"1h"`. */
  remember?: string;
  /** The paths of staged changes that are not applied. */
  leaveOut?: string[];
}

interface ViewSettings extends Scope {
  tenant?: string;
  /** For the routes that need a tenant, where the token has them all and the view names none. */
  defaultTenant?: string;
}

interface WaitPage {
  runs: OpenWait[];
  unreadable: string[];
  next_since: string | null;
  version: string;
}

type WaitOrId = string | { id: string };

export class View {
  readonly files: Files;
  readonly #connection: Connection;
  readonly #settings: ViewSettings;
  readonly #home: string | undefined;

  constructor(connection: Connection, settings: ViewSettings) {
    // The host reads an empty list as no narrowing at all.
    if (settings.toolsets?.length === 0 || settings.toolsets?.some((name) => name === "" || name.includes(","))) {
      throw new TypeError("`toolsets` needs at least one name, and each by itself; leave it out for all tools");
    }
    this.#connection = connection;
    this.#settings = settings;
    this.#home = settings.tenant ?? settings.defaultTenant;
    this.files = new Files(connection, this.#home);
  }

  async tools<Format extends keyof Definitions = "mcp">(
    format?: Format,
    { signal }: Abortable = {},
  ): Promise<Definitions[Format][]> {
    const { context, toolsets } = this.#settings;
    const query = { tenant: this.#home, format, context: context && encode(context), toolsets: toolsets?.join(",") };
    return (await this.#get<{ tools: Definitions[Format][] }>("/v1/tools", query, signal)).tools;
  }

  /** `Output` is the caller's word on the tool's output, and is not checked here. */
  async call<Output = unknown>(tool: string, input: unknown = {}, options: CallOptions = {}): Promise<Outcome<Output>> {
    const {
      agent,
      workflow,
      signal,
      idempotencyKey = this.#connection.retriesLosses ? randomUUID() : undefined,
    } = options;
    const { context, toolsets } = this.#settings;
    const request = post(`/v1/tools/${segment(tool)}/call`, { input, context, toolsets, agent, workflow }, signal);
    if (idempotencyKey !== undefined) request.headers["idempotency-key"] = keyAsHeader(idempotencyKey);
    const isRepeatable = idempotencyKey !== undefined;
    return this.#connection.json({ ...request, query: { tenant: this.#home }, isRepeatable });
  }

  async run(id: string, { signal }: Abortable = {}): Promise<Run> {
    return this.#own(await this.#get(`/v1/runs/${segment(id)}`, {}, signal));
  }

  /** The run that a call with this idempotency key began, if it is still kept. This never begins one. */
  async runByKey(key: string, { signal }: Abortable = {}): Promise<Run | undefined> {
    return this.#get<Run>("/v1/runs/by-key", { key, tenant: this.#home }, signal).catch((error) => {
      if (hasKind(error, "not_found")) return undefined;
      throw error;
    });
  }

  /** Gives the run at each of its waits, beginning with one that is open now, and then at its end. */
  async *follow(id: string, { signal }: Abortable = {}): AsyncGenerator<Run & Outcome, void> {
    let run = await this.#settled(await this.run(id, { signal }), signal);
    while (run.status === "waiting") {
      yield run;
      const { id: shown } = run.waiting;
      do run = await this.#settled(await this.#changed(run, signal), signal);
      while (run.status === "waiting" && run.waiting.id === shown);
    }
    yield run;
  }

  /** The run's outcome, as soon as it waits or has ended. */
  async outcome(id: string, { signal }: Abortable = {}): Promise<Run & Outcome> {
    return this.#settled(await this.run(id, { signal }), signal);
  }

  /** All open waits, those of the oldest runs first. `run` has the rest of each. */
  async waits({ signal }: Abortable = {}): Promise<OpenWait[]> {
    return this.#withLaterPages(await this.#waitPage({}, signal), signal);
  }

  /** Gives each wait once: those that are open now, and then new ones as they open. */
  async *followWaits({ signal }: Abortable = {}): AsyncGenerator<OpenWait, never> {
    let known = new Set<string>();
    for (let page = await this.#waitPage({}, signal); ; ) {
      const open = await this.#withLaterPages(page, signal);
      yield* open.filter(({ waiting }) => !known.has(waiting.id));
      known = new Set(open.map(({ waiting }) => waiting.id));
      page = await this.#waitPage({ wait: POLL_SECONDS, after: page.version }, signal);
    }
  }

  async approve(wait: WaitOrId, options: Approval & Abortable = {}): Promise<Outcome> {
    const { input, remember, leaveOut, signal, ...unknown } = options;
    // A misspelt term would approve more than was meant.
    const [stray] = Object.keys(unknown);
    if (stray) throw new TypeError(`an approval takes \`input\`, \`remember\` and \`leaveOut\`, and no \`${stray}\``);
    const sent = { answer: "approved", input, remember, left_out: leaveOut } as const;
    return this.#answer(wait, { input, remember, leave_out: leaveOut }, sent, signal);
  }

  async decline(wait: WaitOrId, reason?: string, { signal }: Abortable = {}): Promise<Outcome> {
    return this.#answer(wait, { reason }, { answer: "declined", reason }, signal);
  }

  async resume(wait: WaitOrId, value: unknown, { signal }: Abortable = {}): Promise<Outcome> {
    return this.#answer(wait, { answer: value }, { answer: "resumed", value }, signal);
  }

  async cancel(id: string, { signal }: Abortable = {}): Promise<Failed> {
    if (this.#settings.tenant !== undefined) await this.run(id, { signal });
    return this.#once(post(`/v1/runs/${segment(id)}/cancel`, {}, signal), async (refusal) => {
      const run = await this.run(id, { signal });
      if (run.status === "failed" && run.error.kind === "cancelled") return run;
      throw refusal;
    });
  }

  async #answer(wait: WaitOrId, body: object, sent: SentAnswer, signal?: AbortSignal): Promise<Outcome> {
    const id = typeof wait === "string" ? wait : wait.id;
    const path = `/v1/waits/${segment(id)}`;
    const request = post(`${path}/${ROUTES[sent.answer]}`, body, signal);
    if (this.#settings.tenant !== undefined) this.#own(await this.#get(path, {}, signal));
    const outcome = await this.#once<Outcome>(request, async (refusal) => {
      const run = await this.#get<Run>(path, {}, signal);
      const recorded = answerTo(id, run);
      const { name } = await this.#get<{ name: string }>("/v1/me", {}, signal);
      if (recorded?.by !== name || recorded.answer !== sent.answer) throw refusal;
      if (isRecordOf(recorded, sent)) return this.#settled(run, signal);
      const why = "the reply was lost, and this token's answer is on record in another form; see the timeline of run";
      throw new WitfoldError("reply_lost", `${why} ${run.run}`, { cause: refusal });
    });
    if (outcome.status !== "failed" || outcome.error.kind !== "busy") return outcome;
    // That is not the end: the host keeps the answer, and goes on when it can.
    return this.outcome(outcome.run, { signal }).catch(counted(outcome.run));
  }

  /** For what counts only once. A repeat that comes too late may do so because its own first try counted. */
  async #once<T>(request: Request, recover: (refusal: WitfoldError) => Promise<T>): Promise<T> {
    return this.#connection.json<T>({ ...request, isRepeatable: true }).catch((doubt) => {
      const refusal = hasKind(doubt, "reply_lost") && doubt.cause;
      if (!(refusal instanceof WitfoldError) || refusal.status !== 409) throw doubt;
      return recover(refusal).catch((error) => {
        // A look that fails leaves the doubt as it was.
        throw error !== refusal && error instanceof WitfoldError && error.kind !== "reply_lost" ? doubt : error;
      });
    });
  }

  /** Ids reach every tenant that the token has, but a tenant's view keeps to its own. */
  #own(run: Run): Run {
    const { tenant = run.tenant } = this.#settings;
    if (tenant === run.tenant) return run;
    throw new WitfoldError("not_found", `tenant ${tenant} has no such run or wait`, { status: 404 });
  }

  async #settled(known: Run, signal?: AbortSignal): Promise<Run & Outcome> {
    let run = known;
    while (run.status === "answered" || run.status === "running") run = await this.#changed(run, signal);
    return run;
  }

  #changed({ run, revision }: Run, signal?: AbortSignal): Promise<Run> {
    return this.#get(`/v1/runs/${run}`, { wait: POLL_SECONDS, after: revision }, signal);
  }

  #waitPage(query: Request["query"], signal?: AbortSignal): Promise<WaitPage> {
    const filter = { tenant: this.#settings.tenant, state: "waiting", order: "oldest", limit: LARGEST_PAGE };
    return this.#get("/v1/runs", { ...filter, ...query }, signal);
  }

  async #withLaterPages(first: WaitPage, signal?: AbortSignal): Promise<OpenWait[]> {
    const waits: OpenWait[] = [];
    for (let page = first; ; page = await this.#waitPage({ since: page.next_since }, signal)) {
      waits.push(...page.runs);
      if (page.unreadable.length > 0) process.emitWarning(`witfold skips damaged runs: ${page.unreadable.join(", ")}`);
      if (page.next_since === null) return waits;
    }
  }

  #get<T>(path: string, query: Request["query"], signal?: AbortSignal): Promise<T> {
    return this.#connection.json({ method: "GET", path, query, signal });
  }
}

function post(path: string, body: object, signal?: AbortSignal): Request & Required<Pick<Request, "headers">> {
  const headers = { "content-type": "application/json" };
  return { method: "POST", path, headers, body: Buffer.from(encode(body)), signal };
}

/** Node writes each character of a header as one byte, and the host reads those as UTF-8. */
function keyAsHeader(key: string): string {
  if (/^$|^ | $|[\p{Cc}\p{Cs}]/u.test(key)) {
    throw new TypeError("an idempotency key cannot be empty, have control characters, or begin or end with a space");
  }
  return Buffer.from(key).toString("latin1");
}
