// Handles the mouse, touch and the keyboard on the map.

const SLIP = 4; // A click may move by so many pixels, and still not be a drag.

/** `onHover` gets a point or null, and the pointer's position. `onPick` gets a point or null. */
export function steer(plot, onHover, onPick) {
  const { canvas } = plot;
  const held = new Map();
  let travelled = 0;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    travelled = held.size ? Infinity : 0;
    held.set(event.pointerId, [event.offsetX, event.offsetY]);
  });

  canvas.addEventListener("pointermove", ({ pointerId, offsetX: x, offsetY: y }) => {
    if (!held.has(pointerId)) return onHover(plot.nearest(x, y, 12), x, y);
    const [oldX, oldY] = held.get(pointerId);
    const other = [...held].find(([id]) => id !== pointerId)?.[1];
    held.set(pointerId, [x, y]);
    travelled += Math.hypot(x - oldX, y - oldY);
    onHover(null);
    plot.pan((x - oldX) / held.size, (y - oldY) / held.size);
    if (other) {
      const factor =
        Math.hypot(x - other[0], y - other[1]) /
        (Math.hypot(oldX - other[0], oldY - other[1]) || 1);
      plot.zoom(factor, (x + other[0]) / 2, (y + other[1]) / 2);
    }
  });

  canvas.addEventListener("pointerup", (event) => {
    const reach = event.pointerType === "touch" ? 24 : 12;
    if (held.delete(event.pointerId) && travelled < SLIP)
      onPick(plot.nearest(event.offsetX, event.offsetY, reach));
  });
  canvas.addEventListener("pointercancel", (event) => held.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => onHover(null));

  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // Ctrl is a pinch.
      onHover(null);
      plot.zoom(Math.exp(-0.002 * pixels), event.offsetX, event.offsetY);
    },
    { passive: false },
  );

  const keys = {
    ArrowLeft: () => plot.pan(60, 0),
    ArrowRight: () => plot.pan(-60, 0),
    ArrowUp: () => plot.pan(0, 60),
    ArrowDown: () => plot.pan(0, -60),
    "+": () => plot.zoom(1.5),
    "=": () => plot.zoom(1.5),
    "-": () => plot.zoom(1 / 1.5),
    0: () => plot.showAll(),
    Enter: () => onPick(plot.nearest(canvas.clientWidth / 2, canvas.clientHeight / 2, Infinity)),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
}
