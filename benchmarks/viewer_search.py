"""Measures the Theorems page in Chromium, on synthetic searches of 10,000 attempts and of 100.

    python benchmarks/viewer_search.py

The browser draws without a GPU. Each size has a viewer of its own, which has read nothing yet.
CPU time is that of the viewer and of the page's main thread, so a busy machine hardly changes it.
"""

import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

import psutil
from playwright.sync_api import Page
from rig.browsing import Viewer, chromium, viewer
from rig.printing import parser_of, print_table

from prooftrace.formats.statements import core_statements
from prooftrace.hammer.traces.saved import FOLDER, SavedAttempt, SavedSearch, SavedSubgoal

PROGRESS = 0.2  # the share of attempts that leave subgoals
LEMMAS = 16  # that a tactic cites
ASSUMPTIONS = 5  # of a subgoal
REPEATS = 10

_TYPE = "(input, text) => { input.value = text; input.dispatchEvent(new Event('input')); }"
_CLICK = "(element) => element.click()"
_NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def synthetic_search(count: int) -> SavedSearch:
    """Grows a failed search at random, from the core's statements and the names of its theorems."""
    generator = random.Random(0)
    core = core_statements()
    names = list(core.theorems)
    terms: list[str] = []
    subgoals: list[SavedSubgoal] = []

    def new_subgoal() -> int:
        terms.append(core.show(generator.choice(names)).removeprefix("|- "))
        assumptions = generator.choices(range(len(terms)), k=ASSUMPTIONS)
        subgoals.append(
            SavedSubgoal(conclusion=len(terms) - 1, assumptions=assumptions, proved=False)
        )
        return len(subgoals) - 1

    def new_attempt(number: int) -> SavedAttempt:
        subgoal = generator.randrange(len(subgoals))
        left = generator.randint(1, 2) if generator.random() < PROGRESS else 0
        return SavedAttempt(
            subgoal=subgoal,
            kind="meson",
            tactic=f"ASM_MESON_TAC[{'; '.join(generator.sample(names, LEMMAS))}; L{number}]",
            asks_z3=False,
            prior=generator.random(),
            cost=generator.random(),
            effort=generator.random(),
            outcome="progress" if left else "failed",
            subgoals=[new_subgoal() for _ in range(left)],
            in_proof=False,
        )

    new_subgoal()
    attempts = [new_attempt(number) for number in range(count)]
    return SavedSearch(
        name="SYNTHETIC",
        outcome="not proved",
        script=None,
        seconds=1,
        terms=terms,
        subgoals=subgoals,
        attempts=attempts,
    )


def measure(page: Page, served: Viewer, count: int) -> dict[str, str]:
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    server = psutil.Process(served.process.pid)

    def page_seconds() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

    def milliseconds_of(action: Callable[[], object]) -> float:
        """Returns the page's CPU time from an action until its outcome is drawn."""
        before = page_seconds()
        action()
        page.evaluate(_NEXT_FRAME)
        return 1000 * (page_seconds() - before)

    def click(selector: str) -> float:
        element = page.locator(selector).element_handle()
        return milliseconds_of(partial(element.evaluate, _CLICK))

    page.request.get(served.url)  # This gives the browser the cookie.
    started, server_before = time.monotonic(), sum(server.cpu_times()[:2])
    page.goto(urljoin(served.url, "/theorems"))
    page.wait_for_selector("#search .attempt")
    page.evaluate(_NEXT_FRAME)
    results = {
        "first visit, until the tree is drawn": f"{time.monotonic() - started:.2f} s",
        "its CPU time: the viewer, the page": (
            f"{sum(server.cpu_times()[:2]) - server_before:.2f}, {page_seconds():.2f} s"
        ),
    }
    box = page.locator("#search input").element_handle()
    finding, listing, revealing = [], [], []
    for number in range(count - REPEATS, count):  # The last attempts lie deepest.
        box.evaluate(_TYPE, f"; L{number}]")
        revealing.append(click("#matches .assumptions > button"))
        finding.append(milliseconds_of(partial(box.evaluate, _TYPE, "meson")))
        listing.append(click("#matches .more"))
        assert page.locator("#matches .attempt").count() == 100, "the list did not grow"
    actions = {
        "finding text that every attempt has": finding,
        "showing 50 more of them": listing,
        "opening the way to an attempt's subgoal": revealing,
    }
    return results | {
        f"{action}, CPU time: median, longest": f"{statistics.median(ms):.0f}, {max(ms):.0f} ms"
        for action, ms in actions.items()
    }


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[10_000, 100], help="100 or more")
    counts = parser.parse_args().counts
    program = shutil.which("chromium")
    if program is None:
        parser.error("there is no chromium on PATH")
    columns = []
    with chromium(program) as browser:
        for count in counts:
            search = synthetic_search(count)
            with tempfile.TemporaryDirectory() as name:
                file = search.write(Path(name) / FOLDER)
                about = {
                    "subgoals": f"{len(search.subgoals):,}",
                    "the file": f"{file.stat().st_size / 1000:,.0f} kB",
                }
                with (
                    viewer(Path(name), "configs/dev.json", "--searches", file) as served,
                    browser.new_page(viewport={"width": 1440, "height": 900}) as page,
                ):
                    columns.append(about | measure(page, served, count))
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table([["", *(f"{count:,} attempts" for count in counts)], *rows])


if __name__ == "__main__":
    main()
