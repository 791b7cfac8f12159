/** Write witfold tools in TypeScript. Every tool that is created while the plugin loads is served. */

export type { Agent, Context, Mcp, Reply, RequestContext, Workflow } from "./context.ts";
export type { Access, Annotations, Requests, ToolDeclaration } from "./declaration.ts";
export { createDynamicTools, type DynamicTools } from "./dynamic.ts";
export { Failure, ToolError } from "./errors.ts";
export type { Level } from "./host.ts";
export { type Content, Output } from "./output.ts";
export type { Schema } from "./schema.ts";
export type { Storage } from "./storage.ts";
export { createTool, createToolset, type Tool } from "./tool.ts";
