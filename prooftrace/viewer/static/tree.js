// Draws an MCTS tree. Depth runs to the right, and the path that the search took runs straight.

import { note, state } from "./address.js";
import { badge, count, el, figure, fill, meter, svg, table, term } from "./dom.js";

const LANE = 21;
const MARGIN = 20;

/** Gives each node its children, the foremost first, and its position in a drawing about this wide. */
function layOut(rows, width) {
  const nodes = rows.map((row, number) => ({
    ...row,
    number,
    children: [],
    leads: row.goal ?? false,
  }));
  for (const node of nodes) {
    node.parent = nodes[node.above];
    node.depth = node.parent ? node.parent.depth + 1 : 0;
    node.parent?.children.push(node);
  }
  for (const node of nodes.toReversed()) {
    node.children.sort((a, b) => b.leads - a.leads || b.played - a.played || b.visits - a.visits);
    node.leads ||= node.children[0]?.leads ?? false;
  }
  // A branch takes the first lane that is free under all of it. The deepest branches go first.
  const used = [];
  const starts = [nodes[0]];
  while (starts.length) {
    const line = [starts.pop()];
    while (line.at(-1).children.length) line.push(line.at(-1).children[0]);
    const lane = 1 + line.reduce((most, node) => Math.max(most, used[node.depth] ?? -1), -1);
    for (const node of line) {
      used[node.depth] = node.lane = lane;
      starts.push(...node.children.slice(1).reverse());
    }
  }
  const column = Math.max(28, Math.min(70, (width - 2 * MARGIN) / used.length));
  return nodes.map((node) =>
    Object.assign(node, { x: MARGIN + column * node.depth, y: MARGIN + LANE * node.lane }),
  );
}

/** Draws an edge across, down between two columns and across again, so that it crosses no node. */
function edge({ parent, x, y, played, leads, prior }) {
  const middle = (parent.x + x) / 2;
  const bend = Math.min(7, (y - parent.y) / 2);
  const down = `H${middle - bend}q${bend} 0 ${bend} ${bend}V${y - bend}q0 ${bend} ${bend} ${bend}`;
  const d = `M${parent.x} ${parent.y}${down}H${x}`;
  return svg("path", {
    d,
    class: played || leads ? "played" : "",
    "stroke-width": 0.8 + 3.5 * prior,
  });
}

export class Tree {
  /** When a state is chosen, `onStep` gets the index of its step among those that were applied. */
  constructor(page, width, onStep) {
    this.page = page;
    this.onStep = onStep;
    const nodes = layOut(page.tree, width);
    this.nodes = nodes;
    const most = (measure) => nodes.reduce((best, node) => Math.max(best, measure(node)), 0);
    const highest = most((node) => node.value) || 1;
    this.dots = nodes.map((node) => {
      const r = 4 + (5.5 * Math.log1p(node.visits)) / Math.log1p(nodes[0].visits || 1);
      const style = node.goal
        ? {}
        : {
            fill: `color-mix(in oklab, var(--accent) ${(100 * node.value) / highest}%, var(--card))`,
          };
      const title = `${node.rule ?? "start"}: ${count(node.visits, "visit")}, prior ${figure(node.prior)}, value ${figure(node.value)}`;
      return svg(
        "circle",
        {
          cx: node.x,
          cy: node.y,
          r,
          style,
          class: node.goal ? "goal" : "",
          onclick: () => this.#choose(node),
        },
        svg("title", {}, title),
      );
    });
    const label =
      "The search's tree. Left and right go to the parent and the child, up and down to siblings.";
    this.canvas = el(
      "div",
      {
        class: "tree",
        tabindex: 0,
        role: "application",
        "aria-label": label,
        onkeydown: (event) => this.#onKey(event),
      },
      svg(
        "svg",
        { width: most(({ x }) => x) + MARGIN, height: most(({ y }) => y) + MARGIN },
        nodes
          .slice(1)
          .sort((a, b) => a.leads - b.leads || a.played - b.played)
          .map(edge),
        this.dots,
      ),
    );
    this.detail = el("div", { id: "node", "aria-live": "polite" });
    this.element = el(
      "section",
      { class: "card", id: "tree" },
      el(
        "h2",
        {},
        "Search tree",
        el("span", { class: "tally" }, count(nodes.length, "state")),
        el("span", { class: "tally" }, "size: visits · line width: prior · shade: value"),
      ),
      this.canvas,
      this.detail,
    );
  }

  /** Call this once the element is on the page. */
  start() {
    this.show(this.nodes[Number.parseInt(state().node, 10)] ?? this.nodes[0]);
  }

  show(node) {
    this.dots[this.node?.number]?.classList.remove("chosen");
    this.dots[node.number].classList.add("chosen");
    this.node = node;
    note({ node: node.number });
    const { canvas } = this;
    const into = (start, size, place) => Math.min(place - 60, Math.max(start, place + 60 - size));
    canvas.scrollTo(
      into(canvas.scrollLeft, canvas.clientWidth, node.x),
      into(canvas.scrollTop, canvas.clientHeight, node.y),
    );
    const rows = [node, ...node.children].map((each) => this.#row(each, each === node));
    fill(
      this.detail,
      table(["state", "visits", "prior", "value", "mean value", "its new theorem"], rows),
      this.#fork(node) !== node &&
        el(
          "p",
          { class: "soft" },
          "The steps below are of another branch, which shares this state's first ",
          count(this.#fork(node).depth, "step"),
          ".",
        ),
    );
  }

  #choose(node) {
    this.show(node);
    this.onStep(Math.max(0, this.#fork(node).depth - 1));
  }

  /** Returns the last state on the way to this one that lies on the branch of the applied steps. */
  #fork(node) {
    let fork = node;
    for (let each = node; each.parent; each = each.parent) {
      if (this.page.found[each.depth - 1]?.theorem !== each.theorem) fork = each.parent;
    }
    return fork;
  }

  #row(node, isChosen) {
    const onclick = () => {
      this.#choose(node);
      this.canvas.focus({ preventScroll: true });
    };
    const name = isChosen
      ? el("strong", {}, node.parent ? `${node.rule} at depth ${node.depth}` : "Start")
      : el("button", { type: "button", class: "link", onclick }, `↳ ${node.rule}`);
    const verdict = node.goal
      ? badge("goal", "good")
      : node.played && node.parent && badge("played", "accent");
    return [
      [name, verdict],
      node.visits,
      meter(node.prior, node.prior.toFixed(3)),
      node.value?.toFixed(3) ?? "–",
      node.mean?.toFixed(3) ?? "–",
      node.parent && term(this.page.theorems[node.theorem]),
    ];
  }

  #onKey(event) {
    const { node } = this;
    const siblings = node.parent?.children ?? [];
    const at = siblings.indexOf(node);
    const moves = {
      ArrowLeft: node.parent,
      ArrowRight: node.children[0],
      ArrowUp: siblings[at - 1],
      ArrowDown: siblings[at + 1],
      Home: this.nodes[0],
    };
    if (!Object.hasOwn(moves, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.#choose(moves[event.key] ?? node);
  }
}
