// One host and one agent process for many scenarios, which all meet at a single restart.

import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { Witfold } from "witfold/client";
import type { Order, Reply } from "./agent-process.ts";
import { Project, type Server, scratch } from "./project.ts";

export class Stage {
  readonly project = new Project();
  /** What the agents save, and every prompt. */
  readonly folder = scratch();
  server!: Server;
  operator!: Witfold;
  #agent!: ChildProcess;
  #orders = 0;
  #stillToArrive: number;
  #open!: (restarting: Promise<void>) => void;
  readonly #restarted = new Promise<void>((resolve) => {
    this.#open = resolve;
  });

  constructor(scenarios: number) {
    this.#stillToArrive = scenarios;
  }

  async start(): Promise<void> {
    // The frameworks warn a lot.
    this.#agent = fork(join(import.meta.dirname, "agent-process.ts"), [this.folder], { silent: true });
    this.#agent.setMaxListeners(0).stdout?.resume();
    this.#agent.stderr?.pipe(createWriteStream(join(this.folder, "agent.log"), { flags: "a" }));
    this.server = await this.project.serve();
    this.operator = new Witfold(this.server.url, this.server.token);
  }

  async kill(): Promise<void> {
    const exited = this.#agent.connected && once(this.#agent, "exit");
    this.#agent.kill("SIGKILL");
    await Promise.all([exited, this.server.kill(), this.operator.close()]);
  }

  /** Each scenario calls this once. When all have, both processes are killed and started anew. */
  restart(): Promise<void> {
    if (--this.#stillToArrive === 0) this.#open(this.kill().then(() => this.start()));
    return this.#restarted;
  }

  order(order: Omit<Order, "url" | "token"> & { token?: string }): Promise<Reply> {
    const [id, agent] = [this.#orders++, this.#agent];
    return new Promise((resolve, reject) => {
      agent.on("message", (message: { id: number; reply: Reply; error?: string }) => {
        if (message.id === id) message.error ? reject(new Error(message.error)) : resolve(message.reply);
      });
      agent.once("exit", () => reject(new Error(`the agent has ended; see agent.log in ${this.folder}`)));
      agent.send({ id, order: { ...order, url: this.server.url, token: order.token ?? this.server.token } });
    });
  }
}
