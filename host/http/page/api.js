// Requests to the JSON API.

import { isObject, parse } from "./json.js";
import { currentToken, endSession } from "./session.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */

export class ApiError extends Error {
  /**
   * @param {number} status Zero if no reply came.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return this.status === 0 || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

/**
 * @param {"GET" | "POST"} method
 * @param {string[]} path The segments after /v1.
 * @param {{query?: Query, body?: unknown, signal?: AbortSignal, token?: string | null}} options
 * @returns {Promise<any>}
 */
export async function request(method, path, { query = {}, body, signal, token = currentToken() } = {}) {
  const url = urlOf(path, query);
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  if (body !== undefined) headers.set("content-type", "application/json");

  let response;
  let text;
  try {
    response = await fetch(url, { method, headers, body: JSON.stringify(body), signal });
    text = await response.text();
  } catch {
    const doubt = method === "POST" ? " The request may or may not have reached it." : "";
    throw new ApiError(0, `The server did not reply.${doubt}`);
  }

  const reply = response.headers.get("content-type")?.startsWith("application/json") ? parse(text) : undefined;
  if (response.ok && isObject(reply)) return reply;
  throw refusal(response.status, reply, token);
}

/** @type {(path: string[], query: Query) => URL} */
export function urlOf(path, query) {
  const url = new URL(`/v1/${path.map(encodeURIComponent).join("/")}`, location.origin);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== null && value !== "") url.searchParams.set(name, String(value));
  }
  return url;
}

/**
 * A refusal of the session's own token ends the session.
 * @type {(status: number, reply: unknown, token: string | null) => ApiError}
 */
export function refusal(status, reply, token) {
  const message =
    isObject(reply) && isObject(reply.error)
      ? String(reply.error.message)
      : `Something other than witfold replied, with status ${status}.`;
  if (status === 401 && token && token === currentToken()) endSession(`You were signed out: ${message}`);
  return new ApiError(status, message);
}
