// What the page reads of the API. /openapi.json has all of it.

/**
 * @typedef {"approval" | "input" | "question" | "changes"} WaitKind
 * @typedef {{name: string, tenant: string | null, role: "caller" | "approver" | "admin", answers: WaitKind[],
 *   files: "none" | "read" | "write"}} Me
 * @typedef {{id: string, kind: WaitKind, message: string, tool: string, expires_at: string}} BriefWait
 * @typedef {BriefWait & {payload: unknown, input: unknown, resume_schema: unknown}} Wait
 * @typedef {{kind: string, message: string}} Failure
 * @typedef {{type: string, text?: string, data?: string, mimeType?: string}} ContentBlock
 */

/**
 * @typedef {object} Outcome
 * @property {"waiting" | "answered" | "running" | "done" | "failed"} status
 * @property {string} run
 * @property {Wait} [waiting]
 * @property {Failure} [error]
 * @property {unknown} [output]
 * @property {unknown} [model_output]
 * @property {ContentBlock[]} [content]
 * @property {Record<string, unknown>} [_meta]
 */

/**
 * @typedef {{at: string} & (
 *   | {event: "started", by: string | null}
 *   | {event: "waiting", wait: string, kind: WaitKind, tool: string, message: string, input?: unknown,
 *       payload?: unknown}
 *   | {event: "answered", answer: "approved" | "declined" | "resumed", by: string, value?: unknown, reason?: string,
 *       input?: unknown, left_out?: string[], remember?: string}
 *   | {event: "not_applied", error: string, message: string}
 *   | {event: "done"}
 *   | {event: "failed", error: string, by: string | null}
 * )} Moment
 * @typedef {{tenant: string, tool: string, revision: number, started_at: string, caller: string | null,
 *   input_summary: string | null}} RunFacts
 * @typedef {Outcome & RunFacts & {timeline: Moment[]}} Run
 * @typedef {Pick<Outcome, "status" | "run" | "error"> & RunFacts & {waiting?: BriefWait}} BriefRun
 * @typedef {{runs: BriefRun[], unreadable: string[], total: number, next_before?: string | null,
 *   next_since?: string | null, version: string}} RunPage
 * @typedef {{id: string, tenant: string, tool: string, digest: string | null, by: string, run: string,
 *   given_at: string, expires_at: string | null}} Remembered
 */

/**
 * @typedef {{path: string, change: string, kind: string, from?: string, size: number, not_shown?: string,
 *   edited?: boolean}} ChangedFile
 * @typedef {{created: number, modified: number, deleted: number, moved: number, files: ChangedFile[], diff: string,
 *   not_held_back: string[]}} Changes
 */

/**
 * @typedef {{name: string, title?: string, description?: string, inputSchema: unknown,
 *   annotations?: Record<string, unknown>}} Tool
 * @typedef {{at: string, access: string, path?: string, shared?: boolean}} Mount
 * @typedef {{workspace: string | null, mounts: Mount[], context: string[], messages: boolean, calls: string[],
 *   http: string[], env: string[] | Record<string, string>}} Capabilities
 * @typedef {{name: string, sha256: string | null, requests: Capabilities | null, grant: Capabilities,
 *   tools: {name: string}[], skipped: {name: string, reason: string}[], problems: string[],
 *   missing: {need: string, command: string}[]}} Plugin
 * @typedef {Pick<Plugin, "name" | "tools" | "skipped" | "problems">} Server
 * @typedef {{plugins: Plugin[], servers: Server[], problems: {plugin: string | null, message: string}[]}} Plugins
 */

/**
 * One tab of the page. `show` gives it each new address.
 * @typedef {{element: HTMLElement, show: (route: import("./route.js").Route) => void}} View
 */

export {};
