"""Measures the map's speed in Chromium, with 30,000 synthetic theorems and with 3,000.

    python benchmarks/viewer.py

The browser draws without a GPU. Each size has a viewer of its own, which has read nothing yet.
"""

import shutil
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from playwright.sync_api import Page
from rig.browsing import chromium, viewer
from rig.printing import parser_of, print_table

from prooftrace.formats.statements import core_statements
from th2vec.embeddings import Embeddings

DIMENSIONS = 256
CLUSTERS = 60
DRAG_FRAMES = 240

# Each frame is one move of a drag, as from a mouse. The gaps are those that the eye would see.
_DRAG = """async (frames) => {
  const canvas = document.getElementById("map"), gaps = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < frames; frame++) {
    const [clientX, clientY] = [500 + 150 * Math.sin(frame / 20), 450 + 100 * Math.cos(frame / 20)];
    canvas.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, clientX, clientY }));
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""

# Times a click on a neighbour's link, until that theorem's own neighbours are on the page.
_FOLLOW = """(rank) => new Promise((done) => {
  const link = document.querySelectorAll("#neighbours a")[rank], started = performance.now();
  const watcher = new MutationObserver(() => {
    if (link.isConnected || !document.getElementById("neighbours")) return;
    watcher.disconnect();
    done(performance.now() - started);
  });
  watcher.observe(document.getElementById("selection"), { childList: true });
  link.click();
})"""

_REQUESTS = """performance.getEntriesByType("resource")
  .filter(({ name }) => name.includes("/api/map/theorem")).map(({ duration }) => duration)"""


def synthetic_embeddings(count: int) -> Embeddings:
    """Repeats the core's names and statements, and gives them random vectors in clusters."""
    generator = np.random.default_rng(0)
    core = core_statements()
    real = [(theorem, core.show(name)) for name, theorem in core.theorems.items()]
    rows = [real[number % len(real)] for number in range(count)]
    clusters = generator.integers(CLUSTERS, size=count)
    vectors = generator.normal(size=(CLUSTERS, DIMENSIONS))[clusters]
    vectors += 2 * generator.normal(size=vectors.shape)
    return Embeddings(
        names=[f"{theorem.name}_{number}" for number, (theorem, _) in enumerate(rows)],
        statements=[text for _, text in rows],
        files=[f"file{cluster % 20}.ml" for cluster in clusters],
        uses=[list(theorem.uses) for theorem, _ in rows],
        constants=[[f"c{cluster}", "=", "!"] for cluster in clusters],
        vectors=(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32),
        weights="made up",
    )


def measure(page: Page, url: str, count: int) -> dict[str, str]:
    def opening() -> str:
        started = time.monotonic()
        page.goto(f"{url}&projection=pca")
        page.wait_for_selector(f"#map[data-points='{count}']")
        return f"{time.monotonic() - started:.2f} s"

    results = {"first visit, until all points are drawn": opening(), "second visit": opening()}
    page.mouse.move(500, 550)
    page.mouse.down()
    before = page.locator("#map").screenshot()
    gaps = page.evaluate(_DRAG, DRAG_FRAMES)
    page.mouse.up()
    assert page.locator("#map").screenshot() != before, "the drag did not move the map"
    results["frames a second in a drag"] = f"{1000 / statistics.mean(gaps):.0f}"
    results["time between frames: median, 95%, longest"] = _percentiles(gaps)
    page.press("#map", "Enter")
    page.wait_for_selector("#neighbours")
    waits = []
    for number in range(20):
        page.wait_for_timeout(700)  # Until the view has flown there, as a reader would.
        waits.append(page.evaluate(_FOLLOW, 5 + number % 5))
    return results | {
        "a request for neighbours: median, 95%, longest": _percentiles(page.evaluate(_REQUESTS)),
        "a click, until they are listed: median, 95%, longest": _percentiles(waits),
    }


def _percentiles(milliseconds: Sequence[float]) -> str:
    return ", ".join(f"{each:.0f}" for each in np.percentile(milliseconds, [50, 95, 100])) + " ms"


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[30_000, 3_000])
    counts = parser.parse_args().counts
    columns = []
    program = shutil.which("chromium")
    if program is None:
        parser.error("there is no chromium on PATH")
    with chromium(program) as browser:
        for count in counts:
            with tempfile.TemporaryDirectory() as name:
                file = Path(name) / "synthetic.embeddings"
                synthetic_embeddings(count).write(file)
                with (
                    viewer(Path(name), "configs/dev.json", "--embeddings", file) as served,
                    browser.new_page(viewport={"width": 1440, "height": 900}) as page,
                ):
                    columns.append(measure(page, served.url, count))
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table([["", *(f"{count:,} points" for count in counts)], *rows])


if __name__ == "__main__":
    main()
