// Runs the front page. Its URL parameters are source, projection, colour, group, q,
// and theorem or goal.

import { draft, follow, go, state, submit } from "./address.js";
import { Channel } from "./api.js";
import { byId, code, el, failure, fill, message, searchKeys, term, waiting } from "./dom.js";
import { steer } from "./gestures.js";
import * as panel from "./map-panel.js";
import { Picker } from "./picker.js";
import { Plot } from "./plot.js";

const TSNE_UNASKED = 5000; // With more points t-SNE takes minutes, and so it must be chosen.
const USES_DRAWN = 8; // Only the rarest lemmas are drawn: nearly every proof uses the others.

const plot = new Plot(byId("map"));
const query = byId("query");
const progress = byId("progress");
const picker = new Picker(byId("source"), byId("newer"), "map/sources", () => show());
const [loading, projecting, searching, entering, selecting, hovering, linking] = Array.from(
  { length: 7 },
  () => new Channel(),
);
const legend = new panel.Legend(byId("legend"), (group) => go({ group }));

let map = null; // the source's points, and what has been shown of them
let clicked = null; // the name that was picked on the map itself, which should then stay put

const ask = (channel, path, more, onWait) =>
  channel.get(
    `map/${path}`,
    { source: map.source.id, version: map.source.version, digest: map.digest, ...more },
    onWait,
  );
const hover = (point) => plot.hover(point);

/** Whether this part of the page has yet to show `value`. */
function isNew(part, value) {
  const before = map.shown[part];
  map.shown[part] = value;
  return before !== value;
}

async function show() {
  entering.drop();
  const wanted = state();
  const source = picker.choose(wanted.source);
  if (!map || source !== map.source) await load(source, wanted.source);
  if (!map) return;
  const projection = wanted.projection ?? (map.names.length > TSNE_UNASKED ? "pca" : "tsne");
  const { colour, group = "", q = "", theorem = "", goal = "" } = state();
  const hadFocus = byId("panel").contains(document.activeElement);
  if (isNew("colour", colour === "constant" ? colour : "file")) showColours();
  if (isNew("group", JSON.stringify([map.shown.colour, group]))) showGroup(group);
  if (isNew("projection", projection === "pca" ? "pca" : "tsne")) showProjection();
  if (isNew("q", q)) showResults(q);
  if (isNew("selection", JSON.stringify([theorem, goal]))) showSelection(theorem, goal, hadFocus);
}

async function load(source, id) {
  map = null;
  for (const channel of [loading, projecting, searching, selecting, hovering, linking])
    channel.drop();
  plot.setNames([], []);
  for (const part of ["legend", "results", "selection"]) fill(byId(part));
  if (!source)
    return fill(
      progress,
      message("There are no embeddings named ", code(id), ". Choose others above."),
    );
  try {
    const parameters = { source: source.id, version: source.version };
    fill(progress, waiting("Loading"));
    const points = await loading.get("map/points", parameters, (doing) =>
      fill(progress, waiting(doing)),
    );
    map = { ...points, source, shown: {}, matches: null, group: null, selection: null };
    plot.setNames(map.names, map.used);
  } catch (error) {
    fill(progress, failure(`These embeddings cannot be shown: ${error.message}`));
  }
}

async function showProjection() {
  byId("projection").value = map.shown.projection;
  projecting.drop();
  fill(progress);
  if (map.shown.projection === "pca") return arrange(map.pca);
  const started = Date.now();
  function meanwhile(doing) {
    fill(
      progress,
      waiting(`PCA for now. ${doing}, ${Math.round((Date.now() - started) / 1000)} s so far`),
    );
    arrange(map.pca);
  }
  try {
    const tsne = map.tsne ?? (await ask(projecting, "tsne", {}, meanwhile)).points;
    fill(progress);
    map.tsne = tsne;
    arrange(tsne);
  } catch (error) {
    fill(progress, failure(`This is PCA, since ${error.message}`));
    arrange(map.pca);
  }
}

function arrange(coordinates) {
  if (coordinates === map.coordinates) return;
  map.coordinates = coordinates;
  plot.setPoints(coordinates);
  if (map.selection) mark(true);
  else plot.showAll();
}

function showColours() {
  byId("colour").value = map.shown.colour;
  const { groups, of } = map[map.shown.colour];
  legend.list(groups);
  plot.setGroups(of);
}

function showGroup(label) {
  const number = map[map.shown.colour].groups.findIndex(([each]) => each === label);
  map.group = number < 0 ? null : number;
  legend.choose(map.group);
  light();
}

function light() {
  const { of } = map[map.shown.colour];
  const inGroup = (point) => of[point] === map.group;
  plot.light(map.group === null ? map.matches : (map.matches ?? [...of.keys()]).filter(inGroup));
}

async function showResults(text) {
  const typed = text || (state().goal ?? "");
  const isCleared = document.activeElement === query && !query.value.trim();
  if (query.value.trim() !== typed && (text || !isCleared)) query.value = typed;
  searching.drop();
  map.matches = null;
  try {
    const found = text ? await ask(searching, "search", { q: text }) : null;
    const place = byId("results");
    const hadFocus = place.contains(document.activeElement);
    fill(place, found && panel.results(found, text, hover));
    byId("panel").scrollTop = 0;
    // A fast typist may already be in the previous query's results when these arrive.
    if (hadFocus) (place.querySelector("a") ?? query).focus();
    if (found?.matches.length) {
      map.matches = found.matches;
      plot.showAll();
    }
  } catch (error) {
    fill(byId("results"), failure(error.message));
  }
  light();
}

async function showSelection(name, goal, hadFocus) {
  const place = byId("selection");
  const onWait = (doing) => fill(place, waiting(doing));
  const isClicked = name === clicked;
  selecting.drop();
  linking.drop();
  [map.selection, clicked] = [null, null];
  if (hadFocus) place.focus({ preventScroll: true }); // The focused element is about to go.
  try {
    if (!goal && !state().q) query.value = "";
    if (name && map.names.includes(name)) {
      map.selection = await ask(selecting, "theorem", { name }, onWait);
      fill(place, panel.theorem(map.selection, hover));
      showProofLink(`${name}/1`);
    } else if (name) {
      fill(
        place,
        message("These embeddings have no theorem named ", code(name), ". Try the search."),
      );
    } else if (goal) {
      if (!state().q) query.value = goal;
      const found = await ask(selecting, "goal", { goal }, onWait);
      map.selection = found.refused ? null : found;
      fill(place, found.refused ? panel.refusal(found) : panel.goal(found, hover));
    } else fill(place, panel.welcome(map));
  } catch (error) {
    fill(place, failure(error.message));
  }
  byId("panel").scrollTop = 0;
  if (document.activeElement === place) place.querySelector("h1")?.focus({ preventScroll: true });
  hover(null);
  mark(!isClicked);
}

/** Links to a theorem's problem, or says why it has none. The problems may yet have to be cut. */
async function showProofLink(problem) {
  const place = byId("proof-link");
  try {
    const { reason } = await linking.get("absence", { problem }, () =>
      fill(place, "Looking for its proof…"),
    );
    fill(
      place,
      reason ??
        el("a", { href: `/proofs?${new URLSearchParams({ problem })}` }, "Step through its proof"),
    );
  } catch (error) {
    fill(place, error.message);
  }
}

function mark(approach) {
  if (!map.selection || !map.coordinates) return plot.mark({});
  const { number = null, neighbours, uses = [] } = map.selection;
  const numbers = (theorems) => theorems.flatMap((theorem) => theorem.number ?? []);
  const goal = number === null ? landing(map.selection) : null;
  plot.mark({
    point: number,
    goal,
    neighbours: numbers(neighbours),
    uses: numbers(uses).slice(0, USES_DRAWN),
  });
  if (approach) plot.approach();
}

/** t-SNE cannot project a new point, so a goal goes among its neighbours, closest to the first. */
function landing({ pca, neighbours }) {
  if (map.coordinates === map.pca) return pca;
  const pulls = neighbours
    .slice(0, 4)
    .map(({ cosine }, rank) => 1 / (1.0001 - cosine) ** 2 / 2 ** rank);
  const total = pulls.reduce((sum, pull) => sum + pull);
  return [0, 1].map((axis) =>
    pulls.reduce(
      (sum, pull, rank) =>
        sum + (pull / total) * map.coordinates[2 * neighbours[rank].number + axis],
      0,
    ),
  );
}

let pointedAt = null;

async function showTooltip(point, x, y) {
  const tooltip = byId("tooltip");
  const { clientWidth, clientHeight } = plot.canvas;
  hover(point);
  plot.canvas.classList.toggle("pointing", point !== null);
  tooltip.hidden = point === null;
  const isSame = point === pointedAt;
  pointedAt = point;
  if (point === null) return hovering.drop();
  const side = (isFar, near, far, place, size) => ({
    [near]: isFar ? "" : `${place + 14}px`,
    [far]: isFar ? `${size - place + 14}px` : "",
  });
  Object.assign(
    tooltip.style,
    side(x > clientWidth / 2, "left", "right", x, clientWidth),
    side(y > clientHeight / 2, "top", "bottom", y, clientHeight),
  );
  if (isSame) return;
  const { groups, of } = map[map.shown.colour];
  const name = map.names[point];
  fill(
    tooltip,
    el(
      "div",
      { class: "row" },
      el("span", { class: "name" }, name),
      el("span", { class: "soft" }, groups[of[point]][0]),
    ),
  );
  const found = await ask(hovering, "theorem", { name }).catch(() => null);
  if (found) tooltip.append(term(found.statement));
}

function pick(point) {
  clicked = point === null ? null : map.names[point];
  if (clicked) go({ theorem: clicked, goal: null, q: null });
}

const placeGoal = () =>
  query.value.trim() ? submit({ goal: query.value.trim(), theorem: null, q: null }) : query.focus();

steer(plot, showTooltip, pick);
searchKeys(query, byId("panel"));
query.addEventListener("input", () => draft({ q: query.value.trim() }));
query.addEventListener("keydown", async (event) => {
  if (event.key !== "Enter" || !map) return;
  const found = await ask(entering, "search", { q: query.value }).catch(() => null);
  if (found?.first.length && !found.is_goal)
    submit({ theorem: found.first[0].name, goal: null, q: null });
  else placeGoal();
});
document.addEventListener("keydown", (event) => {
  const { theorem, goal, q } = state();
  if (event.key === "Escape" && (theorem || goal || q))
    go(q ? { q: null } : { theorem: null, goal: null });
});
byId("place").addEventListener("click", placeGoal);
byId("zoom-in").addEventListener("click", () => plot.zoom(1.5));
byId("zoom-out").addEventListener("click", () => plot.zoom(1 / 1.5));
byId("zoom-all").addEventListener("click", () => plot.showAll());
for (const id of ["source", "projection"]) {
  byId(id).addEventListener("change", (event) => go({ [id]: event.target.value }));
}
byId("colour").addEventListener("change", (event) =>
  go({ colour: event.target.value, group: null }),
);

picker.start().then(
  () => follow(show),
  (error) => fill(progress, failure(error.message)),
);
