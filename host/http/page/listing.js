// What a tab that is not live has read: nothing yet, the latest reply, or the latest error. Never a mix of them.

import { oneAtATime } from "./live.js";
import { errorNotice, placeholder } from "./widgets.js";

/**
 * @template Reply
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<Reply>} read
 * @param {() => void} onChange
 */
export function listing(signal, read, onChange, hint = "") {
  const nextLoad = oneAtATime(signal);
  /** @type {{reply?: Reply, error?: unknown}} */
  let last = {};

  async function refresh() {
    const signal = nextLoad();
    const outcome = await read(signal).then(
      (reply) => ({ reply }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    last = outcome;
    onChange();
  }

  return {
    refresh,
    /** For another question, to which the last reply is no answer. */
    load() {
      last = {};
      onChange();
      refresh();
    },
    reply: () => last.reply,
    /** What to show while there is no reply. */
    standIn: () => (last.error ? errorNotice(last.error) : placeholder("Loading…", hint)),
  };
}
