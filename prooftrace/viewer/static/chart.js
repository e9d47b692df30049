// Draws the chart of one scalar, with the config's edits marked on it.

import { el, figure, svg } from "./dom.js";

const WIDTH = 320;
const HEIGHT = 140;
const LEFT = 46;
const RIGHT = 312;
const TOP = 16;
const BOTTOM = 120;

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tick = (value) =>
  Math.abs(value) >= 1e3 && Math.abs(value) < 1e9 ? short.format(value) : figure(value);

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

export class Chart {
  /** `edits` have a step, a number and a text. `onPoint` gets the step under the pointer, or null. */
  constructor(name, [steps, values], lastStep, edits, onPoint) {
    const least = Math.min(...values);
    const most = Math.max(...values);
    const pad =
      most - least > 1e-5 * Math.abs(most) ? (most - least) * 0.06 : Math.abs(most) * 0.1 || 1;
    const low = least - pad;
    const high = most + pad;
    const end = Math.max(1, lastStep);
    const x = (step) => LEFT + ((RIGHT - LEFT) * step) / end;
    const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - low)) / (high - low);
    Object.assign(this, { steps, values, x, y });

    const onpointermove = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      onPoint(((((event.clientX - box.left) / box.width) * WIDTH - LEFT) / (RIGHT - LEFT)) * end);
    };
    this.dot = svg("circle", { r: 3 });
    this.reading = el("span", { class: "reading" });
    this.element = el(
      "figure",
      { class: "card chart", "data-name": name },
      el(
        "figcaption",
        { class: "row" },
        el("span", { class: "name" }, name.slice(name.lastIndexOf("/") + 1)),
        this.reading,
      ),
      svg(
        "svg",
        {
          viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
          role: "img",
          "aria-label": `${name} by step`,
          onpointermove,
          onpointerleave: () => onPoint(null),
        },
        ticks(low, high).map((value) => [
          svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
          svg("text", { x: LEFT - 6, y: y(value) + 3, "text-anchor": "end" }, tick(value)),
        ]),
        ticks(0, end, 1).map((step) =>
          svg("text", { x: x(step), y: HEIGHT - 4, "text-anchor": "middle" }, tick(step)),
        ),
        svg("polyline", {
          points: steps.map((step, at) => `${x(step)},${y(values[at])}`).join(" "),
        }),
        edits.map(({ step, number, text }) =>
          svg(
            "g",
            { class: "edit" },
            svg("title", {}, `Step ${step}: ${text}`),
            svg("line", { x1: x(step), x2: x(step), y1: TOP - 3, y2: BOTTOM }),
            svg("text", { x: x(step), y: TOP - 6, "text-anchor": "middle" }, number),
          ),
        ),
        this.dot,
      ),
    );
  }

  /** Shows the value of the point nearest to a step, or else of the last point. */
  point(step) {
    const { steps, values } = this;
    const off = (at) => Math.abs(steps[at] - step);
    const at =
      step === null
        ? steps.length - 1
        : steps.reduce((best, _, each) => (off(each) <= off(best) ? each : best), 0);
    this.dot.setAttribute("cx", this.x(steps[at]));
    this.dot.setAttribute("cy", this.y(values[at]));
    this.reading.textContent =
      figure(values[at]) + (step === null ? "" : ` at ${figure(Math.round(steps[at]))}`);
  }
}
