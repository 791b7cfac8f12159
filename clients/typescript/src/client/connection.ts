/**
 * Sends requests, and repeats those that may be repeated.
 *
 * It stands on `node:http`, as `fetch` gives up on a call after 300 s and keeps all of a streamed upload in memory.
 */

import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { urlToHttpOptions } from "node:url";
import { WitfoldError } from "./errors.ts";
import { decode } from "./json.ts";
import type { Failed } from "./wire.ts";

/** The host closes an idle connection after 75 s. Closing it first means that no request meets that. */
const IDLE_MS = 60_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 8_000;
/** A server that asks for more patience than this gets its error passed on instead. */
const LONGEST_RETRY_AFTER_MS = 60_000;
const GATEWAY_STATUSES = [502, 503, 504];

export interface Abortable {
  signal?: AbortSignal | undefined;
}

export interface Request extends Abortable {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: OutgoingHttpHeaders;
  body?: Uint8Array | Blob | AsyncIterable<Uint8Array>;
  /** Whether it can be sent again although it may have been carried out. A `GET` always can. */
  isRepeatable?: boolean;
}

export interface Settings {
  retries: number;
  agent?: http.Agent | undefined;
  /** A private host that drops a connection has died, so only `busy` is worth another try. */
  isPrivate: boolean;
}

/** A try that got no usable reply. */
interface Setback {
  error: WitfoldError;
  /** What to return in place of throwing, for a call that the host has made an outcome of. */
  outcome?: Failed;
  retryAfterMs?: number;
}

export class Connection {
  readonly url: string;
  readonly #transport: typeof http | typeof https;
  readonly #target: http.RequestOptions;
  readonly #prefix: string;
  readonly #authorization: string;
  readonly #settings: Settings;
  readonly #ownAgent: http.Agent;
  #lastReplyAt = performance.now();
  #whyClosed: string | undefined;

  constructor(url: string | URL, token: string, settings: Settings) {
    const parsed = new URL(url);
    if (!/^https?:$/.test(parsed.protocol)) throw new TypeError("the host's URL must begin with http:// or https://");
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new TypeError("the token is missing or malformed; `witfold token create` makes one");
    }
    if (!Number.isInteger(settings.retries) || settings.retries < 0) {
      throw new TypeError("`retries` must be a whole number of 0 or more");
    }
    const { protocol, hostname, port } = urlToHttpOptions(parsed);
    this.#transport = protocol === "https:" ? https : http;
    // Unlike Node's global agent, this one never takes a proxy from the environment.
    this.#ownAgent = new this.#transport.Agent({ keepAlive: true, timeout: IDLE_MS });
    this.#target = { protocol, hostname, port, agent: settings.agent ?? this.#ownAgent };
    this.#prefix = parsed.pathname.replace(/\/+$/, "");
    this.url = parsed.origin + this.#prefix;
    this.#authorization = `Bearer ${token.trim()}`;
    this.#settings = settings;
  }

  get retriesLosses(): boolean {
    return this.#settings.retries > 0 && !this.#settings.isPrivate;
  }

  /** Fails the requests that are under way, and all later ones. */
  close(why: string): void {
    this.#whyClosed ??= why;
    this.#ownAgent.destroy();
  }

  json<T>(request: Request): Promise<T> {
    return this.send(request, async (response) => decode(await textOf(response))) as Promise<T>;
  }

  /** `read` gets a successful reply. The try counts as lost if the connection breaks while it reads. */
  async send<T>(request: Request, read: (response: IncomingMessage) => Promise<T>): Promise<T | Failed> {
    let loss: WitfoldError | undefined;
    for (let tries = 0; ; tries++) {
      const result = await this.#try(request, read);
      if ("value" in result) return result.value;
      const { error, outcome } = result;
      if (tries >= this.#settings.retries || !this.#mayRetry(request, result)) {
        // A repeat that is turned away says nothing about the try that was lost.
        if (loss && (!outcome || error.kind === "busy")) {
          throw new WitfoldError("reply_lost", `${loss.message}; then: ${error.message}`, { cause: error });
        }
        if (outcome) return outcome;
        throw error;
      }
      if (error.kind === "reply_lost" && request.method !== "GET") loss ??= error;
      const backoff = Math.min(FIRST_PAUSE_MS * 2 ** tries, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2);
      // An abort is thrown by the next try, with its own reason.
      await sleep(Math.max(result.retryAfterMs ?? 0, backoff), undefined, { signal: request.signal }).catch(() => {});
    }
  }

  #mayRetry({ method, body, isRepeatable }: Request, { error, retryAfterMs = 0 }: Setback): boolean {
    const isSpent = body !== undefined && !(body instanceof Uint8Array || body instanceof Blob);
    if (isSpent || this.#whyClosed || retryAfterMs > LONGEST_RETRY_AFTER_MS) return false;
    if (error.kind === "busy") return true;
    if (!this.retriesLosses) return false;
    return error.kind === "unreachable" || (error.kind === "reply_lost" && (method === "GET" || isRepeatable === true));
  }

  async #try<T>(request: Request, read: (response: IncomingMessage) => Promise<T>): Promise<{ value: T } | Setback> {
    request.signal?.throwIfAborted();
    if (this.#whyClosed) return { error: new WitfoldError("unreachable", this.#whyClosed) };
    const exchange = this.#begin(request);
    try {
      const response = await exchange.response;
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return { value: await read(response) };
      const refusal = this.#refusal(response, await textOf(response));
      // The rest of a refused upload is not worth sending.
      if (!exchange.outgoing.writableFinished) exchange.outgoing.destroy();
      return refusal;
    } catch (cause) {
      exchange.outgoing.destroy();
      request.signal?.throwIfAborted();
      if (exchange.source?.errored) throw exchange.source.errored;
      if (cause instanceof WitfoldError) throw cause;
      const { message, code } = cause as NodeJS.ErrnoException;
      const why = this.#whyClosed ?? (message || code);
      const error = exchange.wasConnected
        ? new WitfoldError("reply_lost", `no reply from ${this.url}, which may have done it: ${why}`, { cause })
        : new WitfoldError("unreachable", `cannot reach witfold at ${this.url}: ${why}`, { cause });
      return { error };
    } finally {
      exchange.source?.destroy();
      this.#lastReplyAt = performance.now();
    }
  }

  #begin({ method, path, query, headers, body, signal }: Request): Exchange {
    // After a long blocking step, the program has heard neither its own idle timers nor the host's goodbye.
    if (performance.now() - this.#lastReplyAt > IDLE_MS) {
      for (const socket of Object.values(this.#ownAgent.freeSockets).flat()) socket?.destroy();
    }
    const outgoing = this.#transport.request({
      ...this.#target,
      method,
      path: this.#prefix + path + queryText(query),
      headers: { ...headers, authorization: this.#authorization },
      signal,
    });
    return new Exchange(outgoing, body);
  }

  #refusal(response: IncomingMessage, text: string): Setback {
    const status = response.statusCode ?? 0;
    const retryAfterMs = millisecondsOf(response.headers["retry-after"]);
    const failure = failureIn(text);
    if (failure) {
      const error = new WitfoldError(failure.error.kind, failure.error.message, { status });
      return { error, retryAfterMs, outcome: failure.run ? failure : undefined };
    }
    const kind = status === 429 ? "busy" : GATEWAY_STATUSES.includes(status) ? "reply_lost" : "host_error";
    const message = `${this.url} answered ${status} ${response.statusMessage}, and not as witfold does`;
    return { error: new WitfoldError(kind, `${message}; check the URL and any proxy`, { status }), retryAfterMs };
  }
}

/** One request on its way. */
class Exchange {
  readonly outgoing: http.ClientRequest;
  readonly response: Promise<IncomingMessage>;
  readonly source: Readable | undefined;
  /** Until then, the host cannot have seen any of it. */
  wasConnected = false;

  constructor(outgoing: http.ClientRequest, body: Request["body"]) {
    this.outgoing = outgoing;
    this.response = new Promise((resolve, reject) => outgoing.once("response", resolve).on("error", reject));
    outgoing.once("socket", (socket) => {
      const connected = (): void => {
        this.wasConnected = true;
      };
      if (socket.connecting) socket.once(outgoing.protocol === "https:" ? "secureConnect" : "connect", connected);
      else connected();
    });
    if (body === undefined || body instanceof Uint8Array) {
      outgoing.end(body);
      return;
    }
    if (body instanceof Blob) outgoing.setHeader("content-length", body.size);
    this.source = Readable.from(body instanceof Blob ? body.stream() : body, { objectMode: false });
    this.source.on("error", (error) => outgoing.destroy(error)).pipe(outgoing);
  }
}

/** One segment of a URL's path, which stays text whatever it holds. */
export function segment(name: string): string {
  if (typeof name !== "string" || name === "") throw new TypeError("a name or an id must be text, and not empty");
  return /^\.+$/.test(name) ? name.replaceAll(".", "%2E") : encodeURIComponent(name);
}

function queryText(query: Request["query"] = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.map(([name, value], index) => `${index ? "&" : "?"}${name}=${encodeURIComponent(`${value}`)}`).join("");
}

function textOf(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
    response.on("end", () => resolve(Buffer.concat(chunks).toString()));
  });
}

function failureIn(text: string): Failed | undefined {
  try {
    const body = JSON.parse(text);
    return body.status === "failed" && typeof body.error.kind === "string" ? body : undefined;
  } catch {
    return undefined;
  }
}

/** `Retry-After` holds seconds or a date. */
function millisecondsOf(retryAfter = ""): number {
  return (/^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now()) || 0;
}
