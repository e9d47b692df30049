"""Tests the page of searches for whole theorems, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from prooftrace.hammer.traces.saved import SavedSearch
from prooftrace.search.report import Origin, Outcome, Report
from tests.support.viewing import ODD_NAME, fits

pytestmark = pytest.mark.slow

ATTEMPTS = 10_000


@pytest.fixture
def search():
    return SavedSearch.read(Path(__file__).parents[2] / "fixtures/saved-search-1.search")


@pytest.fixture
def runs(folder):
    yield folder / "runs"
    for name in ("searches", "evaluations"):
        shutil.rmtree(folder / "runs" / name, ignore_errors=True)


def test_a_search_opens_at_its_proof_beside_the_authors(runs, page, search):
    search.write(runs / "searches")
    page.goto("/theorems")
    proof = [attempt for attempt in search.attempts if attempt.in_proof]
    shown = page.locator(".in-proof > summary:visible")
    expect(shown).to_have_count(len(proof))
    expect(shown.first).to_contain_text(f"prior {proof[0].prior:.3g} · cost {proof[0].cost:.3g}")
    expect(page.locator("#author .tactic")).to_have_text([s.tactic for s in search.author.steps])
    assert fits(page)


def test_an_evaluations_failures_are_browsed_and_a_long_search_is_drawn_in_part(runs, page, search):
    search.name, search.script, search.outcome = f"own.ml:{ODD_NAME}", None, "not proved"
    failed = {"outcome": "stopped", "subgoals": [], "in_proof": False, "subgoal": 1}
    search.attempts[1:] = [
        search.attempts[0].model_copy(update=failed | {"tactic": f"MESON_TAC[L{number}]"})
        for number in range(2, ATTEMPTS + 1)
    ]
    search.attempts[0].in_proof = False
    search.write(runs / "evaluations/searches")
    spent = {"steps": ATTEMPTS, "seconds": 1, "cpu_seconds": search.seconds}
    outcomes = [
        Outcome(problem="own.ml:EASY", proved=True, script="ARITH_TAC", **spent),
        Outcome(problem=search.name, proved=False, **spent),
    ]
    about = {"split": "all", "corpus": "", "data": "", "hinted": False, "origin": Origin()}
    report = Report(benchmark="library", outcomes=outcomes, **about)
    report.write(runs / "evaluations/1-library-all.json")
    page.goto("/theorems")
    expect(page.locator("#theorem")).to_contain_text("ARITH_TACThis search was not saved")
    page.select_option("#only", "failed")
    expect(page.locator("#list .name")).to_have_text([ODD_NAME])
    expect(page.locator("#search h2")).to_contain_text("10,000 attempts")
    page.fill("#search input", "l9999]")
    expect(page.locator("#matches .attempt")).to_contain_text("MESON_TAC[L9999]out of effort#9999")
    page.click("text=on the subgoal")
    page.reload()
    expect(page.locator(".chosen > summary")).to_be_focused()
    page.click("text=9,999 attempts that led nowhere")
    page.click("text=Show more")
    expect(page.locator(".attempt.dead")).to_have_count(100)
