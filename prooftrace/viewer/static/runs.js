// The Runs page: the status, charts and config of the run that the URL's `run` names.

import { follow, link, note, state } from "./address.js";
import { Channel } from "./api.js";
import { Chart } from "./chart.js";
import {
  badge,
  byId,
  code,
  duration,
  el,
  failure,
  figure,
  fill,
  fillLinks,
  message,
  table,
  waiting,
} from "./dom.js";

const REFRESH_MILLISECONDS = 2000;
const SECTIONS = ["validation", "train", "rollouts", "iota", "optimizer", "optimizer/grad_norm"];
const TONES = { running: "good", failed: "bad", killed: "bad", silent: "bad" };

const channel = new Channel();
const notice = byId("notice");
const drawn = new Map(); // what each part of the page shows now, as JSON
let charts = [];
let pointedStep = null;
let timer = null;

/** Leaves a part alone, with its focus and its selected text, unless what it shows has changed. */
function redraw(part, content, draw) {
  const text = JSON.stringify(content);
  if (drawn.get(part) !== text) draw();
  drawn.set(part, text);
}

/** Replaces an element's children, and leaves its tables scrolled as they were. */
function refill(element, ...children) {
  const tables = () => [...element.querySelectorAll(".table")];
  const scrolled = tables().map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  fill(element, children);
  for (const [index, each] of tables().entries()) each.scrollTo(...(scrolled[index] ?? [0, 0]));
}

const tile = (label, value, more) =>
  el(
    "div",
    { class: "card tile" },
    el("h2", {}, label),
    el("strong", {}, figure(value)),
    more && el("span", { class: "soft" }, more),
  );

/** Returns the cells of one process's row in the table of roles. */
function roleRow(role) {
  const total = Object.values(role.seconds).reduce((sum, seconds) => sum + seconds, 0);
  const share = (activity) =>
    total ? `${Math.round((100 * role.seconds[activity]) / total)}%` : "";
  const doing = role.trouble ?? (role.doing === role.state ? "" : role.doing);
  return [
    el("strong", {}, role.role.toUpperCase()),
    badge(role.state, TONES[role.state]),
    `${role.host}, pid ${role.pid}`,
    `${duration(role.silent_seconds)} ago`,
    share("syncing"),
    share("waiting"),
    doing,
  ];
}

function iotaSummary(status) {
  const { best, rejections } = status;
  const isRunning = !status.not_advancing;
  const reasons = Object.entries(rejections)
    .map(([reason, number]) => `${number} ${reason}`)
    .join(", ");
  const rows = status.roles.map(roleRow);
  return [
    el(
      "p",
      { class: "tags" },
      isRunning ? badge("running", "good") : badge("not advancing", "warn"),
      el("span", { class: "soft" }, status.not_advancing ?? `IOTA, in ${status.sync_dir}`),
    ),
    status.warnings.map(failure),
    el(
      "div",
      { class: "tiles" },
      tile("Step", status.version, `${figure(status.steps_per_second)} a second`),
      tile("Updates", status.updates_applied, `${figure(status.updates_per_second)} a second`),
      tile("Rejected", status.updates_rejected, reasons),
      tile("Staleness", status.staleness, "versions behind"),
      status.rollouts_written > 0 &&
        tile("Rollouts", status.rollouts_written, `${figure(status.rollouts_used)} used`),
      best?.name && tile(`Best ${best.name}`, best.score, `at step ${figure(best.step)}`),
    ),
    el(
      "section",
      { class: "card", id: "roles" },
      table(["role", "state", "process", "last sign", "syncing", "waiting", "doing"], rows),
    ),
  ];
}

const learnerSummary = ({ step, steps_per_second, silent_seconds }) => [
  el(
    "p",
    { class: "tags" },
    badge("Learner"),
    el("span", { class: "soft" }, `It last wrote ${duration(silent_seconds)} ago.`),
  ),
  el(
    "div",
    { class: "tiles" },
    tile("Step", step, steps_per_second && `lately ${figure(steps_per_second)} a second`),
  ),
];

/** Returns a numbered mark for each step at which the config was edited. */
function marksOf(edits) {
  return [...Map.groupBy(edits, ([step]) => step)].map(([step, group], index) => ({
    step,
    number: index + 1,
    text: group.map(([, text]) => text).join("; "),
  }));
}

/** Moves the cursor of every chart to one step. */
function point(step) {
  pointedStep = step;
  for (const chart of charts) chart.point(step);
}

function showCharts({ curves, edits, step }) {
  const marks = marksOf(edits);
  const sectionOf = (name) => name.slice(0, name.lastIndexOf("/"));
  const rank = (name) =>
    SECTIONS.includes(sectionOf(name)) ? SECTIONS.indexOf(sectionOf(name)) : SECTIONS.length;
  const names = Object.keys(curves).sort((one, other) => rank(one) - rank(other));
  charts = names.map((name) => new Chart(name, curves[name], step, marks, point));
  const sections = [...Map.groupBy(charts, (_, index) => sectionOf(names[index]))].map(
    ([section, group]) =>
      el(
        "section",
        {},
        el("h2", {}, section),
        el(
          "div",
          { class: "charts" },
          group.map((chart) => chart.element),
        ),
      ),
  );
  const rows = marks.map((mark) => [
    badge(mark.number, "warn"),
    figure(mark.step),
    code(mark.text),
  ]);
  refill(
    byId("curves"),
    rows.length > 0 &&
      el("section", { class: "card", id: "edits" }, table(["mark", "step", "config edit"], rows)),
    sections.length ? sections : message("This run has plotted nothing yet."),
  );
  point(pointedStep);
}

function showConfig({ config = {}, live_keys: live = [] }) {
  const rows = Object.entries(config).map(([key, value]) => [
    [code(key), live.includes(key) && badge("live", "accent")],
    code(JSON.stringify(value)),
  ]);
  byId("config").hidden = !rows.length;
  fill(byId("config").lastElementChild, table(["key", "value"], rows));
}

async function look() {
  const { folder, runs } = await channel.get("runs");
  const { run: name = runs[0] } = state(); // by default, the run that wrote last
  const list = byId("list");
  runs.sort();
  note({ run: name });
  redraw("list", [runs, name], () =>
    fillLinks(
      list,
      runs.map((run) => link({ run }, { "aria-current": run === name }, run)),
    ),
  );
  redraw("run", [name, runs.includes(name)], () => (byId("run").hidden = true));
  if (!runs.includes(name)) {
    const lack = name ? ["There is no run named ", code(name)] : "No run has been started";
    return redraw("notice", [name], () =>
      fill(
        notice,
        message(
          lack,
          " in ",
          code(folder),
          ". Start one, as with ",
          code("prooftrace_lm_run configs/dev.json"),
          ", and it will appear here.",
        ),
      ),
    );
  }
  const showWaiting = (doing) => {
    if (byId("run").hidden) redraw("notice", doing, () => fill(notice, waiting(doing)));
  };
  const seen = await channel.get("run", { name }, showWaiting);
  redraw("notice", null, () => fill(notice));
  byId("run").hidden = false;
  refill(byId("summary"), seen.status ? iotaSummary(seen.status) : learnerSummary(seen));
  redraw("curves", [seen.curves, seen.edits, seen.step], () => showCharts(seen));
  redraw("config", seen.status?.config ?? null, () => showConfig(seen.status ?? {}));
}

async function show() {
  clearTimeout(timer);
  await look().catch((error) =>
    redraw("notice", error.message, () => fill(notice, failure(error.message))),
  );
  timer = setTimeout(showIfVisible, REFRESH_MILLISECONDS);
}

function showIfVisible() {
  if (!document.hidden) show();
}

document.addEventListener("visibilitychange", showIfVisible);
follow(show);
