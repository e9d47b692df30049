// The Runs page: the state, charts and config of the run that the URL's `run` names.

import { go, link, note, state } from "./address.js";
import { Channel } from "./api.js";
import { ChartSet } from "./chart.js";
import {
  badge,
  byId,
  code,
  count,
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
import { keepLooking, notify, redraw, refill, stateBadge } from "./live.js";

const SECTIONS = ["validation", "train", "rollouts", "iota", "optimizer", "optimizer/grad_norm"];

const channel = new Channel();
const charts = new ChartSet();
let shown = null; // the listing's row of the run on show

const tile = (label, value, more) =>
  el(
    "div",
    { class: "card tile" },
    el("h2", {}, label),
    el("strong", {}, figure(value)),
    more && el("span", { class: "soft" }, more),
  );

const bestTile = (best) =>
  best && tile(`Best ${best.name}`, best.score, `at step ${figure(best.step)}`);

/** Returns the cells of one process's row in the table of roles. */
function roleRow(role) {
  const total = Object.values(role.seconds).reduce((sum, seconds) => sum + seconds, 0);
  const share = (activity) =>
    total ? `${Math.round((100 * role.seconds[activity]) / total)}%` : "";
  const doing = role.trouble ?? (role.doing === role.state ? "" : role.doing);
  return [
    el("strong", {}, role.role.toUpperCase()),
    stateBadge(role.state),
    `${role.host}, pid ${role.pid}`,
    `${duration(role.silent_seconds)} ago`,
    share("syncing"),
    share("waiting"),
    doing,
  ];
}

function iotaSummary({ status, best }) {
  const reasons = Object.entries(status.rejections)
    .map(([reason, number]) => `${number} ${reason}`)
    .join(", ");
  const rate = (perSecond) => perSecond > 0 && `${figure(perSecond)} a second`;
  return [
    el(
      "div",
      { class: "tiles" },
      tile("Step", status.version, rate(status.steps_per_second)),
      tile("Updates", status.updates_applied, rate(status.updates_per_second)),
      tile("Rejected", status.updates_rejected, reasons),
      tile("Staleness", status.staleness, "versions behind"),
      status.rollouts_written > 0 &&
        tile("Rollouts", status.rollouts_written, `${figure(status.rollouts_used)} used`),
      bestTile(best),
    ),
    el(
      "section",
      { class: "card", id: "roles" },
      table(
        ["role", "state", "process", "last sign", "syncing", "waiting", "doing"],
        status.roles.map(roleRow),
      ),
    ),
  ];
}

function learnerSummary({ state: { name }, step, steps_per_second: rate, best }) {
  return el(
    "div",
    { class: "tiles" },
    tile("Step", step, name === "running" && rate && `lately ${figure(rate)} a second`),
    bestTile(best),
  );
}

function summary(seen) {
  const {
    state: { name, cause },
    status,
    silent_seconds: silence,
  } = seen;
  const trainer = status ? `IOTA, in ${status.sync_dir}.` : seen.is_learner && "Learner.";
  const wrote = !status && silence !== null && `It last wrote ${duration(silence)} ago.`;
  return [
    el(
      "p",
      { class: "tags", id: "state" },
      stateBadge(name),
      cause && el("span", {}, cause),
      el("span", { class: "soft" }, [trainer, wrote].filter(Boolean).join(" ")),
    ),
    seen.warnings.map(failure),
    status ? iotaSummary(seen) : learnerSummary(seen),
  ];
}

/** Returns a numbered mark for each step at which the config was edited, and one for each resume. */
function marksOf({ edits, resumes }) {
  const edited = [...Map.groupBy(edits, ([step]) => step)].map(([step, group], index) => ({
    kind: "edit",
    step,
    sign: index + 1,
    text: group.map(([, text]) => text).join("; "),
  }));
  const resumed = resumes.map((step) => ({ kind: "resume", step, sign: "▸", text: "resumed" }));
  return [...resumed, ...edited].sort((one, other) => one.step - other.step);
}

function showCharts(seen) {
  const { curves, key_curves: keyNames, step } = seen;
  const marks = marksOf(seen);
  const sectionOf = (name) => name.slice(0, name.lastIndexOf("/"));
  const rank = (name) =>
    SECTIONS.includes(sectionOf(name)) ? SECTIONS.indexOf(sectionOf(name)) : SECTIONS.length;
  const chart = (name, title) =>
    charts.add(name, title, [{ steps: curves[name][0], values: curves[name][1] }], step, marks);
  const others = Object.keys(curves)
    .filter((name) => !keyNames.includes(name))
    .sort((one, other) => rank(one) - rank(other));
  charts.clear();
  const rows = marks.map((mark) => [
    badge(mark.sign, mark.kind === "edit" ? "warn" : ""),
    figure(mark.step),
    code(mark.text),
  ]);
  refill(
    byId("curves"),
    el(
      "div",
      { class: "charts wide" },
      keyNames.map((name) => chart(name, name)),
    ),
    !Object.keys(curves).length && message("This run has plotted nothing yet."),
    rows.length > 0 &&
      el(
        "section",
        { class: "card", id: "edits" },
        table(["mark", "step", "resume or config edit"], rows),
      ),
  );
  const sections = [...Map.groupBy(others, sectionOf)].map(([section, names]) =>
    el(
      "section",
      {},
      el("h2", {}, section),
      el(
        "div",
        { class: "charts" },
        names.map((name) => chart(name, name.slice(name.lastIndexOf("/") + 1))),
      ),
    ),
  );
  const more = byId("more");
  more.hidden = !others.length;
  fill(more.firstElementChild, count(others.length, "other curve"));
  fill(more.lastElementChild, sections);
}

function showConfig({ config, live_keys: live }) {
  const rows = Object.entries(config).map(([key, value]) => [
    [code(key), live.includes(key) && badge("live", "accent")],
    code(JSON.stringify(value)),
  ]);
  byId("config").hidden = !rows.length;
  fill(byId("config").lastElementChild, table(["key", "value"], rows));
}

/** Lists a tab for each run, and a menu for the trials of each sweep. */
function showList(runs, chosen) {
  const bySweep = Map.groupBy(runs, ({ sweep }) => sweep);
  const tabs = (bySweep.get(null) ?? []).map(({ name }) =>
    link({ run: name }, { "aria-current": name === chosen }, name),
  );
  bySweep.delete(null);
  const menus = [...bySweep].map(([sweep, trials]) =>
    el(
      "select",
      {
        "aria-label": `The trials of ${sweep}`,
        onchange: ({ target }) => target.value && go({ run: target.value }),
      },
      el("option", { value: "" }, `${sweep}: ${count(trials.length, "trial")}`),
      trials.map(({ name }) =>
        el("option", { value: name, selected: name === chosen ? "" : null }, name),
      ),
    ),
  );
  fillLinks(byId("list"), tabs, menus);
}

/** Returns the run that the URL names. If its folder has been renamed meanwhile, the URL follows. */
function chosenOf(runs) {
  const { run: name = runs[0]?.name } = state(); // by default, the run that wrote last
  const wasShown = ({ id }) => id && shown?.name === name && id === shown.id;
  const run = runs.find((each) => each.name === name) ?? runs.find(wasShown);
  note({ run: run?.name ?? name });
  return run;
}

async function look() {
  const { folder, runs } = await channel.get("runs");
  const run = chosenOf(runs);
  const { run: name } = state();
  shown = run ?? shown;
  runs.sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }));
  redraw("list", [runs, name], () => showList(runs, name));
  redraw("run", run ?? null, () => {
    byId("run").hidden = true;
  });
  if (!run) {
    const lack = name ? ["There is no run named ", code(name)] : "No run has been started";
    return notify(
      message(
        lack,
        " in ",
        code(folder),
        " yet. One that you start, as with ",
        code("prooftrace_lm_run configs/dev.json"),
        ", appears here once it has prepared its data.",
      ),
    );
  }
  const seen = await channel.get(
    "run",
    { name },
    (doing) => byId("run").hidden && notify(waiting(doing)),
  );
  notify(null);
  byId("run").hidden = false;
  refill(byId("summary"), summary(seen));
  redraw("curves", [seen.curves, seen.key_curves, seen.edits, seen.resumes, seen.step], () =>
    showCharts(seen),
  );
  redraw("config", seen.config, () => showConfig(seen));
}

keepLooking(look);
