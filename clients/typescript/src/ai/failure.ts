import type { Failure } from "../adapters/calls.ts";
import { failureText } from "../adapters/model-view.ts";

/** The `error` of a `tool-error` part. */
export class ToolFailure extends Error {
  override readonly name = "ToolFailure";
  readonly kind: Failure["error"]["kind"];
  /** A call that the host did not take has none. */
  readonly run: string | undefined;

  constructor(failed: Failure) {
    super(failureText(failed));
    this.kind = failed.error.kind;
    this.run = failed.run;
  }

  /** This is what the model is shown, so it goes without the class's name. */
  override toString(): string {
    return this.message;
  }
}
