// A Mastra agent with one tenant's tools.

import { randomUUID } from "node:crypto";
import { Agent } from "@mastra/core/agent";
import { MCPClient, type MCPInputRequestHandler } from "@mastra/mcp";
import { type Assistant, instructions, type Message, type Options } from "./assistant.ts";

export interface MastraOptions extends Options {
  /** Makes a held call an MCP task, so that the agent's turn lasts until an approver has answered. */
  tasks?: boolean;
}

export async function connect({ url, token, model, confirm, tasks }: MastraOptions): Promise<Assistant> {
  const inputRequests: MCPInputRequestHandler | undefined =
    confirm &&
    (async ({ params }) =>
      (await confirm(params.message)) ? { action: "accept", content: { approve: true } } : { action: "decline" });

  const mcp = new MCPClient({
    // Mastra keeps one client for each id, so tenants must never share one.
    id: randomUUID(),
    servers: {
      witfold: {
        url: new URL("/mcp", url),
        requestInit: { headers: { Authorization: `Bearer ${token}` } },
        inputRequests,
        tasks,
      },
    },
  });
  const agent = new Agent({ id: "notes", name: "Notes", instructions, model, tools: await mcp.listTools() });

  const history: Message[] = [];
  return {
    async say(content) {
      history.push({ role: "user", content });
      const { text } = await agent.generate(history);
      history.push({ role: "assistant", content: text });
      return text;
    },
    close: () => mcp.disconnect(),
  };
}
