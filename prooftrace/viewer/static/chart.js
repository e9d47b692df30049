// Draws the chart of one scalar, for one run or for several, with marks at given steps.

import { el, figure, fill, svg } from "./dom.js";
import { COLOURS } from "./painter.js";

const WIDTH = 320;
const HEIGHT = 140;
const LEFT = 46;
const RIGHT = 312;
const TOP = 16;
const BOTTOM = 120;
const MOST_READINGS = 6; // With more curves, their values would crowd out the chart.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tick = (value) =>
  Math.abs(value) >= 1e3 && Math.abs(value) < 1e9 ? short.format(value) : figure(value);

/** Returns the colour of the curve with this number. */
export const colourOf = (number) => `var(--c${number % COLOURS})`;

/** Returns round numbers from `low` to `high`, for the ticks of an axis. */
function ticks(low, high, least = 0) {
  const rough = (high - low) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = Math.max(least, unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough));
  const first = Math.ceil(low / gap);
  return Array.from(
    { length: Math.floor(high / gap) - first + 1 },
    (_, number) => (first + number) * gap,
  );
}

function extent(numbers) {
  const present = numbers.filter((number) => number !== null);
  return [Math.min, Math.max].map((pick) => present.reduce((best, number) => pick(best, number)));
}

/** Returns the ends of the vertical axis. A wide band is cut off, lest it flatten the curves. */
function rangeOf(curves) {
  const [least, most] = extent(curves.flatMap(({ values }) => values));
  const reach = most - least || Math.abs(most);
  const [lowest, highest] = extent(
    curves.flatMap(({ values, lows = [], highs = [] }) => [...values, ...lows, ...highs]),
  );
  const low = Math.max(lowest, least - reach / 2);
  const high = Math.min(highest, most + reach / 2);
  const pad = high - low > 1e-5 * Math.abs(high) ? (high - low) * 0.06 : Math.abs(high) * 0.1 || 1;
  return [low - pad, high + pad];
}

class Chart {
  /**
   * A curve has `steps` and `values`, with null at a gap, and may have a `colour`, a `label` and a
   * band from `lows` to `highs`. A mark has a `kind`, a `step`, a `sign` and a `text`. `onPoint`
   * gets the step under the pointer, or null.
   */
  constructor(name, title, curves, lastStep, marks, onPoint) {
    const [low, high] = rangeOf(curves);
    const end = Math.max(1, lastStep);
    const x = (step) => LEFT + ((RIGHT - LEFT) * step) / end;
    const y = (value) =>
      BOTTOM - ((BOTTOM - TOP) * (Math.min(high, Math.max(low, value)) - low)) / (high - low);
    Object.assign(this, { curves, x, y });

    const onpointermove = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      const across = ((event.clientX - box.left) / box.width) * WIDTH;
      onPoint(((across - LEFT) / (RIGHT - LEFT)) * end);
    };
    this.dots = curves.map(({ colour }) => svg("circle", { r: 3, style: { color: colour } }));
    this.reading = el("span", { class: "reading" });
    const attributes = {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": `${name} by step`,
      onpointermove,
      onpointerleave: () => onPoint(null),
    };
    const rows = ticks(low, high).map((value) => [
      svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value) + 3, "text-anchor": "end" }, tick(value)),
    ]);
    const columns = ticks(0, end, 1).map((step) =>
      svg("text", { x: x(step), y: HEIGHT - 4, "text-anchor": "middle" }, tick(step)),
    );
    this.element = el(
      "figure",
      { class: "card chart", "data-name": name },
      el(
        "figcaption",
        { class: "row" },
        el("span", { class: "name", title: name }, title),
        this.reading,
      ),
      svg(
        "svg",
        attributes,
        rows,
        columns,
        curves.map((curve) => this.#band(curve)),
        curves.map((curve) => this.#line(curve)),
        marks.map((mark) => this.#mark(mark)),
        this.dots,
      ),
    );
  }

  /** Shows each curve's value at the point nearest to a step, or else at its last point. */
  point(step) {
    const readings = this.curves.map(({ steps, values, colour, label }, number) => {
      const distance = (at) => (steps[at] === null ? Infinity : Math.abs(steps[at] - step));
      const at =
        step === null
          ? steps.length - 1
          : steps.reduce((best, _, each) => (distance(each) <= distance(best) ? each : best), 0);
      this.dots[number].setAttribute("cx", this.x(steps[at]));
      this.dots[number].setAttribute("cy", this.y(values[at]));
      const where =
        step === null || this.curves.length > 1 ? "" : ` at ${figure(Math.round(steps[at]))}`;
      return el("span", { style: { color: colour }, title: label }, figure(values[at]) + where);
    });
    fill(this.reading, readings.length <= MOST_READINGS && readings);
  }

  /** Draws a curve, open at its gaps. A point between two gaps becomes a dot. */
  #line({ steps, values, colour, label }) {
    const moves = steps.map((step, at) => {
      if (step === null) return "";
      const place = `${this.x(step)} ${this.y(values[at])}`;
      return at === 0 || steps[at - 1] === null ? `M${place}h0.01` : `L${place}`;
    });
    return svg(
      "path",
      { class: "curve", d: moves.join(""), style: { color: colour } },
      label && svg("title", {}, label),
    );
  }

  #band({ steps, lows = [null], highs, colour }) {
    if (lows[0] === null) return null;
    const edge = (values) => steps.map((step, at) => `${this.x(step)},${this.y(values[at])}`);
    return svg("polygon", {
      class: "band",
      points: [...edge(lows), ...edge(highs).reverse()].join(" "),
      style: { color: colour },
    });
  }

  #mark({ kind, step, sign, text }) {
    const x = this.x(step);
    return svg(
      "g",
      { class: kind },
      svg("title", {}, `Step ${step}: ${text}`),
      svg("line", { x1: x, x2: x, y1: TOP - 3, y2: BOTTOM }),
      svg(
        "text",
        {
          x,
          y: kind === "edit" ? TOP - 6 : BOTTOM - 3,
          "text-anchor": kind === "edit" ? "middle" : "start",
        },
        sign,
      ),
    );
  }
}

/** Charts whose cursors move together. */
export class ChartSet {
  #charts = [];
  #pointedStep = null;

  clear() {
    this.#charts = [];
  }

  /** Adds a chart, and returns its element. */
  add(name, title, curves, lastStep, marks = []) {
    const chart = new Chart(name, title, curves, lastStep, marks, (step) => this.#point(step));
    this.#charts.push(chart);
    chart.point(this.#pointedStep);
    return chart.element;
  }

  #point(step) {
    this.#pointedStep = step;
    for (const chart of this.#charts) chart.point(step);
  }
}
