// Renders what surrounds the map: the legend, and the panel with search results, a theorem, a goal
// or the introduction.

import { link } from "./address.js";
import { badge, code, count, el, failure, fill, message, term } from "./dom.js";
import { COLOURS } from "./painter.js";

const GOALS = ["!x y:real. abs (x - y) <= abs x + abs y", "!l. LENGTH (REVERSE l) = LENGTH l"];

function list(theorems, onHover) {
  const row = ({ number = null, name, statement, cosine }) => {
    const title = el(
      "span",
      { class: "row" },
      el("span", { class: "name" }, name),
      cosine !== undefined && el("span", { class: "soft", title: "cosine" }, cosine.toFixed(2)),
    );
    if (number === null) return el("div", { class: "entry soft", title: "Not on this map" }, title);
    const enter = () => onHover(number);
    const leave = () => onHover(null);
    const attributes = {
      class: "entry",
      title: statement,
      onpointerenter: enter,
      onfocus: enter,
      onpointerleave: leave,
      onblur: leave,
    };
    return link({ theorem: name, goal: null, q: null }, attributes, title, term(statement));
  };
  return el(
    "ul",
    { class: "entries" },
    theorems.map((theorem) => el("li", {}, row(theorem))),
  );
}

const heading = (title) =>
  el(
    "div",
    { class: "row" },
    el("h1", { tabindex: -1 }, title),
    link(
      { theorem: null, goal: null },
      { class: "close", "aria-label": "Clear the selection", title: "Clear (Esc)" },
      "×",
    ),
  );

const nearest = (neighbours, onHover) =>
  el(
    "div",
    { id: "neighbours" },
    el("h2", {}, el("span", { class: "key" }), "Nearest neighbours"),
    list(neighbours, onHover),
  );

export function results({ matches, first, is_goal: isGoal }, query, onHover) {
  if (isGoal && !matches.length) return message("Press Enter to place this goal.");
  if (!matches.length) {
    return message(
      "No name or constant matches ",
      code(query),
      ". If it is a goal, press Enter to place it.",
    );
  }
  const more = matches.length > first.length ? `, the first ${first.length}` : "";
  return [
    isGoal && message("Press Enter to place this as a goal."),
    el("h2", {}, count(matches.length, "theorem") + more),
    list(first, onHover),
  ];
}

export function theorem({ name, statement, file, constant, neighbours, uses }, onHover) {
  return [
    heading(name),
    term(statement, "pre"),
    el("p", { class: "tags" }, file && badge(file), badge(`main constant: ${constant}`)),
    el("p", { id: "proof-link", class: "soft" }),
    nearest(neighbours, onHover),
    el(
      "div",
      { id: "uses" },
      el("h2", {}, el("span", { class: "key dashed" }), "Its proof uses, rarest first"),
      uses.length ? list(uses, onHover) : el("p", { class: "soft" }, "No named theorem."),
    ),
  ];
}

export const goal = ({ statement, warnings, neighbours }, onHover) => [
  heading("Your goal"),
  term(statement, "pre"),
  warnings.map((text) => el("p", { class: "message warning" }, `These are ${text}`)),
  nearest(neighbours, onHover),
];

/** Says why a goal cannot be placed. For a mistake in its text, it marks the word at fault. */
export function refusal({ refused, before, rest }) {
  if (rest === undefined) return failure(refused);
  const [word] = rest.match(/^([\p{L}\d_']+|[^\s\p{L}\d_']+)?/u);
  return [
    failure(refused),
    el("pre", { class: "term" }, before, el("mark", {}, word || " "), rest.slice(word.length)),
  ];
}

export function welcome({ names, about }) {
  const keys = [
    ["/", "search"],
    ["← ↑ ↓ →", "pan the map"],
    ["+ − 0", "zoom"],
    ["Esc", "clear"],
  ];
  return [
    el("h1", {}, count(names.length, "theorem")),
    el("p", {}, about),
    el(
      "p",
      { class: "soft" },
      "Drag to pan, scroll to zoom, and click a dot for its statement, its neighbours and what its proof uses.",
    ),
    el("h2", {}, "Try a goal"),
    el(
      "ul",
      { class: "entries" },
      GOALS.map((text) =>
        el("li", {}, link({ goal: text, theorem: null }, { class: "entry" }, term(text))),
      ),
    ),
    el("h2", {}, "Keys"),
    el(
      "dl",
      { class: "keys" },
      keys.map(([key, meaning]) => [el("dt", {}, el("kbd", {}, key)), el("dd", {}, meaning)]),
    ),
  ];
}

const swatch = (number) =>
  el("span", { class: "swatch", style: { background: `var(--c${number})` } });

/** A button for each group with a colour of its own, and a menu of all others. */
export class Legend {
  #buttons = [];
  #menu = null;
  #chosen = null;

  /** `onPick` gets the label of the group that was picked, or null when it is let go. */
  constructor(element, onPick) {
    this.element = element;
    this.onPick = onPick;
  }

  /** Lists these groups, each a label and a size, the largest first. */
  list(groups) {
    this.#buttons = groups.slice(0, COLOURS).map(([label, size], number) => {
      const onclick = () => this.onPick(number === this.#chosen ? null : label);
      return el(
        "button",
        { type: "button", onclick },
        swatch(number),
        el("span", {}, label),
        el("span", { class: "soft" }, size.toLocaleString("en")),
      );
    });
    const others = groups
      .slice(COLOURS)
      .map(([label, size], at) => ({ label, size, number: COLOURS + at }));
    others.sort((one, other) => one.label.localeCompare(other.label));
    const onchange = ({ target }) => this.onPick(target.value ? groups[target.value][0] : null);
    this.#menu = el(
      "select",
      { "aria-label": "Other groups", onchange },
      el("option", { value: "" }, count(others.length, "other")),
      others.map(({ label, size, number }) =>
        el("option", { value: number }, `${label} (${size})`),
      ),
    );
    fill(
      this.element,
      this.#buttons,
      others.length > 0 && el("label", {}, swatch(COLOURS), this.#menu),
    );
  }

  /** Shows the group of this number as picked, or none if given null. */
  choose(number) {
    this.#chosen = number;
    for (const [each, button] of this.#buttons.entries()) button.ariaPressed = each === number;
    this.#menu.value = number >= COLOURS ? number : "";
  }
}
