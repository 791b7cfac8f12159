// Requests to /v1/files. Unlike `fetch`, XMLHttpRequest tells how far an upload has come.

/** @import { Query } from "./api.js" */
import { ApiError, refusal, urlOf } from "./api.js";
import { parse } from "./json.js";
import { currentToken } from "./session.js";

/**
 * @typedef {{name: string, path: string, kind: string, size: number | null, modified: string | null}} Entry
 * @typedef {{path: string, entries: Entry[], next_after: string | null}} FilePage
 * @typedef {{isFolder: boolean, size: number, modified: string | null, etag: string}} Description
 * @typedef {{signal?: AbortSignal, onProgress?: (fraction: number) => void}} Watcher
 */

const DOWNLOAD_TYPE = "application/octet-stream";
/** For the browser to begin saving. */
const BLOB_KEPT_MS = 60_000;

/** @param {string} path As the server prints it. */
export const segmentsOf = (path) => ["files", ...path.split("/").slice(1)];

/** @param {string} path */
export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);

/**
 * /workspace is another name for the root, so a folder of that name in the root is /workspace/workspace.
 * @type {(folder: string, names: string) => string}
 */
export function pathIn(folder, names) {
  if (folder !== "/") return `${folder}/${names}`;
  return /^workspace(\/|$)/.test(names) ? `/workspace/${names}` : `/${names}`;
}

/** @param {string} path */
export function folderOf(path) {
  const folder = path.slice(0, path.lastIndexOf("/"));
  return folder === "" || folder === "/workspace" ? "/" : folder;
}

/** @param {number} bytes */
export function sizeText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = (bytes / 1024 ** power).toLocaleString("en", { maximumFractionDigits: 1 });
  return `${amount} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Watcher & {query: Query, headers?: Record<string, string>, body?: Blob}} options
 */
async function exchange(method, path, { query, headers = {}, body, signal, onProgress }) {
  const [token, request] = [currentToken(), new XMLHttpRequest()];
  request.open(method, urlOf(segmentsOf(path), query));
  request.responseType = "blob";
  for (const [name, value] of Object.entries({ ...headers, authorization: `Bearer ${token}` })) {
    request.setRequestHeader(name, value);
  }
  (body ? request.upload : request).onprogress = ({ loaded, total }) => total > 0 && onProgress?.(loaded / total);
  signal?.throwIfAborted();
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body);
  });
  signal?.throwIfAborted();
  if (request.status === 0) throw new ApiError(0, "The connection was lost, or the file changed on its way.");
  if (request.status < 300) return request;
  const isJson = method !== "HEAD" && request.getResponseHeader("content-type") === "application/json";
  throw refusal(request.status, isJson ? parse(await request.response.text()) : undefined, token);
}

/**
 * Undefined if nothing is there.
 * @type {(tenant: string, path: string, signal?: AbortSignal) => Promise<Description | undefined>}
 */
export async function describe(tenant, path, signal) {
  const ask = (method = "HEAD", headers = {}) => exchange(method, path, { query: { tenant }, headers, signal });
  let reply;
  try {
    reply = await ask();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 404) return undefined;
    // A refusal of HEAD has no words.
    await ask("GET", { range: "bytes=0-0" });
    throw error;
  }
  return {
    isFolder: reply.getResponseHeader("content-type") !== DOWNLOAD_TYPE,
    size: Number(reply.getResponseHeader("content-length")),
    modified: reply.getResponseHeader("last-modified"),
    etag: reply.getResponseHeader("etag") ?? "*",
  };
}

/**
 * Replaces only the version `etag`, and without one nothing.
 * @type {(tenant: string, path: string, body: Blob, etag: string | undefined, watcher: Watcher) => Promise<unknown>}
 */
export const upload = (tenant, path, body, etag, watcher) =>
  exchange("PUT", path, {
    ...watcher,
    query: { tenant },
    headers: { "content-type": DOWNLOAD_TYPE, ...(etag ? { "if-match": etag } : { "if-none-match": "*" }) },
    body,
  });

/** @type {(tenant: string, path: string, seen: Pick<Description, "isFolder" | "etag">) => Promise<unknown>} */
export const remove = (tenant, path, { isFolder, etag }) =>
  exchange("DELETE", isFolder ? `${path}/` : path, {
    query: { tenant, recursive: String(isFolder) },
    headers: { "if-match": etag },
  });

/** @type {(tenant: string, path: string, watcher: Watcher) => Promise<void>} */
export async function download(tenant, path, watcher) {
  const { response } = await exchange("GET", path, { ...watcher, query: { tenant } });
  if (!currentToken()) return;
  const link = document.createElement("a");
  // A blob has this page's origin, so it must never have a type that a browser shows.
  link.href = URL.createObjectURL(new Blob([response], { type: DOWNLOAD_TYPE }));
  link.download = nameOf(path);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), BLOB_KEPT_MS);
}
