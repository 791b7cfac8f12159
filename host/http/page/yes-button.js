// The button that approves, or sends an answer. It takes only a press that was meant for it.

import { h, isEnabled, setEnabled } from "./dom.js";

/** Nobody decides sooner than this after the button has appeared, moved or become usable. */
const ARMING_MS = 500;
/** If something else was last pressed in its place, that finger may not have finished. Longer than a slow double tap. */
const ARMING_UNDER_FINGER_MS = 1200;
/** The second tap of two can land this far from the first, and a phone takes a near miss for a hit. */
const FINGER_PIXELS = 24;

export const YES_KEYS = "Ctrl+Shift+Enter";

/**
 * Text holds Tab, Space and Enter, and people end a reason with Ctrl+Enter. These keys are part of neither.
 * @param {KeyboardEvent} event
 */
export const isYes = (event) =>
  event.key === "Enter" && event.shiftKey && (event.ctrlKey || event.metaKey) && !event.repeat && !event.isComposing;

// From the start, as the press that matters most is the one that opened the wait.
let lastPress = { x: Number.NaN, y: Number.NaN };
document.addEventListener(
  "pointerdown",
  ({ clientX, clientY }) => {
    lastPress = { x: clientX, y: clientY };
  },
  { capture: true },
);

/**
 * @param {string} label
 * @param {{onYes: () => void, onOtherKey: () => void, signal: AbortSignal}} parts
 */
export function yesButton(label, { onYes, onOtherKey, signal }) {
  const element = h(
    "button",
    { type: "button", class: "primary yes", "aria-keyshortcuts": "Control+Shift+Enter" },
    label,
  );
  let isUsable = false;
  let pressBeganArmed = false;
  let armedAt = new DOMRect();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  /** Scrolling can shift it by a part of a pixel. */
  function hasMoved() {
    const { x, y } = element.getBoundingClientRect();
    return Math.hypot(x - armedAt.x, y - armedAt.y) > 2;
  }

  function isUnderLastPress() {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const { x, y } = lastPress;
    return Math.max(left - x, x - right, top - y, y - bottom) <= FINGER_PIXELS;
  }

  function armLater() {
    clearTimeout(timer);
    setEnabled(element, false);
    if (isUsable) timer = setTimeout(arm, isUnderLastPress() ? ARMING_UNDER_FINGER_MS : ARMING_MS);
  }

  function arm() {
    armedAt = element.getBoundingClientRect();
    setEnabled(element, true);
  }

  /** @param {PointerEvent} event */
  function onPress({ target }) {
    pressBeganArmed = target === element && isEnabled(element) && !hasMoved();
    // So a run of taps that began too early never gets through, however long it goes on.
    if (!pressBeganArmed && isUnderLastPress()) armLater();
  }

  /** @param {MouseEvent} event */
  function onClick({ detail: clicksInARow }) {
    // A screen reader or voice control clicks without a press.
    if (clicksInARow === 0 || (clicksInARow === 1 && pressBeganArmed)) press();
  }

  /** @param {KeyboardEvent} event */
  function refuseKey(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    if (event.type === "keydown" && !isYes(event)) onOtherKey();
  }

  /** @param {Event} event */
  function onChoice({ target }) {
    // The list or the calendar that has just closed may have covered the button.
    if (target instanceof Element && target.matches("select, [type^=date]")) armLater();
  }

  const press = () => isEnabled(element) && onYes();

  element.addEventListener("click", onClick);
  element.addEventListener("keydown", refuseKey);
  element.addEventListener("keyup", refuseKey);
  document.addEventListener("pointerdown", onPress, { signal, capture: true });
  document.addEventListener("change", onChoice, { signal });
  document.addEventListener("visibilitychange", armLater, { signal });
  // Also when a phone's keyboard goes, and leaves the button where its keys were.
  visualViewport?.addEventListener("resize", armLater, { signal });
  setEnabled(element, false);

  return {
    element,
    press,
    /**
     * Call it once the button is on the page.
     * @param {boolean} usable
     */
    setUsable(usable) {
      isUsable = usable;
      armLater();
    },
  };
}
