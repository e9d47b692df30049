// Renders the panel beside the map: search results, a theorem, a goal or the introduction.

import { link } from "./address.js";
import { badge, code, count, el, message, term } from "./dom.js";

const GOALS = ["!x y:real. abs (x - y) <= abs x + abs y", "!l. LENGTH (REVERSE l) = LENGTH l"];

function list(theorems, onHover) {
  const row = ({ number = null, name, statement, cosine }) => {
    const title = el("span", { class: "row" }, el("span", { class: "name" }, name),
      cosine !== undefined && el("span", { class: "soft", title: "cosine" }, cosine.toFixed(2)));
    if (number === null) return el("div", { class: "entry soft", title: "Not on this map" }, title);
    const enter = () => onHover(number), leave = () => onHover(null);
    const attributes = { class: "entry", title: statement, onpointerenter: enter, onfocus: enter, onpointerleave: leave, onblur: leave };
    return link({ theorem: name, goal: null, q: null }, attributes, title, term(statement));
  };
  return el("ul", { class: "entries" }, theorems.map((theorem) => el("li", {}, row(theorem))));
}

const heading = (title) =>
  el("div", { class: "row" }, el("h1", { tabindex: -1 }, title),
    link({ theorem: null, goal: null }, { class: "close", "aria-label": "Clear the selection", title: "Clear (Esc)" }, "×"));

const nearest = (neighbours, onHover) =>
  el("div", { id: "neighbours" }, el("h2", {}, el("span", { class: "key" }), "Nearest neighbours"), list(neighbours, onHover));

export function results({ matches, first }, query, onHover) {
  if (!matches.length) {
    return message("No name or constant matches ", code(query), ". If it is a goal, press Enter to place it.");
  }
  const more = matches.length > first.length ? `, the first ${first.length}` : "";
  return [el("h2", {}, count(matches.length, "theorem") + more), list(first, onHover)];
}

export function theorem({ name, statement, file, constant, neighbours, uses }, hasProof, onHover) {
  const proof = `/proofs?${new URLSearchParams({ problem: `${name}/1` })}`;
  return [
    heading(name),
    term(statement, "pre"),
    el("p", { class: "tags" }, file && badge(file), badge(`main constant: ${constant}`), hasProof && el("a", { href: proof }, "Step through its proof")),
    nearest(neighbours, onHover),
    el("div", { id: "uses" },
      el("h2", {}, el("span", { class: "key dashed" }), "Its proof uses, rarest first"),
      uses.length ? list(uses, onHover) : el("p", { class: "soft" }, "No named theorem.")),
  ];
}

export const goal = ({ statement, neighbours }, onHover) =>
  [heading("Your goal"), term(statement, "pre"), nearest(neighbours, onHover)];

export function welcome({ names, about }) {
  const keys = [["/", "search"], ["← ↑ ↓ →", "pan the map"], ["+ − 0", "zoom"], ["Esc", "clear"]];
  return [
    el("h1", {}, count(names.length, "theorem")),
    el("p", {}, about),
    el("p", { class: "soft" }, "Drag to pan, scroll to zoom, and click a dot for its statement, its neighbours and what its proof uses."),
    el("h2", {}, "Try a goal"),
    el("ul", { class: "entries" }, GOALS.map((text) => el("li", {}, link({ goal: text, theorem: null }, { class: "entry" }, term(text))))),
    el("h2", {}, "Keys"),
    el("dl", { class: "keys" }, keys.map(([key, meaning]) => [el("dt", {}, el("kbd", {}, key)), el("dd", {}, meaning)])),
  ];
}
