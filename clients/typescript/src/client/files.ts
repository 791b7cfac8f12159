/** A tenant's workspace. */

import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { type Abortable, type Connection, type Request, segment } from "./connection.ts";
import { WitfoldError } from "./errors.ts";
import type { FileEntry } from "./wire.ts";

/** A string is the file's text. A stream can be read only once, so its upload is never retried. */
export type Upload = string | Uint8Array | ArrayBuffer | Blob | AsyncIterable<Uint8Array>;

export interface Conditions extends Abortable {
  /** Only if the file is still the version with this ETag. */
  ifMatch?: string | null;
  /** With `"*"`, only if the file does not exist. */
  ifNoneMatch?: string | null;
}

export interface Download {
  etag: string;
  size: number;
  /** Read it to its end, or destroy it. It fails if the file does not arrive whole. */
  body: Readable;
}

export class Files {
  readonly #connection: Connection;
  readonly #tenant: string | undefined;

  constructor(connection: Connection, tenant: string | undefined) {
    this.#connection = connection;
    this.#tenant = tenant;
  }

  /** All of a folder's entries. With `search`, all that lies below it and has that text in its name. */
  async list(folder = "/", { search, signal }: Abortable & { search?: string } = {}): Promise<FileEntry[]> {
    const entries: FileEntry[] = [];
    let after: string | undefined;
    do {
      const page = await this.#connection.json<{ entries: FileEntry[]; next_after: string | null }>({
        method: "GET",
        // The slash at the end insists on a folder.
        path: route(`${folder}/`),
        query: { tenant: this.#tenant, search, after },
        signal,
      });
      entries.push(...page.entries);
      after = page.next_after ?? undefined;
    } while (after !== undefined);
    return entries;
  }

  async upload(path: string, content: Upload, conditions: Conditions = {}): Promise<FileEntry> {
    const headers = headersOf(conditions);
    return this.#connection.json({
      method: "PUT",
      path: route(path),
      query: { tenant: this.#tenant },
      headers,
      body: bodyOf(content),
      // A second try would fail on the first one's write, and look like someone else's change.
      isRepeatable: Object.keys(headers).length === 0,
      signal: conditions.signal,
    });
  }

  async download(path: string, { signal }: Abortable = {}): Promise<Download> {
    const open = async (body: IncomingMessage): Promise<Download> => {
      const { etag, "content-length": size, "content-type": type } = body.headers;
      if (type === "application/octet-stream" && etag) return { etag, size: Number(size), body };
      throw new WitfoldError("conflict", `${path} is a folder; list it instead`);
    };
    const query = { tenant: this.#tenant };
    return (await this.#connection.send({ method: "GET", path: route(path), query, signal }, open)) as Download;
  }

  /** Gives the number of files and folders that were deleted. */
  async delete(path: string, options: Conditions & { recursive?: boolean } = {}): Promise<number> {
    const { deleted } = await this.#connection.json<{ deleted: number }>({
      method: "DELETE",
      path: route(path),
      query: { tenant: this.#tenant, recursive: options.recursive },
      headers: headersOf(options),
      signal: options.signal,
    });
    return deleted;
  }
}

function route(path: string): string {
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  // A proxy would resolve it, however it is escaped, and could so reach another route with this token.
  if (names.includes("..")) throw new WitfoldError("invalid_input", `a file's path cannot have "..": ${path}`);
  return ["/v1/files", ...names.map(segment)].join("/") + (names.length > 0 && path.endsWith("/") ? "/" : "");
}

function bodyOf(content: Upload): Request["body"] {
  if (typeof content === "string") return Buffer.from(content);
  if (content instanceof ArrayBuffer) return Buffer.from(content);
  if (content instanceof Uint8Array || content instanceof Blob || Symbol.asyncIterator in Object(content))
    return content;
  throw new TypeError("an upload's content must be text, bytes, a Blob or a stream");
}

function headersOf(conditions: Conditions): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  for (const [option, header] of [
    ["ifMatch", "if-match"],
    ["ifNoneMatch", "if-none-match"],
  ] as const) {
    const etag = conditions[option];
    // Leaving it out would overwrite what it was meant to guard.
    if (etag === null || etag === "") throw new TypeError(`\`${option}\` needs an ETag, and only a file has one`);
    if (etag !== undefined) headers[header] = etag;
  }
  return headers;
}
