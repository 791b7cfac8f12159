// Makes visible the characters that hide themselves or reorder what is read.

// Selectors and joiners within an emoji deceive nobody.
const WITHIN_EMOJI = String.raw`(?<=\p{Emoji})\uFE0F|(?<=\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?)\u200D`;
const HIDDEN = String.raw`(?!${WITHIN_EMOJI})[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
const HIDDEN_IN_LINE = new RegExp(`((?:${HIDDEN})+)`, "gu");
const HIDDEN_IN_BLOCK = new RegExp(String.raw`((?:(?![\n\t])${HIDDEN})+)`, "gu");

/** @type {(code: number | undefined) => string} */
const hex = (code = 0) => code.toString(16).padStart(4, "0");

/** @type {(text: string, hidden: RegExp) => DocumentFragment} */
function reveal(text, hidden) {
  const shown = new DocumentFragment();
  for (const [index, part] of text.split(hidden).entries()) {
    if (index % 2 === 0) {
      shown.append(part);
      continue;
    }
    const mark = document.createElement("span");
    mark.className = "hidden-character";
    mark.textContent = [...part].map((character) => `U+${hex(character.codePointAt(0)).toUpperCase()}`).join(" ");
    shown.append(mark);
  }
  return shown;
}

/** @param {string} text */
export const oneLine = (text) => reveal(text, HIDDEN_IN_LINE);

/**
 * Keeps line breaks and tabs.
 * @param {string} text
 */
export const printable = (text) => reveal(text, HIDDEN_IN_BLOCK);

/** @param {string} text */
export const hidesCharacters = (text) => text.search(HIDDEN_IN_BLOCK) >= 0;

/**
 * For JSON in a text box, where nothing can be marked. It means the same afterwards.
 * @param {string} json
 */
export const escapeHidden = (json) => json.replace(HIDDEN_IN_BLOCK, jsonEscape);

/** @param {string} text */
export const jsonEscape = (text) => text.replace(/./gs, (unit) => `\\u${hex(unit.charCodeAt(0))}`);

/**
 * A slice that cuts no character in two.
 * @type {(text: string, from: number, to: number) => string}
 */
export function partOf(text, from, to) {
  /** @param {number} at */
  const boundary = (at) => ((text.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at);
  return text.slice(boundary(from), boundary(to));
}

/** @type {(text: string, length: number) => string} */
export const clipped = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
