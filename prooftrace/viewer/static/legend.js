// The map's legend: a button for each group with a colour of its own, and a menu of all others.

import { count, el, fill } from "./dom.js";
import { COLOURS } from "./painter.js";

const swatch = (number) =>
  el("span", { class: "swatch", style: { background: `var(--c${number})` } });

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
