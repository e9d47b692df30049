// Shows two proofs side by side, and one step of either in full. The URL has side and step.

import { note, state } from "./address.js";
import { badge, count, el, fill, keepInView, meter, svg, term } from "./dom.js";

const percent = (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

/** Names a line of a proof: premises are P1, P2... and steps are 1, 2... */
const labelOf = (page, position) =>
  position < page.premises.length ? `P${position + 1}` : `${position - page.premises.length + 1}`;

const inference = (page, { rule, parents }) =>
  [rule.replace("_ANTISYM_RULE", ""), ...parents.map((parent) => labelOf(page, parent))].join(" ");

function premiseRow(page, position) {
  const { name, theorem } = page.premises[position];
  const onMap = name && el("a", { href: `/?${new URLSearchParams({ theorem: name })}` }, name);
  return [
    el("dt", {}, `Premise ${labelOf(page, position)} `, onMap),
    el("dd", {}, term(page.theorems[theorem])),
  ];
}

const hintRow = (page, number) => [el("dt", {}, "Hint"), el("dd", {}, term(page.hints[number]))];

let active = null; // the Stepper that the arrow keys move

document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (
    !move ||
    event.defaultPrevented ||
    event.altKey ||
    event.target.matches("input:not([type=checkbox]), select")
  )
    return;
  if (active?.element.isConnected) active.move(move);
});

export class Stepper {
  #sides = {};

  /** `foundTitle` is the heading above the search's steps, of which a proof may not need all. */
  constructor(page, foundTitle, firstSide, { hidesWasted = false } = {}) {
    this.page = page;
    const onchange = () => this.#showWasted(this.wastedBox.checked);
    this.wastedBox = el("input", { type: "checkbox", onchange });
    this.wastedBox.checked = !hidesWasted;
    const button = (sign, label, by) =>
      el(
        "button",
        { type: "button", "aria-label": label, title: label, onclick: () => this.move(by) },
        sign,
      );
    const oninput = () => this.show(this.side, this.slider.valueAsNumber - 1);
    this.slider = el("input", { type: "range", min: 1, "aria-label": "Step", oninput });
    this.position = el("output", { class: "position" });
    this.detail = el("div", { class: "pair" });
    this.element = el(
      "div",
      { class: "stack" },
      el(
        "div",
        { class: "pair" },
        this.#column("recorded", "Recorded proof", "found"),
        this.#column("found", foundTitle, "recorded"),
      ),
      el(
        "div",
        { class: "controls" },
        button("«", "First step", -Infinity),
        button("‹", "Previous step", -1),
        button("›", "Next step", 1),
        button("»", "Last step", Infinity),
        this.slider,
        this.position,
      ),
      this.detail,
      this.#givenCard(),
    );
    this.side = [state().side, firstSide, "recorded"].find(
      (side) => Object.hasOwn(this.#sides, side) && page[side].length,
    );
    active = this;
  }

  /** Call this once the element is on the page. */
  start() {
    const step = Number.parseInt(state().step, 10);
    const first = this.page[this.side].findIndex((_, index) => this.#isListed(this.side, index));
    this.show(this.side, step ? step - 1 : first, false);
  }

  move(by) {
    const listed = [...this.page[this.side].keys()].filter((index) =>
      this.#isListed(this.side, index),
    );
    const place = listed.indexOf(this.index) + by;
    this.show(this.side, listed[Math.max(0, Math.min(listed.length - 1, place))]);
  }

  #isListed(side, index) {
    return this.wastedBox.checked || !this.page.proved || this.page[side][index].needed;
  }

  /** Lists or hides the steps that the proof did not need. If one was on show, it goes on to the next. */
  #showWasted(isShown) {
    const isNext = (step, index) => index >= this.index && (isShown || step.needed);
    this.show(this.side, this.page[this.side].findIndex(isNext));
  }

  show(side, index, isChosen = true) {
    const steps = this.page[side];
    if (!steps.length) return;
    [this.side, this.index] = [side, Math.max(0, Math.min(steps.length - 1, index))];
    this.wastedBox.checked ||= !this.#isListed(side, this.index);
    this.#sides.found.list.classList.toggle("pruned", !this.wastedBox.checked);
    if (isChosen) note({ side, step: this.index + 1 });
    Object.assign(this.slider, { max: steps.length, value: this.index + 1 });
    fill(this.position, `Step ${this.index + 1} of ${steps.length}, ${side}`);
    this.#markRows(steps[this.index]);
    fill(
      this.detail,
      this.#stepCard(steps[this.index]),
      this.#policyCard(steps, steps[this.index]),
    );
  }

  #column(side, title, other) {
    const { page } = this;
    const shared = new Set(page[other].map((step) => step.theorem));
    const rows = page[side].map((step, index) => {
      const kind = !step.needed && page.proved ? "wasted" : shared.has(step.theorem) ? "" : "own";
      const attributes = {
        role: "option",
        id: `${side}-${index}`,
        class: kind,
        onclick: () => this.show(side, index),
      };
      return el(
        "li",
        attributes,
        el("span", { class: "number" }, index + 1),
        el("span", { class: "rule" }, inference(page, step)),
        el("code", {}, page.theorems[step.theorem].slice(0, 200)),
      );
    });
    const enter = () => this.side !== side && this.show(side, this.#twinIn(side) ?? 0);
    const onkeydown = (event) => {
      const by = {
        ArrowUp: -1,
        ArrowDown: 1,
        PageUp: -10,
        PageDown: 10,
        Home: -Infinity,
        End: Infinity,
        Enter: 0,
      }[event.key];
      if (by === undefined) return;
      event.preventDefault();
      if (this.side === side) this.move(by);
      else enter();
    };
    const list = el(
      "ol",
      { class: "steps", role: "listbox", tabindex: 0, "aria-label": title, onkeydown },
      rows,
    );
    this.#sides[side] = { list, rows };
    const counted = this.wastedBox.checked
      ? rows
      : rows.filter((row) => row.className !== "wasted");
    const tally = (kind, text, control = null) => {
      const number = rows.filter((row) => row.className === kind).length;
      return (
        number > 0 &&
        el(control ? "label" : "span", { class: `tally ${kind}` }, control, `${number} ${text}`)
      );
    };
    return el(
      "section",
      { class: `card column ${side}` },
      el(
        "h2",
        {},
        title,
        el("span", { class: "tally" }, count(counted.length, "step")),
        tally("own", "only here"),
        tally(
          "wasted",
          counted === rows ? "not needed" : "more, not needed",
          side === "found" ? this.wastedBox : null,
        ),
      ),
      list,
    );
  }

  /** Returns the step of the other proof that gives the current theorem, or null. */
  #twinIn(side) {
    const { theorem } = this.page[this.side][this.index];
    const index = this.page[side].findIndex((step) => step.theorem === theorem);
    return index < 0 ? null : index;
  }

  #markRows(step) {
    for (const [side, { list, rows }] of Object.entries(this.#sides)) {
      const isOurs = side === this.side;
      const shown = isOurs ? this.index : this.#twinIn(side);
      const parents = isOurs
        ? step.parents.map((parent) => parent - this.page.premises.length)
        : [];
      rows.forEach((row, index) => {
        row.ariaSelected = isOurs && index === shown;
        row.classList.toggle("twin", !isOurs && index === shown);
        row.classList.toggle("parent", parents.includes(index));
      });
      if (shown !== null && this.#isListed(side, shown)) keepInView(list, rows[shown]);
      if (isOurs) list.setAttribute("aria-activedescendant", rows[shown].id);
    }
  }

  /** Lists the theorems and the hint that an inference cites. */
  #citations(step) {
    const { page } = this;
    const parents = step.parents.map((position) => {
      if (position < page.premises.length) return premiseRow(page, position);
      const index = position - page.premises.length;
      const onclick = () => {
        this.show(this.side, index);
        this.#sides[this.side].list.focus({ preventScroll: true });
      };
      const label = el("button", { type: "button", class: "link", onclick }, `Step ${index + 1}`);
      return [
        el("dt", {}, label),
        el("dd", {}, term(page.theorems[page[this.side][index].theorem])),
      ];
    });
    return el("dl", { class: "parents" }, parents, step.hint !== null && hintRow(page, step.hint));
  }

  #stepCard(step) {
    return el(
      "section",
      { class: "card", id: "step" },
      el("h2", {}, `Step ${this.index + 1}`, badge(step.rule, "accent")),
      term(this.page.theorems[step.theorem], "pre"),
      this.#citations(step),
    );
  }

  #givenCard() {
    const { page } = this;
    return el(
      "details",
      { class: "card", id: "given" },
      el(
        "summary",
        {},
        `What was given: ${count(page.premises.length, "premise")} and ${count(page.hints.length, "hint")}`,
      ),
      el(
        "dl",
        { class: "parents" },
        page.premises.map((_, position) => premiseRow(page, position)),
        page.hints.map((_, number) => hintRow(page, number)),
      ),
    );
  }

  #candidateRow(candidate, steps, step) {
    const round = steps.slice(step.scored_at ?? this.index, this.index);
    const earlier = round.findIndex(({ theorem }) => theorem === candidate.theorem);
    let verdict = candidate.needed && badge("needed too", "good");
    if (earlier >= 0) verdict = badge(`taken as step ${step.scored_at + earlier + 1}`);
    if (candidate.theorem === step.theorem) verdict = badge("taken", "accent");
    const chance =
      typeof candidate.chance === "number"
        ? meter(candidate.chance, percent(candidate.chance))
        : el("span", { class: "soft" }, "no candidate");
    const summary = el(
      "summary",
      { title: "Show what it cites" },
      chance,
      el("span", { class: "rule" }, inference(this.page, candidate), verdict),
      term(this.page.theorems[candidate.theorem]),
    );
    return el("li", {}, el("details", {}, summary, this.#citations(candidate)));
  }

  /** Returns the heading that says where a step's percentages come from. */
  #origin({ scored_at: scoredAt }) {
    if (scoredAt === undefined) return "The policy before this step, scored for this page";
    if (scoredAt === null) return "The search did not ask the policy";
    return scoredAt === this.index
      ? "What the search saw before this step"
      : `What the search saw before step ${scoredAt + 1}; it has not scored again since`;
  }

  #policyCard(steps, step) {
    const isScored = step.scored_at !== null;
    const isListed = step.candidates.some((candidate) => candidate.theorem === step.theorem);
    const candidates = isListed || !isScored ? step.candidates : [...step.candidates, step];
    return el(
      "section",
      { class: "card", id: "policy" },
      el(
        "h2",
        {},
        this.#origin(step),
        isScored && el("span", { class: "tally" }, count(step.open ?? 0, "candidate")),
      ),
      el(
        "ol",
        { class: "candidates" },
        candidates.map((candidate) => this.#candidateRow(candidate, steps, step)),
      ),
      el(
        "div",
        { class: "value" },
        el(
          "span",
          { title: "How near the model takes the state to be to a proof, from 0 to 1" },
          "Value ",
          el("strong", {}, step.value?.toFixed(3) ?? "–"),
        ),
        this.#valueCurve(steps),
      ),
    );
  }

  #valueCurve(steps) {
    const x = (index) => (100 * index) / Math.max(1, steps.length - 1);
    const points = steps.map((step, index) => `${x(index)},${100 - 100 * step.value}`).join(" ");
    return svg(
      "svg",
      {
        viewBox: "0 0 100 100",
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": "The value at each step",
      },
      svg("polygon", { points: `0,100 ${points} 100,100` }),
      svg("polyline", { points }),
      svg("line", { x1: x(this.index), x2: x(this.index), y1: 0, y2: 100 }),
    );
  }
}
