/** Tools that depend on the caller. The build exports `dynamic` only if `createDynamicTools` is in the bundle. */

import { type RequestContext, requestContextOf } from "./context.ts";
import type { Requests } from "./declaration.ts";
import type { Host } from "./host.ts";
import type { Tool } from "./tool.ts";

type Tools = Tool[] | Record<string, Tool | undefined>;

/** The argument of `createDynamicTools`. */
export interface DynamicDeclaration<Request> {
  /** All that `tools` and the tools that it makes need. Their own `requests` come too late to be granted. */
  requests?: Requests;
  /** Makes a caller's tools. It runs for a list and again for each call, so it must depend on nothing else. */
  tools(caller: { tenant: string; requestContext: RequestContext<Request> }): Tools | Promise<Tools>;
}

export interface DynamicTools {
  readonly requests?: Requests | undefined;
  /** The tools that this caller gets. A unit test passes a `FakeContext`. */
  toolsFor(host: Host): Promise<Tool[]>;
}

/** Every function that makes tools, in order. */
export const dynamicSources: DynamicTools[] = [];

/** Serves each caller the tools that a function makes for it. */
export function createDynamicTools<Request = Record<string, unknown>>(
  declaration: DynamicDeclaration<Request>,
): DynamicTools {
  const source: DynamicTools = {
    requests: declaration.requests,
    async toolsFor(host) {
      const caller = host.caller();
      const made = await declaration.tools({ tenant: caller.tenant, requestContext: requestContextOf(caller) });
      return Object.values(made).filter((tool) => tool !== undefined);
    },
  };
  dynamicSources.push(source);
  return source;
}
