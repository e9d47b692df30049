"""Tests each page in a real browser."""

import json
import re
import shutil
from dataclasses import replace
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from prooftrace.learn.lm import LmTask
from tests.support.cast import crash, rounds
from tests.support.learning import run_of
from tests.support.toy import Line
from tests.support.viewing import ODD_NAME, answer, fits, poll_often
from th2vec.embeddings import Embeddings
from th2vec.settings import SHIPPED
from utils.config import Config
from utils.iota.syn import Syn
from utils.iota.workers import Ack
from utils.train.checkpoint import Checkpoint, Checkpoints
from utils.train.fitting import fit
from utils.train.run import Limits, schema_of
from utils.train.run.announcing import announce
from utils.train.summaries.event_writer import EventWriter

pytestmark = pytest.mark.slow


def pixels_of(page):
    """The map's pixels, once it has been drawn again."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.evaluate("document.getElementById('map').toDataURL()")


def test_a_theorem_is_found_by_keyboard_and_has_a_url(page):
    page.goto("/?projection=pca&source=prover:shipped")
    expect(page.locator("#legend")).to_contain_text("theorems.ml")
    page.keyboard.press("/")
    page.keyboard.insert_text("<sc")
    expect(page.locator("#results .name")).to_have_text([ODD_NAME])
    held, outdated = [], page.query_selector("#results a")
    page.route("**/map/search?*", lambda route: held.append(route))
    page.keyboard.type("r")
    page.keyboard.press("ArrowDown")  # before the answer to the last letter
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    outdated.wait_for_element_state("hidden")
    page.unroute("**/map/search?*")
    page.keyboard.press("Enter")
    expect(page.locator("#selection h1")).to_be_focused()
    page.reload()
    expect(page.locator("#selection h1")).to_have_text(ODD_NAME)
    expect(page.locator("#selection pre")).to_have_text(r"|- !t1 t2. t1 /\ t2 <=> t2 /\ t1")
    expect(page.locator("#neighbours a")).to_have_count(10)
    expect(page.locator("#neighbours")).to_contain_text("DISJ_SYM")
    expect(page.locator("#uses")).to_contain_text("AND_DEF")
    page.click("#neighbours >> text=DISJ_SYM")
    expect(page.locator("#selection h1")).to_have_text("DISJ_SYM")
    page.go_back()
    expect(page.locator("#selection h1")).to_have_text(ODD_NAME)
    assert fits(page)
    page.click("text=Step through its proof")
    expect(page.locator("h1")).to_contain_text(f"{ODD_NAME}/1")
    expect(page.locator("#step")).to_be_visible()


def test_the_map_pans_zooms_and_answers_the_pointer(page):
    page.goto("/?projection=pca&theorem=EXCLUDED_MIDDLE")  # This puts it in the middle.
    page.wait_for_selector("#neighbours")
    page.keyboard.press("Escape")
    box = page.locator("#map").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y - 50, steps=3)
    page.mouse.up()
    page.keyboard.press("ArrowUp")  # The map moves down, by 60.
    page.mouse.move(x + 100, y + 10)
    before = pixels_of(page)
    page.mouse.wheel(0, -400)
    page.wait_for_function("() => document.getElementById('tooltip').hidden")
    assert pixels_of(page) != before
    page.mouse.move(x + 101, y + 10)
    expect(page.locator("#tooltip")).to_contain_text(r"EXCLUDED_MIDDLEclass.ml|- !t. t \/ ~t")
    page.mouse.click(x + 100, y + 10)
    expect(page).to_have_url(re.compile("theorem=EXCLUDED_MIDDLE"))


def test_colours_follow_the_choice_the_legend_and_the_theme(page):
    page.goto("/?projection=pca")
    expect(page.locator("#legend")).to_contain_text(ODD_NAME)
    images = [pixels_of(page)]
    page.select_option("#colour", "constant")
    expect(page.locator("#legend")).to_contain_text("(logic alone)")
    images.append(pixels_of(page))
    page.click("#legend >> text=COND")
    images.append(pixels_of(page))
    page.emulate_media(color_scheme="dark")
    assert len({*images, pixels_of(page)}) == 4


def test_a_group_without_a_colour_of_its_own_can_be_picked_and_is_in_the_url(page, served):
    points = answer(served, "map/points", source="th2vec:shipped")
    groups = [[f"file{number}.ml", 1] for number in range(len(points["names"]))]
    points["file"] = {"groups": groups, "of": list(range(len(groups)))}
    page.route("**/map/points?*", lambda route: route.fulfill(json=points))
    page.goto("/?projection=pca")
    page.wait_for_selector("#legend button")
    whole = pixels_of(page)
    page.select_option("#legend select", label="file40.ml (1)")
    picked = pixels_of(page)
    assert page.url.endswith("group=file40.ml")
    page.reload()
    expect(page.locator("#legend select")).to_have_value("40")
    assert whole != picked == pixels_of(page)


def test_a_goal_lands_and_a_typo_is_explained(page):
    page.goto("/?projection=pca")
    page.wait_for_selector("#legend button")
    page.fill("#query", r"|- !a b. a \/ b <=> b \/ a")
    expect(page.locator("#results")).to_contain_text("Press Enter to place this goal")
    page.press("#query", "Enter")
    expect(page.locator("#neighbours a").first).to_contain_text("DISJ_SYM1.00")
    page.fill("#query", r"`a /\ b) ==> a`")
    page.click("#place")
    expect(page.get_by_role("alert")).to_contain_text("This is no goal: column 7")
    expect(page.locator("#selection mark")).to_have_text(")")
    page.fill("#query", "ONE_ON f ==> T")
    page.press("#query", "Enter")
    expect(page.locator("#selection .warning")).to_contain_text("no constant has that name: ONE_ON")
    for query, text in (("theorem=NONE", "no theorem named NONE"), ("source=x", "named x")):
        page.goto(f"/?projection=pca&{query}")
        expect(page.locator("main")).to_contain_text(text)


def test_tsne_replaces_pca_and_is_kept(page, served, folder):
    page.goto("/?projection=pca")
    page.wait_for_selector("#legend button")
    before = pixels_of(page)
    with page.expect_response(lambda each: "/map/tsne?" in each.url and each.status == 200):
        page.select_option("#projection", "tsne")
    page.wait_for_function(
        "(old) => document.getElementById('map').toDataURL() !== old", arg=before
    )
    expect(page.locator("#progress")).to_be_empty()
    assert len(list(folder.glob("cache/prooftrace/projections/*.tsne"))) == 1


def test_a_file_of_th2vec_embed_is_offered_and_takes_a_goal(page, served, folder, processes):
    out = folder / "runs/<i>.embeddings"
    processes.run("th2vec_embed", "configs/dev.json", "--out", out)
    poll_often(page)
    page.goto("/?" + urlencode({"projection": "pca", "goal": r"!a b. a /\ b <=> b /\ a"}))
    page.select_option("#source", label="file: <i>.embeddings")
    expect(page.locator("#neighbours a").first).to_contain_text("CONJ_SYM1.00")  # not ODD_NAME
    replace(Embeddings.read(out), weights="gone.bundle").write(out)
    page.click("text=Load again")
    page.fill("#query", "T")
    page.click("#place")
    expect(page.get_by_role("alert")).to_contain_text("were gone.bundle, and have been replaced")
    out.write_bytes(out.read_bytes()[:-1])
    assert "cut short" in answer(served, "map/points", 422, source=f"file:{out.name}")["error"]


def test_a_new_run_at_the_same_step_replaces_the_old_ones_map(run_dir, page):
    run, old = run_dir / "th2vec_retriever", Checkpoint.read(SHIPPED)

    def map_after_training(checkpoint):
        EventWriter(run / "tensorboard", run.name, 0, {})
        Checkpoints(run / "checkpoints").save("latest", 1, checkpoint)
        page.goto(f"/?projection=pca&source=th2vec:run:{run.name}")
        page.wait_for_selector("#legend button")
        pixels = pixels_of(page)
        page.goto("about:blank")
        shutil.rmtree(run)
        return pixels

    new = replace(old, weights={name: weight.flip(0) for name, weight in old.weights.items()})
    first = map_after_training(old)
    assert map_after_training(new) != first == map_after_training(old)


def test_a_running_jobs_newest_weights_can_be_loaded(cast, page, folder, cache):
    keys = json.loads((folder / "config.json").read_text()) | {
        "prooftrace_dataset_dir": str(cache),
        "prooftrace_embedder": "treelstm",
        "prooftrace_sequence_length": 8,
        "prooftrace_lm_batch_size": 8,
    }
    config = Config.load(schema_of(LmTask), None, keys)
    syn, ack = cast(Syn, LmTask, config=config), cast(Ack, LmTask, config=config)
    poll_often(page)
    page.goto("/?source=prover:run:lm&projection=pca")
    expect(page.locator("#selection")).to_contain_text("TreeLSTM")
    before = pixels_of(page)
    while syn.version < 2:  # No checkpoint has these weights.
        rounds(1, ack, syn)
    page.click("text=Load step 2")
    expect(page.locator("#selection")).to_contain_text("weights of step 2")
    assert pixels_of(page) != before
    page.goto("/proofs?problem=TRUTH/1")
    expect(page.locator("#proof")).to_contain_text("with the weights of step 2.")


def test_a_proof_is_stepped_through_beside_the_found_one(page, served):
    problem = f"{ODD_NAME}/1"
    proof = answer(served, "proof", problem=problem, weights="shipped", search="best_first")
    texts, recorded = proof["theorems"], proof["recorded"]
    page.goto("/proofs")
    page.wait_for_selector("#step")
    page.keyboard.type("/<script\n")
    expect(page.locator("h1")).to_contain_text(problem)
    expect(page.locator(".recorded li")).to_have_count(len(recorded))
    expect(page.locator(".found li")).to_have_count(len(proof["found"]))
    assert page.locator("#list a[tabindex='0']").count() == 1
    expect(page.locator("#given dt")).to_have_count(len(proof["premises"]) + len(proof["hints"]))
    page.press(".recorded ol", "End")
    expect(page.locator("#step pre")).to_have_text(proof["goal"])
    expect(page.locator(".found .twin")).to_contain_text(proof["goal"])
    page.keyboard.press("ArrowLeft")
    page.reload()
    step, known = recorded[-2], [*proof["premises"], *recorded]
    expect(page.locator("#step pre")).to_have_text(texts[step["theorem"]])
    for parent in step["parents"]:
        expect(page.locator("#step dl")).to_contain_text(texts[known[parent]["theorem"]])
    expect(page.locator("#policy li").first).to_contain_text(
        texts[step["candidates"][0]["theorem"]]
    )
    is_cut = (
        "(each) => each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight"
    )
    assert page.viewport_size["width"] == 1280
    assert not any(each.evaluate(is_cut) for each in page.locator("#policy summary .term").all())
    page.locator("#policy summary").first.press("Enter")
    cited = [texts[known[parent]["theorem"]] for parent in step["candidates"][0]["parents"]]
    expect(page.locator("#policy [open] dd")).to_contain_text(cited)
    page.locator(".found li:visible").first.click()
    expect(page.locator("#policy h2")).to_contain_text("What the search saw before")
    page.locator(".recorded li").nth(len(recorded) - 2).click()
    expect(page.locator(".value strong")).to_have_text(f"{step['value']:.3f}")
    assert fits(page)
    page.select_option("#search", "random")
    expect(page.locator(".found h2")).to_contain_text("Steps tried")
    page.locator(".found li").first.click()
    expect(page.locator("#policy h2")).to_have_text("The search did not ask the policy")


def test_a_missing_problem_and_an_empty_list_are_explained(page):
    page.goto(f"/proofs?{urlencode({'problem': ODD_NAME})}")
    expect(page.locator("#proof")).to_contain_text(f"no problem named {ODD_NAME}")
    page.goto("/?projection=pca&theorem=T_DEF")
    expect(page.locator("#proof-link")).to_have_text(
        "T_DEF is a definition or an axiom, and has no proof."
    )
    page.goto("/proofs?problem=none")
    page.wait_for_selector("#list a")
    page.fill("#query", "no such thing")
    expect(page.locator("#list")).to_contain_text("No problem matches")


def test_a_scenarios_url_shows_its_tree(page, served, folder, processes, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))  # The same user has one token.
    page.context.clear_cookies()
    spec = {"problem": ODD_NAME, "description": ODD_NAME, "strategy": "mcts", "budget": 400}
    (file := processes.folder / "<b>.json").write_text(json.dumps(spec))
    done = processes.run(
        *("prooftrace_scenario", folder / "config.json", file, "--json"),
        *(f"--port={urlsplit(served.url).port}", f"--set=prooftrace_dataset_dir={cache}"),
    )
    tree = answer(served, "scenario", id=done.json["folder"].rpartition("/")[2])["tree"]
    page.goto(done.json["url"])
    expect(page.locator("h1")).to_have_text(f"<b>{ODD_NAME}/1")
    expect(page.locator("#verdict")).to_contain_text("heldExpected a proof")
    expect(page.locator(".tree circle")).to_have_count(len(tree))
    page.press(".tree", "ArrowRight")
    node = tree[int(re.search(r"node=(\d+)", page.url)[1])]
    assert node["above"] == 0
    cells = [str(node["visits"]), f"{node['prior']:.3f}", f"{node['value']:.3f}"]
    assert page.locator("#node td").all_inner_texts()[1:4] == cells
    page.click(".tree .goal")
    expect(page.locator("#node")).to_contain_text(r"|- !t1 t2. t1 /\ t2 <=> t2 /\ t1")
    expect(page.locator("#step pre")).to_have_text(r"|- !t1 t2. t1 /\ t2 <=> t2 /\ t1")
    assert fits(page)
    page.goto("/scenarios")  # The newest, which another may soon be.
    page.wait_for_selector("#tree")
    assert "id=" in page.url
    page.goto("/scenarios?id=gone")
    expect(page.locator("#scenario")).to_contain_text("no scenario named gone")


def test_a_run_is_followed_as_it_starts_is_edited_and_stops(cast, page, folder, tmp_path, said):
    poll_often(page)
    page.goto("/runs?run=line")
    expect(page.locator("#notice")).to_contain_text("There is no run named line")
    (file := tmp_path / "config.json").write_text("{}")
    config = Config.load(schema_of(Line), file, {"run_dir": str(folder / "runs")})
    syn, ack = cast(Syn, config=config), cast(Ack, config=config)
    announce(syn.run)
    assert said[-1].endswith(f"prooftrace_viewer {file} --run_dir {folder / 'runs'}")
    rounds(3, ack, syn)
    expect(page.locator("#roles .good")).to_have_count(2)
    file.write_text('{"task_scale": 2}')
    rounds(3, ack, syn)
    crash(ack)
    syn.close("stopped")
    expect(page.locator("#edits")).to_contain_text("13task_scale: 1.0 -> 2.0")
    expect(page.locator("[data-name='train/error'] .edit")).to_have_count(1)
    expect(page.locator("#summary")).to_contain_text("stoppedNo SYN is running")
    expect(page.locator(".tile", has_text="Staleness")).to_contain_text("0versions")
    expect(page.locator(".tile").first).to_contain_text(f"Step{syn.version}")
    assert fits(page)


def test_a_learners_curves_are_shown(page, folder):
    results = fit(run := run_of(folder / "runs", log_interval=2), Limits(steps=8))
    page.goto("/runs")
    expect(page.locator("#summary")).to_contain_text("Learner")
    chart = page.locator("[data-name='train/error']")
    last = float(chart.locator(".reading").inner_text())
    assert last == pytest.approx(results["figures"]["train/error"], rel=0.01)
    chart.locator("svg").hover(position={"x": 2, "y": 40})
    expect(chart.locator(".reading")).to_contain_text(" at 2")
    page.goto("about:blank")
    shutil.rmtree(run.folder)
