// What the pages of runs share: they ask the server again and again, and redraw only what changed.

import { follow } from "./address.js";
import { badge, byId, failure, fill } from "./dom.js";

const REFRESH_MILLISECONDS = 2000;
const TONES = {
  running: "good",
  finished: "accent",
  degraded: "warn",
  stalled: "warn",
  failed: "bad",
  killed: "bad",
  silent: "bad",
};

const drawn = new Map(); // what each part of the page shows now, as JSON

/** Makes the badge for the state of a run or of a process. */
export const stateBadge = (state) => badge(state, TONES[state]);

/** Leaves a part alone, with its focus and its selected text, unless what it shows has changed. */
export function redraw(part, content, draw) {
  const text = JSON.stringify(content);
  if (drawn.get(part) !== text) draw();
  drawn.set(part, text);
}

/** Replaces an element's children, and leaves its tables scrolled as they were. */
export function refill(element, ...children) {
  const tables = () => [...element.querySelectorAll(".table")];
  const scrolled = tables().map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  fill(element, children);
  for (const [index, each] of tables().entries()) each.scrollTo(...(scrolled[index] ?? [0, 0]));
}

/** Shows a message at the top of the page, or clears it if given null. */
export function notify(element) {
  redraw("notice", element?.textContent ?? null, () => fill(byId("notice"), element));
}

/** Calls `look` now, whenever the URL changes, and at intervals while the page is visible. */
export function keepLooking(look) {
  let timer = null;
  async function show() {
    clearTimeout(timer);
    await look().catch((error) => notify(failure(error.message)));
    timer = setTimeout(showIfVisible, REFRESH_MILLISECONDS);
  }
  function showIfVisible() {
    if (!document.hidden) show();
  }
  document.addEventListener("visibilitychange", showIfVisible);
  follow(show);
}
