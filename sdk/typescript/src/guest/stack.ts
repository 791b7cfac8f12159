/** Where the bundle's code came from: for each of its lines, `[column, "file:line"]` from left to right. */
export type Origins = Record<number, [number, string][]>;

const FRAME = /^(?:.*\*)?(.*)@\S*bundle\.js:(\d+):(\d+)/;

/** The frames of a stack that are in the author's own files, with the author's own lines. */
export function authorsFrames(stack: string, origins: Origins): string[] {
  return stack.split("\n").flatMap((frame) => {
    const [, name, line, column] = FRAME.exec(frame.trim()) ?? [];
    const origin = origins[Number(line)]?.findLast(([start], index) => index === 0 || start < Number(column));
    return origin ? [`    at ${name || "<anonymous>"} (${origin[1]})`] : [];
  });
}
