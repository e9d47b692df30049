// Runs the Theorems page. Its URL has list, only and theorem, and the SubgoalTree's subgoal.

import { follow, go, link, note, state } from "./address.js";
import { Channel } from "./api.js";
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
} from "./dom.js";
import { authorsProof, SubgoalTree } from "./subgoals.js";

const LISTED = 500;
const TONES = { proved: "good", "not proved": "bad", false: "warn", unreadable: "bad" };

const channel = new Channel();
const query = byId("query");
const list = byId("list");
const place = byId("theorem");
let theorems = [];

const outcomeBadge = ({ outcome }) => badge(outcome, TONES[outcome]);

function matching() {
  const words = query.value.trim().toLowerCase();
  const { only } = state();
  const isWanted = ({ outcome }) => !only || (outcome === "proved") === (only === "proved");
  return theorems.filter((each) => isWanted(each) && each.name.toLowerCase().includes(words));
}

function showList() {
  const { theorem: chosen } = state();
  const found = matching();
  const start = Math.max(0, found.findIndex(({ id }) => id === chosen) - LISTED / 2);
  const rows = found.slice(start, start + LISTED).map((each) => {
    const attributes = { class: "entry row", title: each.name, "aria-current": each.id === chosen };
    const shortName =
      each.id === each.name ? each.name.slice(each.name.lastIndexOf(":") + 1) : each.name;
    return el(
      "li",
      {},
      link(
        { theorem: each.id, subgoal: null },
        attributes,
        el("span", { class: "name" }, shortName),
        outcomeBadge(each),
      ),
    );
  });
  const proved = theorems.filter(({ outcome }) => outcome === "proved").length;
  fillLinks(
    list,
    el(
      "h2",
      { class: "row" },
      el("span", {}, `${figure(rows.length)} of ${count(theorems.length, "theorem")}`),
      `${figure(proved)} proved`,
    ),
    el("ul", { class: "entries" }, rows),
  );
  oneTabStop(list);
}

function scriptCard(script) {
  return (
    script &&
    el(
      "details",
      { class: "card", id: "script", open: "" },
      el("summary", {}, "The script"),
      el("pre", { class: "term" }, script),
    )
  );
}

function verdict(row, search) {
  const notes = [`${count(row.attempts, "attempt")} in ${figure(row.seconds)} CPU seconds.`];
  if (search?.script && row.outcome !== "proved") notes.push("Its proof came too late to count.");
  if (search?.script && !search.attempts.length) notes.push("A known theorem states the goal.");
  return el(
    "p",
    { class: "tags", id: "verdict" },
    outcomeBadge(row),
    el("span", { class: "soft" }, notes.join(" ")),
  );
}

async function showTheorem(listId, row) {
  const title = el("h1", {}, row.name);
  if (row.reason) return fill(place, title, el("p", {}, outcomeBadge(row)), failure(row.reason));
  const { search, script } = await channel.get("theorems/search", {
    list: listId,
    theorem: row.id,
  });
  if (!search) {
    return fill(
      place,
      title,
      verdict(row),
      scriptCard(script),
      message(
        "This search was not saved. ",
        code("prooftrace_eval --save_searches"),
        " saves them.",
      ),
    );
  }
  const tree = new SubgoalTree(search);
  fill(
    place,
    search.name ? title : el("h1", {}, "A goal"),
    term(search.terms[search.subgoals[0].conclusion], "pre"),
    verdict(row, search),
    scriptCard(search.script),
    el("div", { class: "trees" }, tree.element, search.author && authorsProof(search)),
  );
  tree.start();
}

async function look() {
  const { folder, lists } = await channel.get("theorems/lists");
  const { list: listId = lists[0]?.id, only = "" } = state();
  fill(
    byId("lists"),
    lists.map(({ id, label }) => el("option", { value: id }, label)),
  );
  byId("lists").value = listId;
  byId("only").value = only;
  const isListed = lists.some(({ id }) => id === listId);
  theorems = isListed ? (await channel.get("theorems", { list: listId })).theorems : [];
  const { theorem = matching()[0]?.id } = state();
  note({ list: listId, theorem });
  showList();
  const row = theorems.find(({ id }) => id === theorem);
  if (row) return showTheorem(listId, row);
  if (theorem)
    return fill(
      place,
      message(
        "There is no search for ",
        code(theorem),
        " here. If it was saved elsewhere, name its folder with ",
        code("--searches"),
        ".",
      ),
    );
  if (isListed) return fill(place, message("No theorem matches."));
  fill(
    place,
    message(
      "No search for a whole theorem is here yet. Try ",
      code(`prooftrace_prove '!n. n <= n * n' --save_search ${folder}`),
    ),
  );
}

byId("lists").addEventListener("change", ({ target }) =>
  go({ list: target.value, theorem: null, subgoal: null }),
);
byId("only").addEventListener("change", ({ target }) =>
  go({ only: target.value, theorem: null, subgoal: null }),
);
query.addEventListener("input", showList);
query.addEventListener(
  "keydown",
  (event) => event.key === "Enter" && list.querySelector("a")?.click(),
);
searchKeys(query, list);
follow(() => look().catch((error) => fill(place, failure(error.message))));
