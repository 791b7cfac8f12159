import type { Agent } from "node:http";
import { Connection } from "./connection.ts";
import { PrivateHost } from "./private-host.ts";
import { type Scope, View } from "./view.ts";

/** With the pauses between them, these outlast a host's restart of about four seconds. */
const RETRIES = 5;

export interface StartOptions {
  /** How often a request is tried again. */
  retries?: number;
  /** The host's environment, in place of the program's. */
  env?: NodeJS.ProcessEnv;
}

export interface ConnectOptions {
  /** How often a request is tried again. */
  retries?: number;
  /** For a proxy, or for certificates of your own. */
  agent?: Agent;
}

/** How `start` hands its host to the constructor. */
const HOST = Symbol("private host");

export class Witfold extends View implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #host: PrivateHost | undefined;

  /** Connects to a server. Nothing is sent before the first request. */
  constructor(url: string | URL, token: string, options: ConnectOptions = {}) {
    const { retries = RETRIES, agent, [HOST]: host } = options as ConnectOptions & { [HOST]?: PrivateHost };
    const connection = new Connection(url, token, { retries, agent, isPrivate: host !== undefined });
    super(connection, { defaultTenant: host && "default" });
    this.#connection = connection;
    this.#host = host;
    // Its port may then become another program's, which must not get the token.
    host?.ended.then((how) => connection.close(`the private host has ended with ${how}`));
  }

  /** Starts a private host on a project folder. It stops with `close`, or when the program ends. */
  static async start(folder = ".", { env = process.env, retries }: StartOptions = {}): Promise<Witfold> {
    const host = await PrivateHost.start(folder, env);
    try {
      return new Witfold(host.url, host.token, { retries, [HOST]: host } as ConnectOptions);
    } catch (error) {
      await host.stop();
      throw error;
    }
  }

  get url(): string {
    return this.#connection.url;
  }

  /** A link that signs in to a private host's web page, once and within 15 minutes of its start. */
  get signIn(): string | undefined {
    return this.#host?.signIn ?? undefined;
  }

  /** A view on the same connections, which costs no request. */
  tenant(tenant: string, { context, toolsets }: Scope = {}): View {
    // Without one, the view would be the token's own, which may be every tenant's.
    if (typeof tenant !== "string" || tenant === "") throw new TypeError("a tenant must be text, and not empty");
    return new View(this.#connection, { tenant, context, toolsets });
  }

  /** A private host first finishes the calls that are under way. */
  async close(): Promise<void> {
    await this.#host?.stop();
    this.#connection.close("this client is closed");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
