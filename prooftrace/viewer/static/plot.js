// Holds the map's view: where the points are on the screen, and which are marked.

import { Painter } from "./painter.js";

const WHOLE = { x: 0, y: 0, zoom: 1 };
const MARGIN = 24;
const NO_MARKS = { point: null, goal: null, neighbours: [], uses: [] };

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export class Plot {
  names = [];
  #points = new Float32Array(); // x and y, each from -1 to 1
  #screen = new Float32Array();
  #groups = [];
  #order = [];
  #view = WHOLE;
  #marks = NO_MARKS;
  #lit = null;
  #hovered = null;
  #moves = new Map();
  #isDue = false;

  constructor(canvas) {
    this.canvas = canvas;
    this.painter = new Painter(canvas);
    const resize = () => {
      this.painter.resize(canvas.clientWidth, canvas.clientHeight);
      this.#draw();
    };
    resize();
    new ResizeObserver(resize).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.painter.retheme();
      this.#redraw();
    });
  }

  /** The theorems that are `used` most are the first to be labelled. */
  setNames(names, used) {
    this.#moves.clear();
    this.names = names;
    this.#order = Array.from(names.keys()).sort(
      (a, b) => used[b] - used[a] || names[a].length - names[b].length,
    );
    [this.#points, this.#screen] = [new Float32Array(), new Float32Array(2 * names.length)];
    [this.#groups, this.#marks, this.#lit, this.#hovered] = [[], NO_MARKS, null, null];
    this.#view = WHOLE;
    this.#redraw();
  }

  /** Moves the points to new positions, in an animation that the eye can follow. */
  setPoints(coordinates) {
    const low = [Infinity, Infinity];
    const high = [-Infinity, -Infinity];
    coordinates.forEach((value, at) => {
      low[at % 2] = Math.min(low[at % 2], value);
      high[at % 2] = Math.max(high[at % 2], value);
    });
    this.scaled = (value, at) =>
      (2 * value - low[at % 2] - high[at % 2]) / (high[at % 2] - low[at % 2] || 1);
    const from = this.#points;
    const to = Float32Array.from(coordinates, this.scaled);
    this.target = to;
    if (!from.length) this.#points = to;
    else
      this.#glide(
        "points",
        (share) => (this.#points = to.map((end, at) => from[at] + share * (end - from[at]))),
      );
    this.#redraw();
  }

  setGroups(groups) {
    this.#groups = groups;
    this.#redraw();
  }

  /** Highlights these points, or all of them if given null. */
  light(points) {
    this.#lit = points && new Uint8Array(this.names.length);
    for (const point of points ?? []) this.#lit[point] = 1;
    this.#redraw();
  }

  /** `goal` is a position in the projection's coordinates; the rest are indices of points. */
  mark(marks) {
    this.#marks = { ...NO_MARKS, ...marks, goal: marks.goal?.map(this.scaled) ?? null };
    this.#redraw();
  }

  hover(point) {
    if (point !== this.#hovered) this.#redraw();
    this.#hovered = point;
  }

  pan(right, down) {
    const [width, height] = this.#scale();
    const { x, y, zoom } = this.#view;
    this.#moves.delete("view");
    this.#view = {
      x: clamp(x - right / width, -1.5, 1.5),
      y: clamp(y + down / height, -1.5, 1.5),
      zoom,
    };
    this.#redraw();
  }

  /** Zooms about a position on the screen, which stays fixed. */
  zoom(factor, x = this.painter.width / 2, y = this.painter.height / 2) {
    const zoom = clamp(this.#view.zoom * factor, 0.5, 2000);
    const growth = zoom / this.#view.zoom - 1;
    this.#view = { ...this.#view, zoom };
    this.pan((this.painter.width / 2 - x) * growth, (this.painter.height / 2 - y) * growth);
  }

  showAll() {
    this.#fly(WHOLE);
  }

  /** Zooms in close enough to tell the selection's nearer neighbours apart. */
  approach() {
    const { point, goal, neighbours } = this.#marks;
    const at = (p) => this.target.subarray(2 * p, 2 * p + 2);
    const [x, y] = goal ?? at(point);
    const spans = neighbours
      .map(at)
      .map((other) => Math.hypot(other[0] - x, other[1] - y))
      .sort((a, b) => a - b);
    this.#fly({ x, y, zoom: clamp(0.4 / (spans[Math.floor(spans.length * 0.7)] || 1), 1, 6) });
  }

  /** Returns the point nearest to a position on the screen, if one is within reach. */
  nearest(x, y, reach) {
    let best = null;
    let least = reach ** 2;
    for (let point = 0; 2 * point < this.#points.length; point++) {
      const distance = (this.#screen[2 * point] - x) ** 2 + (this.#screen[2 * point + 1] - y) ** 2;
      if (distance < least) [best, least] = [point, distance];
    }
    return best;
  }

  #scale() {
    const { width, height } = this.painter;
    return [width, height].map((size) => (size / 2 - MARGIN) * this.#view.zoom);
  }

  #fly(to) {
    const from = this.#view;
    this.#glide("view", (share) => {
      const between = (start, end) => start + share * (end - start);
      this.#view = {
        x: between(from.x, to.x),
        y: between(from.y, to.y),
        zoom: 1 / between(1 / from.zoom, 1 / to.zoom),
      };
    });
  }

  #glide(what, step) {
    const length = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 600;
    this.#moves.set(what, { step, length, end: performance.now() + length });
    this.#redraw();
  }

  #redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      for (const [what, { step, length, end }] of this.#moves) {
        const left = Math.max(0, end - performance.now());
        const time = left ? 1 - left / length : 1;
        step(time * time * (3 - 2 * time));
        if (left) this.#redraw();
        else this.#moves.delete(what);
      }
      this.#draw();
    });
  }

  #draw() {
    const { painter } = this;
    const points = this.#points;
    const screen = this.#screen;
    const view = this.#view;
    const [width, height] = this.#scale();
    const groups = points.length ? this.#groups : [];
    const left = painter.width / 2 - view.x * width;
    const top = painter.height / 2 + view.y * height;
    for (let at = 0; at < points.length; at += 2) {
      screen[at] = left + points[at] * width;
      screen[at + 1] = top - points[at + 1] * height;
    }
    const spacing = Math.sqrt((painter.width * painter.height) / (groups.length || 1));
    const radius = clamp(0.16 * spacing * view.zoom ** 0.35, 1.1, 5);
    painter.dots(screen, groups, this.#lit, radius);
    this.canvas.dataset.points = groups.length;
    if (!groups.length) return;
    const { goal } = this.#marks;
    this.#drawMarks(goal && [left + goal[0] * width, top - goal[1] * height], radius);
  }

  #drawMarks(goal, radius) {
    const { painter, names } = this;
    const { point, neighbours, uses } = this.#marks;
    const at = (p) => [this.#screen[2 * p], this.#screen[2 * p + 1]];
    const centre = goal ?? (point === null ? null : at(point));
    const marked = new Set([...neighbours, ...uses]);
    for (const other of uses) painter.line(centre, at(other), true);
    for (const other of neighbours) painter.line(centre, at(other), false);
    for (const other of marked)
      painter.mark(
        at(other),
        radius + 1.5,
        this.#groups[other],
        neighbours.includes(other) ? "accent" : "soft",
      );
    if (centre) {
      painter.mark(centre, radius + (goal ? 7 : 4), goal ? null : this.#groups[point], "ink");
      painter.label(centre, goal ? "your goal" : names[point], { isStrong: true });
    }
    for (const other of marked) painter.label(at(other), names[other]);
    painter.landmarks(
      this.#screen,
      names,
      this.#order,
      this.#lit,
      Math.max(22, 52 / this.#view.zoom ** 0.4),
    );
    if (this.#hovered !== null)
      painter.mark(at(this.#hovered), radius + 2.5, this.#groups[this.#hovered], "ink");
  }
}
