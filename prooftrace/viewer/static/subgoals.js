// Draws a saved search as a tree of subgoals and attempts, beside the author's proof.
// A part is made when it is first opened, so the size of the search hardly matters.
// The URL's `subgoal` is the one that was opened last.

import { note, state } from "./address.js";
import { badge, count, el, figure, fill, term } from "./dom.js";

const ROWS_AT_ONCE = 50;
const SHORT_TACTIC = 90; // characters

const DEAD_ENDS = {
  "no progress": "no progress",
  failed: "failed",
  stopped: "out of effort",
  crashed: "crashed",
};

const goalKey = ({ conclusion, assumptions }) => `${conclusion}:${assumptions.toSorted()}`;

/** Makes a `details` element, whose content is made by `content` when it is first opened. */
function lazyDetails(attributes, summary, content) {
  const below = el("div", { class: "below" });
  const details = el("details", attributes, el("summary", {}, summary), below);
  details.unfold = () => {
    if (!below.hasChildNodes()) fill(below, content());
    details.open = true;
    return details;
  };
  details.addEventListener("toggle", () => details.open && details.unfold());
  return details;
}

/** Returns the first rows of a long list, and a button that adds more. */
function firstRows(items, rowOf) {
  const rows = items.slice(0, ROWS_AT_ONCE).map(rowOf);
  const rest = items.slice(ROWS_AT_ONCE);
  if (!rest.length) return rows;
  function onclick({ target }) {
    const more = firstRows(rest, rowOf);
    target.replaceWith(...more);
    more[0].querySelector("summary").focus();
  }
  return [
    ...rows,
    el(
      "button",
      { type: "button", class: "link more", onclick },
      `Show more of the other ${figure(rest.length)}`,
    ),
  ];
}

function assumptionList(search, { assumptions }) {
  return el(
    "ul",
    { class: "assumptions" },
    assumptions.map((number) => el("li", {}, term(search.terms[number]))),
  );
}

function outcomeBadge({ outcome, subgoals, asks_z3: asksZ3 }) {
  if (outcome !== "progress") return badge(DEAD_ENDS[outcome], outcome === "crashed" ? "bad" : "");
  if (asksZ3) return badge("found lemmas", "accent");
  return subgoals.length
    ? badge(count(subgoals.length, "subgoal"), "accent")
    : badge("closed it", "good");
}

function tacticText({ tactic, kind, asks_z3: asksZ3 }) {
  return asksZ3 ? `Z3 among [${tactic}]` : tactic || kind;
}

export class SubgoalTree {
  constructor(search) {
    this.search = search;
    this.attempts = search.attempts.map((attempt, index) => ({ ...attempt, number: index + 1 }));
    this.attemptsOn = Map.groupBy(this.attempts, ({ subgoal }) => subgoal);
    this.authorsGoals = new Set(search.author?.steps.map(goalKey));
    this.root = this.#subgoal(0);
    this.matches = el("div", { id: "matches" });
    const input = el("input", {
      type: "search",
      placeholder: "Find attempts by tactic or lemma",
      "aria-label": "Find attempts",
      spellcheck: "false",
      oninput: () => this.#find(input.value.trim()),
    });
    this.element = el(
      "section",
      { class: "card", id: "search" },
      el(
        "h2",
        {},
        "The search",
        el(
          "span",
          { class: "tally" },
          `${count(search.subgoals.length, "subgoal")}, ${count(this.attempts.length, "attempt")}`,
        ),
      ),
      input,
      this.matches,
      this.root,
    );
  }

  /** Opens the proof, and the URL's subgoal. Call this once the element is on the page. */
  start() {
    const waiting = [this.root];
    while (waiting.length) {
      const subgoal = waiting.pop().unfold();
      const attempt = subgoal.querySelector(":scope > .below > .in-proof:not(.closing)");
      if (attempt) waiting.push(...attempt.unfold().querySelectorAll(".subgoal"));
    }
    const wanted = Number.parseInt(state().subgoal, 10);
    if (this.search.subgoals[wanted]) this.#reveal(wanted);
  }

  /** Opens the shortest way to a subgoal, and goes there. */
  #reveal(wanted) {
    const reachedBy = new Map([[0, null]]);
    for (const subgoal of reachedBy.keys()) {
      for (const attempt of this.attemptsOn.get(subgoal) ?? []) {
        for (const next of attempt.subgoals) if (!reachedBy.has(next)) reachedBy.set(next, attempt);
      }
    }
    if (!reachedBy.has(wanted)) return;
    const way = [];
    for (let subgoal = wanted; subgoal !== 0; subgoal = reachedBy.get(subgoal).subgoal) {
      way.unshift(
        `[data-attempt="${reachedBy.get(subgoal).number}"]`,
        `[data-subgoal="${subgoal}"]`,
      );
    }
    let details = this.root.unfold();
    for (const part of way) details = details.querySelector(`:scope > .below > ${part}`).unfold();
    this.#choose(details);
    details.firstChild.focus();
  }

  #choose(details) {
    this.root.classList.remove("chosen");
    this.root.querySelector(".chosen")?.classList.remove("chosen");
    details.classList.add("chosen");
    note({ subgoal: details.dataset.subgoal });
  }

  #find(text) {
    if (!text) return fill(this.matches);
    const found = this.attempts.filter((attempt) =>
      `${attempt.kind} ${tacticText(attempt)}`.toLowerCase().includes(text.toLowerCase()),
    );
    const row = (attempt) => {
      const goal = term(this.search.terms[this.search.subgoals[attempt.subgoal].conclusion]);
      const onclick = () => this.#reveal(attempt.subgoal);
      return el(
        "div",
        {},
        this.#attempt(attempt),
        el(
          "p",
          { class: "assumptions" },
          el("button", { type: "button", class: "link", onclick }, "on the subgoal"),
          " ",
          goal,
        ),
      );
    };
    fill(
      this.matches,
      el("h2", {}, `${count(found.length, "attempt")} with this text`),
      firstRows(found, row),
      el("h2", {}, "The tree"),
    );
  }

  #subgoal(number) {
    const subgoal = this.search.subgoals[number];
    const attempts = this.attemptsOn.get(number) ?? [];
    const summary = [
      term(this.search.terms[subgoal.conclusion]),
      subgoal.proved && badge("proved", "good"),
      number > 0 && this.authorsGoals.has(goalKey(subgoal)) && badge("the author's too", "warn"),
      el(
        "span",
        { class: "soft" },
        attempts.length ? count(attempts.length, "attempt") : "not tried",
      ),
    ];
    const details = lazyDetails({ class: "subgoal", "data-subgoal": number }, summary, () => [
      assumptionList(this.search, subgoal),
      this.#attemptRows(attempts),
    ]);
    details.firstChild.addEventListener("click", () => this.#choose(details));
    return details;
  }

  /** Lists a subgoal's attempts: the proof's, the others that made progress, and then the rest. */
  #attemptRows(attempts) {
    const { live = [], dead = [] } = Object.groupBy(attempts, ({ outcome }) =>
      outcome === "progress" ? "live" : "dead",
    );
    const row = (attempt) => this.#attempt(attempt);
    live.sort((one, other) => other.in_proof - one.in_proof);
    return [
      live.map(row),
      dead.length > 0 &&
        lazyDetails({ class: "aside" }, `${count(dead.length, "attempt")} that led nowhere`, () =>
          firstRows(dead, row),
        ),
    ];
  }

  #attempt(attempt) {
    const text = tacticText(attempt);
    const isCut = text.length > SHORT_TACTIC;
    const { number, kind, prior, cost, effort, subgoals, in_proof: isInProof } = attempt;
    const summary = [
      el("code", { class: "tactic" }, isCut ? `${text.slice(0, SHORT_TACTIC)}…` : text),
      outcomeBadge(attempt),
      isInProof && badge("in the proof", "good"),
      el(
        "span",
        { class: "soft figures" },
        `#${number} ${kind} · prior ${figure(prior)} · cost ${figure(cost)} · took ${figure(effort)}`,
      ),
    ];
    const whole = () => el("code", { class: "term full" }, text);
    const classes = [
      "attempt",
      isInProof && "in-proof",
      !subgoals.length && "closing",
      attempt.outcome !== "progress" && "dead",
    ];
    return lazyDetails(
      { class: classes.filter(Boolean).join(" "), "data-attempt": number },
      summary,
      () => [
        subgoals.length
          ? isCut && lazyDetails({ class: "aside" }, "The whole tactic", whole)
          : whole(),
        subgoals.map((subgoal) => this.#subgoal(subgoal)),
      ],
    );
  }
}

/** Draws the author's proof. A run of tactics with one subgoal each is a flat list. */
export function authorsProof(search) {
  const { name, file, line, steps } = search.author;
  const childrenOf = Map.groupBy(steps.keys(), (index) => steps[index].parent);
  const reached = new Set(search.subgoals.map(goalKey));
  function row(index) {
    const step = steps[index];
    const summary = [
      el("code", { class: "tactic" }, step.tactic),
      index > 0 && reached.has(goalKey(step)) && badge("on a subgoal of the search", "warn"),
      term(search.terms[step.conclusion]),
    ];
    return el(
      "li",
      {},
      lazyDetails({}, summary, () =>
        step.assumptions.length
          ? assumptionList(search, step)
          : el("span", { class: "soft" }, "No assumptions."),
      ),
    );
  }
  function branch(first) {
    const rows = [];
    let next = [first];
    while (next.length === 1) {
      rows.push(row(next[0]));
      next = childrenOf.get(next[0]) ?? [];
    }
    return el(
      "ol",
      { class: first ? "below" : null },
      rows,
      next.map((index) => el("li", {}, branch(index))),
    );
  }
  return el(
    "section",
    { class: "card", id: "author" },
    el(
      "h2",
      {},
      "The author's proof",
      el("span", { class: "tally" }, `${name}, ${file}:${line}, ${count(steps.length, "step")}`),
    ),
    branch(0),
  );
}
