/** What the JSON API sends, under its own names. */

export type JsonObject = Record<string, unknown>;

export type ErrorKind =
  | "not_found"
  | "invalid_input"
  | "invalid_context"
  | "invalid_output"
  | "tool_error"
  | "denied"
  | "declined"
  | "timeout"
  | "out_of_memory"
  | "limit"
  | "crashed"
  | "interrupted"
  | "cancelled"
  | "expired"
  | "conflict"
  | "busy"
  | "host_error";

export type WaitKind = "approval" | "input" | "changes" | "question";

/** As MCP defines it. */
export type ContentBlock =
  | { type: "text"; text: string }
  | { type: "image" | "audio"; data: string; mimeType: string }
  | { type: "resource"; resource: { uri: string; mimeType?: string; text?: string; blob?: string } }
  | { type: "resource_link"; uri: string; name: string; mimeType?: string };

export interface Done<Output = unknown> {
  status: "done";
  run: string;
  output: Output;
  /** What a model sees in place of `output`. With `null`, it sees only `content`. */
  model_output?: unknown;
  content?: ContentBlock[];
  _meta?: JsonObject;
  /** The new state, if the call had a workflow context. */
  state?: JsonObject;
}

export interface Failed {
  status: "failed";
  run: string;
  error: { kind: ErrorKind; message: string };
}

export interface Waiting {
  status: "waiting";
  run: string;
  waiting: Wait;
}

export type Outcome<Output = unknown> = Done<Output> | Failed | Waiting;

export interface BriefWait {
  /** An answer goes to this id. Keep it from models. */
  id: string;
  kind: WaitKind;
  /** The host's words for `approval` and `changes`. Otherwise the tool's, unchecked. */
  message: string;
  /** The tool that waits, which may be one that the run's own tool called. */
  tool: string;
  expires_at: string;
}

export type WaitDetails = { input: unknown; resume_schema: JsonObject | boolean } & (
  | { kind: "changes"; payload: Changes }
  | { kind: Exclude<WaitKind, "changes">; payload: unknown }
);

export type Wait = BriefWait & WaitDetails;

export interface Changes {
  created: number;
  modified: number;
  deleted: number;
  moved: number;
  files: {
    path: string;
    change: "created" | "modified" | "deleted" | "moved";
    kind: FileEntry["kind"];
    size: number;
    from?: string;
    edited?: boolean;
    not_shown?: "binary" | "large" | "too many";
  }[];
  diff: string;
  not_held_back: string[];
}

export interface RunHead {
  run: string;
  tenant: string;
  tool: string;
  revision: number;
  started_at: string;
  caller: string | null;
  input_summary: string | null;
}

export type Run = RunHead & { timeline: Moment[] } & (Outcome | { status: "answered" } | { status: "running" });

/** A waiting run as lists have it, without the parts that can be large. */
export interface OpenWait extends RunHead {
  status: "waiting";
  waiting: BriefWait;
}

export interface Answered {
  event: "answered";
  answer: "approved" | "declined" | "resumed";
  by: string;
  value?: unknown;
  reason?: string;
  input?: JsonObject;
  left_out?: string[];
  remember?: string;
}

export type Moment = { at: string } & (
  | { event: "started"; by: string | null }
  | {
      event: "waiting";
      wait: string;
      kind: WaitKind;
      tool: string;
      message: string;
      input?: unknown;
      payload?: unknown;
    }
  | Answered
  | { event: "not_applied"; error: ErrorKind; message: string }
  | { event: "done" }
  | { event: "failed"; error: ErrorKind; by: string | null }
);

export interface FileEntry {
  name: string;
  path: string;
  kind: "file" | "folder" | "link" | "special";
  size: number | null;
  modified: string | null;
  etag: string | null;
}

export interface AgentContext {
  toolCallId?: string;
  threadId?: string;
  resourceId?: string;
  messages?: unknown[];
}

export interface WorkflowContext {
  runId?: string;
  workflowId?: string;
  state?: JsonObject;
}

interface Named {
  name: string;
  description: string;
}

interface OpenAiTool {
  type: "function";
  function: Named & { parameters: JsonObject; strict?: boolean };
}

/** A tool's definition in each format. */
export interface Definitions {
  mcp: Named & {
    inputSchema: JsonObject;
    title?: string;
    outputSchema?: JsonObject;
    annotations?: JsonObject;
    _meta?: JsonObject;
  };
  openai: OpenAiTool;
  "openai-strict": OpenAiTool;
  anthropic: Named & { input_schema: JsonObject };
  gemini: Named & { parameters?: JsonObject };
}
