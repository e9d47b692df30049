"""A page keeps to its URL, and the reader keeps their place, whenever the answers come."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.learning import run_of
from tests.support.viewing import HeldRequests, answer, poll_often
from utils.train.fitting import fit
from utils.train.run import Limits

pytestmark = pytest.mark.slow

MAP = "/?projection=pca"


def test_a_theorem_that_was_cleared_while_it_loaded_stays_cleared(page):
    held = HeldRequests(page, "map/theorem")
    page.goto(f"{MAP}&theorem=DISJ_SYM")
    held.wait()
    page.keyboard.press("Escape")
    expect(page.locator("#selection")).to_contain_text("Try a goal")
    held.release()
    assert "Try a goal" in page.inner_text("#selection")


def test_a_late_answer_to_enter_does_not_undo_what_was_typed_since(page):
    page.goto(f"{MAP}&q=DISJ_SYM")
    page.wait_for_selector("#results a")
    held = HeldRequests(page, "map/search")
    page.press("#query", "Enter")
    held.wait()
    page.fill("#query", "TRUTH")
    held.release()
    assert page.url.endswith("q=TRUTH")


def test_a_late_theorem_leaves_the_focus_where_it_has_gone(page):
    page.goto(f"{MAP}&theorem=DISJ_SYM")
    page.wait_for_selector("#neighbours")
    held = HeldRequests(page, "map/theorem")
    page.locator("#neighbours a").first.press("Enter")
    held.wait()
    page.keyboard.press("/")
    held.release()
    expect(page.locator("#selection h1")).not_to_have_text("DISJ_SYM")
    assert page.evaluate("document.activeElement.id") == "query"


def test_clearing_the_selection_leaves_the_focus_in_the_panel(page):
    page.goto(f"{MAP}&theorem=DISJ_SYM")
    page.press(".close", "Enter")
    expect(page.locator("#selection")).to_contain_text("Try a goal")
    assert page.evaluate("document.getElementById('panel').contains(document.activeElement)")


def test_the_box_has_the_goal_that_is_on_show(page):
    page.goto(f"{MAP}&goal=T")
    page.click(".close")
    page.click("text=LENGTH (REVERSE l)")
    page.wait_for_selector("#selection :is(pre, .failure)")
    assert "LENGTH (REVERSE l)" in page.input_value("#query")


def test_back_returns_to_each_earlier_goal_and_theorem(page):
    page.goto(MAP)
    page.wait_for_selector("#legend button")
    visits = [("!p. p ==> p", "!p. p ==> p"), ("disj_sym", r"t2 \/ t1"), ("~T <=> F", "~T <=> F")]
    for typed, shown in visits:
        page.fill("#query", typed[:2])
        page.fill("#query", typed)
        page.press("#query", "Enter")
        expect(page.locator("#selection pre")).to_contain_text(shown)
    for _, shown in visits[1::-1]:
        page.go_back()
        expect(page.locator("#selection pre:visible")).to_contain_text(shown)
    expect(page.locator("#query")).to_have_value(visits[0][0])


def test_results_are_shown_from_the_first(page):
    page.goto(f"{MAP}&q=_")
    page.locator("#results a").last.scroll_into_view_if_needed()
    page.fill("#query", "E")
    expect(page.locator("#results .name").first).to_have_text(re.compile("^E"))
    assert page.evaluate("document.getElementById('panel').scrollTop") == 0


def test_back_leaves_a_problem_that_was_chosen_twice(page):
    page.goto("/proofs?problem=none")
    for _ in range(2):
        page.get_by_text("TRUTH/1", exact=True).first.click()
    page.go_back()
    assert page.url.endswith("problem=none")


def test_enter_takes_the_best_match_wherever_the_list_was(page):
    problems = [[f"{name}/1", "test", 1] for name in [*(f"ADD_{n}" for n in range(300)), "ADD"]]
    page.route(
        "**/api/problems?*", lambda r: r.fulfill(json={"problems": problems, "searches": []})
    )
    page.goto("/proofs?problem=ADD_250/1")
    page.wait_for_selector("#list a")
    page.fill("#query", "add")
    assert page.evaluate("document.getElementById('list').scrollTop") == 0
    page.press("#query", "Enter")
    assert page.inner_text("h1").startswith("ADD/1")


def test_embeddings_that_appear_after_their_url_was_opened_are_offered(page, served):
    others = [row for row in answer(served, "map/sources")["offers"] if "prover" in row["id"]]
    page.route("**/map/sources?*", lambda route: route.fulfill(json={"offers": others}))
    poll_often(page)
    page.goto(f"{MAP}&source=th2vec:shipped")
    expect(page.locator("#progress")).to_contain_text("There are no embeddings named")
    page.unroute("**/map/sources?*")
    expect(page.locator("#source")).to_have_value("th2vec:shipped")
    assert page.is_visible("#newer")
    page.click("#newer")
    expect(page.locator("#selection")).to_contain_text("th2vec reads each statement")


def test_a_run_stays_on_show_when_another_starts(page, served, folder):
    fit(run := run_of(folder / "runs", log_interval=2), Limits(steps=4))
    poll_often(page)
    page.goto("/runs")
    page.wait_for_selector(".chart")
    held, other = HeldRequests(page, r"run\?"), {"name": "other", "id": "", "sweep": None}
    rows = [*answer(served, "runs")["runs"], other]
    page.route("**/api/runs?*", lambda route: route.fulfill(json={"folder": "", "runs": rows}))
    page.wait_for_selector("#list >> text=other")
    held.wait()
    is_visible = page.is_visible("#run")
    held.release()
    page.goto("about:blank")
    shutil.rmtree(run.folder)
    assert is_visible


def test_a_link_keeps_the_choices_made_since_it_was_drawn(page):
    page.goto(f"{MAP}&q=DISJ_SYM")
    link = page.wait_for_selector("#results a")
    page.select_option("#colour", "constant")
    link.hover()
    assert "colour=constant" in link.get_attribute("href")


def test_the_weights_in_use_stay_when_a_new_run_is_offered_first(page, served):
    offers = answer(served, "weights")["offers"]
    poll_often(page)
    page.goto("/proofs")
    page.wait_for_selector("#list a")
    newer = {"offers": [{**offers[0], "id": "newer", "label": "newer"}, *offers]}
    page.route("**/api/weights?*", lambda route: route.fulfill(json=newer))
    page.wait_for_selector("#weights option[value=newer]", state="attached")
    page.click("#list a")
    assert page.input_value("#weights") == offers[0]["id"]
