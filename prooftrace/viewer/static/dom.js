// Makes DOM elements. A string is always a text node: nothing here, or anywhere, parses markup.

export const byId = (id) => document.getElementById(id);

const present = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (element, ...children) => element.replaceChildren(...present(children));

export const message = (...parts) => el("p", { class: "message" }, parts);
export const failure = (text) => el("p", { class: "message failure", role: "alert" }, text);
export const waiting = (doing) => el("p", { class: "message waiting" }, `${doing}…`);
export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);
export const code = (text) => el("code", {}, text);

export function table(header, rows) {
  const head = el(
    "thead",
    {},
    el(
      "tr",
      {},
      header.map((title) => el("th", {}, title)),
    ),
  );
  const body = rows.map((cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el("td", {}, cell)),
    ),
  );
  return el("div", { class: "table" }, el("table", {}, head, el("tbody", {}, body)));
}

const CONNECTIVE = /(\|-|<=>|==>|\/\\|\\\/|\?!|[!?~\\@])/;

/** Renders a term in HOL notation, with its connectives tinted. */
export function term(text, tag = "code") {
  const parts = text.split(CONNECTIVE).map((part, at) => (at % 2 ? el("b", {}, part) : part));
  return el(tag, { class: "term" }, parts);
}

/** Renders a share from 0 to 1 as a bar and a number. */
export function meter(share, text) {
  const bar = el("span", { style: { width: `${100 * share}%` } });
  return el("span", { class: "meter" }, el("span", { class: "track" }, bar), text);
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function figure(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-3)) return Number(value.toPrecision(3)).toExponential();
  return size >= 1000 ? Math.round(value).toLocaleString("en") : `${Number(value.toPrecision(3))}`;
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** Scrolls the list alone, where scrollIntoView would move the page too. */
export function keepInView(list, row) {
  const outer = list.getBoundingClientRect();
  const inner = row.getBoundingClientRect();
  const margin = Math.min(inner.height, outer.height / 4);
  list.scrollTop +=
    Math.min(0, inner.top - margin - outer.top) + Math.max(0, inner.bottom + margin - outer.bottom);
}

/** Fills a list of links. The current one is brought into view, and is focused if the list was. */
export function fillLinks(list, ...children) {
  const hadFocus = list.contains(document.activeElement);
  fill(list, children);
  const current = list.querySelector("[aria-current=true]");
  if (current) keepInView(list, current);
  if (hadFocus) current?.focus({ preventScroll: true });
}

/** Makes a list of links one stop for Tab, at the current link. The arrows move within it. */
export function oneTabStop(list) {
  const links = [...list.querySelectorAll("a")];
  const stop = links.find((link) => link.ariaCurrent === "true") ?? links[0];
  for (const link of links) link.tabIndex = link === stop ? 0 : -1;
}

/** The up and down arrows go through the links of `list`, and from the first to `input`, if any. */
export function arrowKeys(list, input = null) {
  document.addEventListener("keydown", (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = move ? [input, ...list.querySelectorAll("a")] : [];
    if (stops.includes(event.target)) {
      stops[stops.indexOf(event.target) + move]?.focus();
      event.preventDefault();
    }
  });
}

/** "/" goes to the search box, and the arrows go from there through the links of `list`. */
export function searchKeys(input, list) {
  arrowKeys(list, input);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== input && !event.ctrlKey && !event.metaKey) {
      input.focus();
      input.select();
      event.preventDefault();
    }
  });
}
