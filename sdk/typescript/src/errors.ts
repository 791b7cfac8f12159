/** An error whose message alone goes to the model. Any other error brings its stack along. */
export class ToolError extends Error {
  override name = "ToolError";
}

/** Why the host could not do what a tool asked. */
export class Failure extends ToolError {
  override name = "Failure";
  /** Such as `denied`, `declined` or `invalid_input`. */
  readonly kind: string;

  constructor(kind: string, message: string) {
    super(message);
    this.kind = kind;
  }
}
