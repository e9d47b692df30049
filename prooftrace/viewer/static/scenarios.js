// Runs the Scenarios page. Its URL has id, and the Tree's node and the Stepper's side and step.

import { follow, link, note, state } from "./address.js";
import { Channel } from "./api.js";
import {
  arrowKeys,
  badge,
  byId,
  code,
  count,
  el,
  failure,
  figure,
  fill,
  fillLinks,
  message,
  oneTabStop,
  table,
  term,
} from "./dom.js";
import { Stepper } from "./stepper.js";
import { Tree } from "./tree.js";

const list = byId("list");
const place = byId("scenario");
const channel = new Channel();
const COMMAND = "prooftrace_scenario configs/dev.json configs/scenarios/mcts.json";
const TREE_MARGIN = 35;

const verdict = ({ held }) => (held ? badge("held", "good") : badge("failed", "bad"));

function entry(scenario, chosen) {
  const { id, name, time, error } = scenario;
  const when = error
    ? "cannot be read"
    : new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return el(
    "li",
    {},
    link(
      { id, node: null, side: null, step: null },
      { class: "entry", "aria-current": id === chosen },
      el(
        "span",
        { class: "row" },
        el("span", { class: "name" }, name ?? id),
        !error && verdict(scenario),
      ),
      el("span", { class: "soft" }, when),
    ),
  );
}

function summary(scenario, page) {
  const { name, spec, search, weights, expected } = scenario;
  const outcome = `${page.proved ? "found a proof" : "found no proof"} in ${count(page.steps, "step")} and ${figure(page.seconds)} s${page.timed_out ? ", when its CPU time ran out" : ""}`;
  const settings = {
    weights,
    seed: search.seed,
    "budget in steps": search.budget.steps,
    "budget in CPU seconds": search.budget.seconds,
    ...search.tuning,
  };
  return [
    el("h1", {}, name, badge(page.problem)),
    spec.description && el("p", {}, spec.description),
    term(page.goal, "pre"),
    el(
      "p",
      { class: "tags", id: "verdict" },
      verdict(scenario),
      el("span", { class: "soft" }, `Expected ${expected}; ${search.strategy} ${outcome}.`),
    ),
    el(
      "details",
      {},
      el("summary", {}, "Weights, budget and settings"),
      table(["", "value"], Object.entries(settings)),
    ),
  ];
}

async function show() {
  try {
    const { folder, scenarios } = await channel.get("scenarios");
    const { id = scenarios[0]?.id } = state();
    note({ id });
    const scenario = scenarios.find((each) => each.id === id);
    fillLinks(
      list,
      el("h2", {}, count(scenarios.length, "scenario")),
      el(
        "ul",
        { class: "entries" },
        scenarios.map((each) => entry(each, id)),
      ),
    );
    oneTabStop(list);
    if (!id)
      return fill(
        place,
        message(
          "A scenario is one search, kept to be looked at. There is none in ",
          code(folder),
          " yet. Try ",
          code(COMMAND),
        ),
      );
    if (!scenario)
      return fill(
        place,
        message(
          "There is no scenario named ",
          code(id),
          " in ",
          code(folder),
          ". Was it run with another run_dir?",
        ),
      );
    if (scenario.error) return fill(place, failure(scenario.error));
    const page = await channel.get("scenario", { id });
    const stepper = new Stepper(page, "Steps applied", "found");
    const showStep = (index) => stepper.show("found", index);
    const parts = [
      page.tree.length > 0 && new Tree(page, place.clientWidth - 2 * TREE_MARGIN, showStep),
      stepper,
    ].filter(Boolean);
    fill(
      place,
      summary(scenario, page),
      parts.map((part) => part.element),
    );
    for (const part of parts) part.start();
  } catch (error) {
    fill(place, failure(error.message));
  }
}

arrowKeys(list);
follow(show);
