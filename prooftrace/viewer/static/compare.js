// The Compare page. The URL's `runs` names runs and sweeps, one a line, and `metric` one more curve.

import { go, note, state } from "./address.js";
import { Channel } from "./api.js";
import { ChartSet, colourOf } from "./chart.js";
import { byId, code, el, figure, fill, message, table, waiting } from "./dom.js";
import { keepLooking, notify, redraw, refill, stateBadge } from "./live.js";

const FIRST_CHOSEN = 6; // runs, if the URL names none and there is no sweep
const NONE = "\n"; // An empty value would drop out of the URL.

const channel = new Channel();
const charts = new ChartSet();

const chosenNames = () => (state().runs ?? "").split("\n").filter(Boolean);

function labelOf({ differences, runs }) {
  const settings = Object.entries(differences).map(([key, value]) => `${key}=${value}`);
  return settings.join("; ") || runs[0].name;
}

function showChoices(choices) {
  const boxes = choices.map((name) => {
    function onchange({ target }) {
      const others = chosenNames().filter((each) => each !== name);
      go({ runs: [...others, ...(target.checked ? [name] : [])].join("\n") || NONE });
    }
    return el("label", {}, el("input", { type: "checkbox", value: name, onchange }), name);
  });
  fill(byId("list"), boxes);
}

function scoreCell({ score }) {
  if (!score) return "–";
  const interval =
    score.low !== null &&
    el("span", { class: "soft" }, ` (${figure(score.low)} to ${figure(score.high)})`);
  return [el("strong", {}, figure(score.mean)), interval];
}

/** Links to one run of a group. One that has not simply finished also shows its state. */
function seedCell({ name, seed, state: runState, score, is_counted: isCounted }, isAlone) {
  const href = `/runs?${new URLSearchParams({ run: name })}`;
  const text = isAlone || seed === null ? name : `seed ${seed}`;
  const own = isCounted ? !isAlone && ` ${figure(score)}` : " not counted";
  return el(
    "span",
    { class: "seed" },
    el("a", { href, title: name }, text),
    own,
    runState !== "finished" && stateBadge(runState),
  );
}

function showScores({ groups, left_out: leftOut }) {
  const keys = Object.keys(groups[0]?.differences ?? {});
  const direction = (group) => ({ true: " ↑", false: " ↓" })[group.higher_is_better] ?? "";
  const rows = groups.map((group, number) => [
    el("span", { class: "swatch", style: { background: colourOf(number) } }),
    ...keys.map((key) => code(group.differences[key])),
    figure(group.steps),
    group.score_name ? group.score_name + direction(group) : "",
    scoreCell(group),
    group.runs.map((run) => seedCell(run, group.runs.length === 1)),
  ]);
  refill(
    byId("scores"),
    table(["", ...keys, "steps", "score", "best on validation", "runs"], rows),
    el(
      "p",
      { class: "soft" },
      "Bands and brackets are 95% intervals of the mean over seeds. ",
      !keys.length && groups.length > 1 && "No key differs.",
    ),
    leftOut.length > 0 &&
      el(
        "p",
        { class: "soft" },
        "Left out, since they have no results.json yet: ",
        leftOut.join(", "),
      ),
  );
}

function showOverlays({ groups, shown }) {
  const curvesOf = (name) =>
    groups
      .map((group, number) => ({
        ...group.curves[name],
        colour: colourOf(number),
        label: labelOf(group),
      }))
      .filter(({ steps }) => steps.length);
  const lastStep = Math.max(0, ...shown.flatMap(curvesOf).map(({ steps }) => steps.at(-1)));
  charts.clear();
  fill(
    byId("overlays"),
    shown
      .filter((name) => curvesOf(name).length)
      .map((name) => charts.add(name, name, curvesOf(name), lastStep)),
  );
}

async function look() {
  const { folder, runs } = await channel.get("runs");
  const sweeps = [...new Set(runs.flatMap(({ sweep }) => sweep ?? []))];
  const alone = runs.filter(({ sweep }) => !sweep).map(({ name }) => name);
  if (!state().runs) note({ runs: sweeps[0] ?? alone.slice(0, FIRST_CHOSEN).join("\n") });
  const names = chosenNames();
  const choices = [...new Set([...sweeps, ...alone, ...names])].sort();
  redraw("list", choices, () => showChoices(choices));
  for (const box of byId("list").querySelectorAll("input")) box.checked = names.includes(box.value);
  const place = byId("comparison");
  redraw("chosen", names, () => {
    place.hidden = true;
  });
  if (!names.length)
    return notify(
      choices.length
        ? message("Choose runs or sweeps above.")
        : message("There is no run in ", code(folder), " yet."),
    );
  const { metric = "" } = state();
  const compared = await channel.get(
    "compare",
    { runs: names.join("\n"), metric },
    (doing) => place.hidden && notify(waiting(doing)),
  );
  notify(null);
  place.hidden = false;
  redraw("metrics", compared.metrics, () =>
    fill(
      byId("metric"),
      el("option", { value: "" }, "none"),
      compared.metrics.toSorted().map((name) => el("option", { value: name }, name)),
    ),
  );
  byId("metric").value = metric;
  redraw("comparison", compared, () => {
    showOverlays(compared);
    showScores(compared);
  });
}

byId("metric").addEventListener("change", ({ target }) => go({ metric: target.value }));
keepLooking(look);
