// Finds which parts of some lines differ from the lines that replace them.

/** A short word is compared whole, and anything else by character. */
const PIECE = /(?<![\p{L}\p{N}])[\p{L}\p{N}]{1,24}(?![\p{L}\p{N}])|./gsu;
/** The search costs the square of this. Texts that differ in more pieces are marked from the first to the last. */
const MOST_EDITS = 300;
/** What unlike lines share by chance, such as a space, is marked with its neighbours. */
const SHORTEST_GAP = 3;

/** @typedef {{start: number, end: number}} Stretch */

/**
 * Gives the changed stretches of each removed line, and of each added one.
 * @type {(removed: string[], added: string[]) => [Stretch[][], Stretch[][]]}
 */
export function changedStretches(removed, added) {
  // Compared as wholes, lines find their partners although others were put between them.
  const whole = fewestEdits(removed.join("\n"), added.join("\n"));
  if (whole) return [byLine(whole[0], removed), byLine(whole[1], added)];
  const pairs = Array.from({ length: Math.max(removed.length, added.length) }, (_, index) => {
    const [before, after] = [removed[index] ?? "", added[index] ?? ""];
    return fewestEdits(before, after) ?? betweenCommonEnds(before, after);
  });
  return [pairs.map(([before]) => joined(before)), pairs.map(([, after]) => joined(after))];
}

/**
 * Myers's algorithm: each round allows one more edit, and keeps the furthest path on each diagonal.
 * @typedef {{x: number, y: number, edit?: {side: 0 | 1, index: number}, earlier?: Path}} Path
 * @type {(before: string, after: string) => [Stretch[], Stretch[]] | undefined}
 */
function fewestEdits(before, after) {
  const [old, fresh] = [before.match(PIECE) ?? [], after.match(PIECE) ?? []];
  if (Math.abs(old.length - fresh.length) > MOST_EDITS) return undefined;
  /** @type {Path[]} */
  let paths = [{ x: 0, y: 0 }];
  while (paths.length <= MOST_EDITS + 1) {
    for (const path of paths) {
      while (path.x < old.length && old[path.x] === fresh[path.y]) {
        path.x++;
        path.y++;
      }
      if (path.x === old.length && path.y === fresh.length) return [editsOf(path, 0, old), editsOf(path, 1, fresh)];
    }
    paths = Array.from({ length: paths.length + 1 }, (_, index) => oneEditFurther(paths[index - 1], paths[index]));
  }
  return undefined;
}

/** @type {(removing: Path | undefined, adding: Path | undefined) => Path} */
function oneEditFurther(removing, adding) {
  const earlier = /** @type {Path} */ (removing && (!adding || removing.x >= adding.x) ? removing : adding);
  const { x, y } = earlier;
  return earlier === removing
    ? { x: x + 1, y, edit: { side: 0, index: x }, earlier }
    : { x, y: y + 1, edit: { side: 1, index: y }, earlier };
}

/** @type {(last: Path, side: 0 | 1, pieces: string[]) => Stretch[]} */
function editsOf(last, side, pieces) {
  const edited = new Set();
  for (let path = last; path.earlier; path = path.earlier) {
    if (path.edit?.side === side) edited.add(path.edit.index);
  }
  let end = 0;
  return pieces.flatMap((piece, index) => {
    end += piece.length;
    return edited.has(index) ? [{ start: end - piece.length, end }] : [];
  });
}

/** @type {(before: string, after: string) => [Stretch[], Stretch[]]} */
function betweenCommonEnds(before, after) {
  const [old, fresh] = [[...before], [...after]];
  const shorter = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === fresh[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const [start, fromEnd] = [old.slice(0, head).join("").length, old.slice(old.length - tail).join("").length];
  return [[{ start, end: before.length - fromEnd }], [{ start, end: after.length - fromEnd }]];
}

/** @type {(stretches: Stretch[], lines: string[]) => Stretch[][]} */
function byLine(stretches, lines) {
  let next = 0;
  return lines.map((line) => {
    const offset = next;
    next += line.length + 1;
    const inside = stretches.filter(({ start, end }) => start >= offset && end < next);
    return joined(inside.map(({ start, end }) => ({ start: start - offset, end: end - offset })));
  });
}

/** @param {Stretch[]} stretches */
function joined(stretches) {
  /** @type {Stretch[]} */
  const all = [];
  for (const { start, end } of stretches) {
    const last = all.at(-1);
    if (last && start - last.end < SHORTEST_GAP) last.end = end;
    else if (start < end) all.push({ start, end });
  }
  return all;
}
