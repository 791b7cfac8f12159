/** `witfold/client`: calls a host's tools, answers its waits and moves its files. */

export { WitfoldError } from "./client/errors.ts";
export type { Conditions, Download, Files, Upload } from "./client/files.ts";
export { type Notice, verifyNotice } from "./client/notices.ts";
export type { Approval, CallOptions, Scope, View } from "./client/view.ts";
export type * from "./client/wire.ts";
export { type ConnectOptions, type StartOptions, Witfold } from "./client/witfold.ts";
