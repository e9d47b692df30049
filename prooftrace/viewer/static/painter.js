// Draws the map. Dots go straight into pixels: without a GPU, that is several times as fast as
// a call to the canvas for each.

export const COLOURS = 14; // --c0 to --c13; all further groups share --c14

const LABELS = 45;
const LABELS_TRIED = 500;

function readTheme(canvas) {
  const style = getComputedStyle(canvas);
  const read = (name) => style.getPropertyValue(name).trim();
  const bytes = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const palette = Array.from({ length: COLOURS + 1 }, (_, number) => read(`--c${number}`));
  const [paper, ink, soft, accent] = ["--card", "--ink", "--soft", "--accent"].map(read);
  const blank = new Uint32Array(Uint8Array.of(...bytes(paper), 255).buffer)[0];
  return {
    palette,
    channels: palette.map(bytes),
    blank,
    paper,
    ink,
    soft,
    accent,
    font: style.fontFamily,
  };
}

/** Returns a dot's pixels, as offsets into an image of this width, and its coverage of each. */
function stampOf(radius, width) {
  const reach = Math.ceil(radius);
  const offsets = [];
  const covers = [];
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const cover = Math.min(1, radius + 0.5 - Math.hypot(x, y));
      if (cover <= 0) continue;
      offsets.push(4 * (y * width + x));
      covers.push(Math.round(256 * cover));
    }
  }
  return { reach, offsets: Int32Array.from(offsets), covers: Int32Array.from(covers) };
}

export class Painter {
  #image = null;
  #boxes = []; // the rectangles that labels already occupy

  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { willReadFrequently: true });
    this.retheme();
  }

  retheme() {
    this.theme = readTheme(this.canvas);
  }

  resize(width, height) {
    Object.assign(this, { width, height, ratio: Math.min(devicePixelRatio, 2) });
    this.canvas.width = Math.max(1, Math.round(width * this.ratio));
    this.canvas.height = Math.max(1, Math.round(height * this.ratio));
    this.#image = this.pen.createImageData(this.canvas.width, this.canvas.height);
  }

  /** `screen` has x and y for each point. Those that `lit` leaves out are faint, and underneath. */
  dots(screen, groups, lit, radius) {
    new Uint32Array(this.#image.data.buffer).fill(this.theme.blank);
    if (lit) this.#stamp(screen, groups, radius, 30, (point) => !lit[point]);
    this.#stamp(
      screen,
      groups,
      lit ? radius + 0.6 : radius,
      lit ? 256 : 205,
      (point) => !lit || lit[point],
    );
    this.pen.putImageData(this.#image, 0, 0);
    this.pen.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    this.#boxes = [];
  }

  #stamp(screen, groups, radius, opacity, isDrawn) {
    const { width, height } = this.#image;
    const bytes = new Uint8Array(this.#image.data.buffer);
    const { reach, offsets, covers } = stampOf(radius * this.ratio, width);
    for (let point = 0; point < groups.length; point++) {
      const x = Math.round(screen[2 * point] * this.ratio);
      const y = Math.round(screen[2 * point + 1] * this.ratio);
      if (x < reach || y < reach || x >= width - reach || y >= height - reach || !isDrawn(point))
        continue;
      const colour = this.theme.channels[Math.min(groups[point], COLOURS)];
      const centre = 4 * (y * width + x);
      const red = colour[0];
      const green = colour[1];
      const blue = colour[2];
      for (let pixel = 0; pixel < offsets.length; pixel++) {
        const at = centre + offsets[pixel];
        const share = covers[pixel] * opacity;
        bytes[at] += ((red - bytes[at]) * share) >> 16;
        bytes[at + 1] += ((green - bytes[at + 1]) * share) >> 16;
        bytes[at + 2] += ((blue - bytes[at + 2]) * share) >> 16;
      }
    }
  }

  line(from, to, isDashed) {
    const { pen, theme } = this;
    pen.save();
    Object.assign(
      pen,
      isDashed
        ? { strokeStyle: theme.soft, globalAlpha: 0.3 }
        : { strokeStyle: theme.accent, globalAlpha: 0.8 },
    );
    pen.lineWidth = 1;
    pen.setLineDash(isDashed ? [4, 4] : []);
    pen.beginPath();
    pen.moveTo(...from);
    pen.lineTo(...to);
    pen.stroke();
    pen.restore();
  }

  /** Draws a dot with a rim. Without a group it draws a diamond, which marks a goal. */
  mark([x, y], radius, group, rim) {
    const { pen, theme } = this;
    pen.beginPath();
    if (group === null) {
      for (const [right, down] of [
        [0, -1],
        [1, 0],
        [0, 1],
        [-1, 0],
      ])
        pen.lineTo(x + right * radius, y + down * radius);
      pen.closePath();
    } else pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fillStyle = group === null ? theme.accent : theme.palette[Math.min(group, COLOURS)];
    Object.assign(pen, { strokeStyle: theme[rim], lineWidth: 1.8 });
    pen.fill();
    pen.stroke();
  }

  /** Draws a label, unless another is within `room` of it. Returns whether it was drawn. */
  label([x, y], name, { room = 0, isStrong = false } = {}) {
    const { pen, theme } = this;
    const text = name.length > 32 ? `${name.slice(0, 31)}…` : name;
    const width = text.length * (isStrong ? 8 : 6.7);
    const isFree = (left) =>
      left > 0 &&
      left + width < this.width &&
      this.#boxes.every(
        (box) =>
          Math.abs(box.y - y) > 13 + room ||
          left > box.right + room ||
          left + width < box.left - room,
      );
    const left = (room ? [x + 6] : [x + 11, x - 11 - width]).find(isFree);
    if (left === undefined || y < 8 || y > this.height - 8) return false;
    this.#boxes.push({ left, right: left + width, y });
    pen.font = `${isStrong ? "bold 13px" : "11px"} ${theme.font}`;
    Object.assign(pen, {
      textBaseline: "middle",
      lineJoin: "round",
      lineWidth: 3,
      strokeStyle: theme.paper,
    });
    pen.fillStyle = room ? theme.soft : theme.ink;
    pen.strokeText(text, left, y);
    pen.fillText(text, left, y);
    return true;
  }

  /** Labels points as a road map does: a few far apart, and more as the view zooms in. */
  landmarks(screen, names, order, lit, room) {
    let drawn = 0;
    let tried = 0;
    for (const point of order) {
      const x = screen[2 * point];
      const y = screen[2 * point + 1];
      if (x < 0 || y < 0 || x > this.width || y > this.height || (lit && !lit[point])) continue;
      drawn += this.label([x, y], names[point], { room });
      if (drawn === LABELS || ++tried === LABELS_TRIED) return;
    }
  }
}
