import { failureText } from "../adapters/model-view.ts";
import type { ErrorKind, Failed } from "../client/wire.ts";

/** The `error` of a `tool-error` part. */
export class ToolFailure extends Error {
  override readonly name = "ToolFailure";
  readonly kind: ErrorKind;
  readonly run: string;

  constructor(failed: Failed) {
    super(failureText(failed));
    this.kind = failed.error.kind;
    this.run = failed.run;
  }

  /** This is what the model is shown, so it goes without the class's name. */
  override toString(): string {
    return this.message;
  }
}
