import type { ErrorKind } from "./wire.ts";

/**
 * A request that did not count, or may not have. A tool's own failure is an outcome instead.
 *
 * Besides the host's kinds, `unreachable` says that nothing was done, and `reply_lost` that it may have been.
 */
export class WitfoldError extends Error {
  override readonly name = "WitfoldError";
  readonly kind: ErrorKind | "unreachable" | "reply_lost";
  /** The HTTP status, if there was a reply. */
  readonly status: number | undefined;

  constructor(kind: WitfoldError["kind"], message: string, options: ErrorOptions & { status?: number } = {}) {
    super(message, options);
    this.kind = kind;
    this.status = options.status;
  }
}

export function hasKind(error: unknown, ...kinds: WitfoldError["kind"][]): error is WitfoldError {
  return error instanceof WitfoldError && kinds.includes(error.kind);
}

/** For a failed look at a run, after a request that did count. Its own error would say that nothing was done. */
export function counted(run: string): (error: unknown) => never {
  return (cause) => {
    if (!(cause instanceof WitfoldError)) throw cause;
    throw new WitfoldError("reply_lost", `run ${run} goes on, but its outcome is unknown: ${cause.message}`, { cause });
  };
}
