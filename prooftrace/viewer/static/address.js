// A page's state is its URL, so that whatever is on show can be linked to.

import { el } from "./dom.js";

let render = () => {};

// The server has put the token in a cookie. A URL that is copied from here should not have it.
const withoutToken = new URL(location);
withoutToken.searchParams.delete("token");
history.replaceState(history.state, "", withoutToken);

export const state = () => Object.fromEntries(new URLSearchParams(location.search));

function urlWith(changes) {
  const pairs = Object.entries({ ...state(), ...changes }).filter(([, value]) => value);
  return location.pathname + (pairs.length ? `?${new URLSearchParams(pairs)}` : "");
}

/** Changes the URL alone, with no new entry in the history. */
export const note = (changes) => history.replaceState(history.state, "", urlWith(changes));

export function go(changes) {
  if (urlWith(changes) !== urlWith({})) history.pushState(null, "", urlWith(changes));
  render();
}

/** Goes to a draft, such as a half-typed search. One entry in the history holds all its forms. */
export function draft(changes) {
  if (history.state?.isDraft) note(changes);
  else history.pushState({ isDraft: true }, "", urlWith(changes));
  render();
}

/** Goes to the outcome of a draft, which takes the draft's place in the history. */
export function submit(changes) {
  if (!history.state?.isDraft) return go(changes);
  history.replaceState(null, "", urlWith(changes));
  render();
}

/** Calls `show`, which makes the page match the URL, now and whenever the URL changes. */
export function follow(show) {
  render = show;
  addEventListener("popstate", () => show());
  show();
}

export function link(changes, attributes, ...children) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  }
  const anchor = el("a", { href: urlWith(changes), onclick, ...attributes }, children);
  // The rest of the URL may have changed by the time that it is copied, or opened in a new tab.
  for (const name of ["pointerenter", "focus"])
    anchor.addEventListener(name, () => (anchor.href = urlWith(changes)));
  return anchor;
}
