// Runs the Proofs page. Its URL has problem, weights and search, and the Stepper's side and step.

import { follow, go, link, state } from "./address.js";
import { Channel, get } from "./api.js";
import {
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
  searchKeys,
  term,
  waiting,
} from "./dom.js";
import { Picker } from "./picker.js";
import { Stepper } from "./stepper.js";

const LISTED = 200;

const query = byId("query");
const list = byId("list");
const place = byId("proof");
const channel = new Channel();
const picker = new Picker(byId("weights"), byId("newer"), "weights", () => show());
const onWait = (doing) => fill(place, waiting(doing));
let problems = [];
let searches = [];
let chosen = null;

function matching() {
  const words = query.value.trim().toLowerCase();
  const wanted = byId("split").value;
  const found = problems.filter(
    ([name, split]) => name.toLowerCase().includes(words) && (!wanted || split === wanted),
  );
  const isLater = ([name]) => !name.toLowerCase().startsWith(`${words}/`);
  return found.sort((one, other) => isLater(one) - isLater(other));
}

/** Lists the matching problems. If there are many, it shows those around `middle`, or the first. */
function showList(middle) {
  const found = matching();
  const start = Math.max(0, found.findIndex(([name]) => name === middle) - LISTED / 2);
  const rows = found
    .slice(start, start + LISTED)
    .map(([name, split, length]) =>
      el(
        "li",
        {},
        link(
          { problem: name, side: null, step: null },
          { class: "entry row", "aria-current": name === chosen },
          el("span", { class: "name" }, name),
          el("span", { class: "soft", title: `${split}, ${count(length, "step")}` }, length),
        ),
      ),
    );
  if (!rows.length)
    return fill(
      list,
      message("No problem matches. Try part of a theorem's name, or another split."),
    );
  const shown = rows.length < found.length ? `${rows.length} of ` : "";
  fillLinks(
    list,
    el("h2", { class: "row" }, el("span", {}, shown + count(found.length, "problem")), "steps"),
    el("ul", { class: "entries" }, rows),
  );
  oneTabStop(list);
}

function showMatches() {
  showList(null);
  list.scrollTop = 0;
}

/** Picks a problem that the policy was not trained on, and that is long enough to be of interest. */
function example() {
  const isGood = ([name, split, length]) => split === "test" && name.endsWith("/1") && length >= 24;
  return (problems.find(isGood) ?? problems[0])?.[0];
}

async function showAbsence(problem) {
  const { reason } = await channel
    .get("absence", { problem })
    .catch((error) => ({ reason: error.message }));
  fill(place, message("There is no problem named ", code(problem), ". ", reason));
}

async function show() {
  const { problem = example(), weights: id, search = searches[0] } = state();
  const weights = picker.choose(id);
  const split = problems.find(([name]) => name === problem)?.[1];
  channel.drop();
  [chosen, byId("search").value] = [problem, search];
  showList(chosen);
  fill(byId("title"), problem ?? "", split && badge(split));
  if (!problem) return fill(place, message("This corpus has no proof to cut a problem from."));
  if (!split) return showAbsence(problem);
  if (!weights)
    return fill(place, message("There are no weights named ", code(id), ". Choose others above."));
  if (!searches.includes(search))
    return fill(
      place,
      message("There is no search named ", code(search), ". Choose another above."),
    );
  try {
    const page = await channel.get(
      "proof",
      { problem, search, weights: weights.id, version: weights.version },
      onWait,
    );
    const stepper = new Stepper(page, page.proved ? "Found proof" : "Steps tried", "recorded", {
      hidesWasted: true,
    });
    fill(
      place,
      term(page.goal, "pre"),
      el(
        "p",
        { class: "tags" },
        page.proved ? badge("proved", "good") : badge("not proved", "bad"),
        el(
          "span",
          { class: "soft" },
          `${search} applied ${count(page.steps, "step")} in ${figure(page.seconds)} s${page.timed_out ? " until its CPU time ran out" : ""}, `,
          `with the weights of step ${figure(page.training_steps)}. `,
          `It was given ${count(page.premises.length, "premise")} and ${count(page.hints.length, "hint")}.`,
        ),
      ),
      stepper.element,
    );
    stepper.start();
  } catch (error) {
    fill(place, failure(error.message));
  }
}

try {
  [{ problems, searches }] = await Promise.all([get("problems", {}, onWait), picker.start()]);
  fill(
    byId("search"),
    searches.map((name) => el("option", {}, name)),
  );
  byId("choices").hidden = false;
  searchKeys(query, list);
  for (const control of [query, byId("split")]) control.addEventListener("input", showMatches);
  query.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && list.querySelector("a")?.click(),
  );
  for (const id of ["weights", "search"])
    byId(id).addEventListener("change", (event) => go({ [id]: event.target.value }));
  follow(show);
} catch (error) {
  fill(place, failure(error.message));
}
