"""Tests what the viewer says of runs: whose files are whose, their states, and comparisons."""

import json
import math
import os
import re
import subprocess
import time
from contextlib import closing, suppress

import numpy as np
import pytest
from playwright.sync_api import expect

from prooftrace.commands.data import SCHEMA
from prooftrace.viewer.curves import MAX_POINTS, drawn, key_curves
from prooftrace.viewer.finder import RunFinder
from prooftrace.viewer.runs import watcher
from prooftrace.viewer.runs.watcher import RunWatcher
from tests.support.cast import Cast, crash, rounds
from tests.support.learning import Diverging, Squares, run_of
from tests.support.processes import eventually
from tests.support.viewing import ODD_NAME, HeldRequests, fits, poll_often
from utils.config import Config
from utils.errors import NotFiniteError
from utils.files import read_json, write_json
from utils.iota.syn import Syn
from utils.iota.workers import Ack, Tst
from utils.results.sweeps import Sweep
from utils.train.callbacks import EveryBatches
from utils.train.fitting import fit
from utils.train.run import Limits, Run, schema_of
from utils.train.summaries.event_writer import EventWriter


def runs_in(run_dir, **keys):
    file = run_dir.with_name("viewer.json")
    file.write_text(json.dumps({"run_dir": str(run_dir), **keys}))
    return RunFinder(Config.load(SCHEMA, file)).runs()


def look(run_dir, name="squares", **keys):
    return RunWatcher().look(runs_in(run_dir, **keys)[name])


def as_if_killed(heartbeat_file, seconds_ago=0):
    """Turns a stopped process's last heartbeat into that of one that died while it ran."""
    with subprocess.Popen(["true"]) as gone:
        pass
    changes = {"state": "running", "pid": gone.pid, "time": time.time() - seconds_ago}
    write_json(heartbeat_file, read_json(heartbeat_file) | changes)


def test_runs_keep_their_curves_in_a_shared_folder_when_moved_aside_and_renamed(tmp_path):
    run_dir, keys = tmp_path / "runs", {"tensorboard_log_dir": str(tmp_path / "curves")}
    for steps in (4, 2):
        fit(run_of(run_dir, log_interval=1, **keys), Limits(steps=steps), fresh=True)
    [aside] = run_dir.glob("squares-*")
    aside.rename(run_dir / "baseline-lr003")
    (run_dir / "squares").rename(run_dir / "second")
    for name, steps in (("baseline-lr003", [1, 2, 3, 4]), ("second", [1, 2])):
        run = runs_in(run_dir, **keys)[name]
        assert (run.task, len(run.event_files)) == ("squares", 1)
        for seen in (RunWatcher().look(run), look(run_dir, name)):  # The second is not told.
            assert (seen["curves"]["train/error"][0], seen["state"]["name"]) == (steps, "finished")


def test_a_run_moved_aside_keeps_its_sync_directory_and_checkpoints(tmp_path):
    run_dir = tmp_path / "runs"
    keys = {"task_iota_sync_dir": str(tmp_path / "sync"), "task_save_dir": str(tmp_path / "saved")}
    with closing(Cast(run_dir)) as cast:
        for steps in (3, 1):
            syn, ack = cast(Syn, **keys), cast(Ack, **keys)
            while syn.version < steps:
                rounds(1, ack, syn)
            crash(ack)
            syn.close("stopped")
            if steps == 3:
                syn.run.move_aside()
                next(run_dir.glob("line-*")).rename(run_dir / "first")
        cast.roles.clear()
    for name, steps in (("first", 3), ("line", 1)):
        assert look(run_dir, name, **keys)["status"]["version"] == steps
        newest = max(runs_in(run_dir, **keys)[name].checkpoints.glob("latest-*"))
        assert newest.stem.endswith(f"{steps:09}")


def test_a_learner_is_starting_running_finished_failed_or_killed(tmp_path):
    run_dir, states = tmp_path / "runs", []

    def note_state(_=None):
        states.append(look(run_dir, "squares")["state"])

    (run_dir / "squares/logs").mkdir(parents=True)
    note_state()
    fit(run_of(run_dir), Limits(steps=1), [EveryBatches(1, note_state)])
    note_state()
    with suppress(NotFiniteError):
        fit(run_of(run_dir, Diverging), Limits(steps=20))
    note_state()
    as_if_killed(next(run_dir.glob("squares/.writer/alive/*.json")), seconds_ago=600)
    note_state()
    names = [state["name"] for state in states]
    assert names == ["starting", "running", "finished", "failed", "killed"]
    assert "the loss of step 12 is not finite" in states[3]["cause"]
    assert states[4]["cause"].endswith("was killed 10 min ago.")


def test_a_run_that_has_only_a_log_says_how_old_that_is(tmp_path):
    (tmp_path / "runs/squares/logs").mkdir(parents=True)
    (log := tmp_path / "runs/squares/logs/syn.log").touch()
    os.utime(log, (0, time.time() - 7200))
    assert look(tmp_path / "runs")["silent_seconds"] >= 7200


def test_a_role_that_died_while_nobody_looked_has_its_true_age(tmp_path, monkeypatch):
    run_dir, own = tmp_path / "runs", RunWatcher()
    with closing(Cast(run_dir)) as cast:
        patient = {"task_iota_heartbeat_timeout": 600}
        syn, ack, tst = (cast(role, **patient) for role in (Syn, Ack, Tst))
        rounds(3, ack, syn)
        own.look(runs_in(run_dir)["line"])
        crash(tst)
        cast.roles.remove(tst)
        as_if_killed(tst.run.directory.heartbeat_file(tst.run.process_id), seconds_ago=3000)
        monkeypatch.setattr(watcher, "LONGEST_PAUSE", 0)
        monkeypatch.setattr("utils.iota.diagnosis._STALL_SECONDS", math.inf)
        seen = own.look(runs_in(run_dir)["line"])
        assert seen["status"]["roles"][-1]["silent_seconds"] >= 3000
        assert seen["state"]["name"] == "degraded"
        assert "No TST is running" in seen["state"]["cause"]
        syn.close("finished")
        cast.roles.remove(syn)
        assert own.look(runs_in(run_dir)["line"])["state"]["name"] == "finished"


@pytest.mark.parametrize(
    ("steps", "broken", "shown"),
    [
        ([1, 2, 3, 4], [2], [1, None, 3, 4]),
        ([1, 2, 3, 50, 51], [], [1, 2, 3, None, 50, 51]),
        ([1, 2, 3, 100, 200, 300], [], [1, 2, 3, 100, 200, 300]),  # The interval was edited.
        ([1, 2], [1, 2], []),
    ],
)
def test_a_curve_is_open_where_values_are_missing(steps, broken, shown):
    points = np.array([(step, math.nan if step in broken else step) for step in steps], float)
    assert drawn(points) == [shown, shown]


def test_no_mean_of_a_long_curve_spans_a_gap():
    points = np.array([(step, step > 5000) for step in [*range(1000), *range(9000, 9999)]], float)
    steps, values = drawn(points)
    assert (set(values), steps.count(None)) == ({0, None, 1}, 1)
    assert len(steps) <= MAX_POINTS + 2


def test_the_score_and_the_first_losses_are_the_key_curves():
    names = ["iota/staleness", "train/a", "train/b", "train/c", "validation/a", "validation/proved"]
    assert key_curves(names, ["proved"]) == ["validation/proved", "train/a", "train/b"]
    assert key_curves(names, []) == ["validation/a", "train/a", "train/b"]


@pytest.mark.slow
def test_a_learners_page_has_its_config_best_edits_and_resumes(
    run_dir, page, tmp_path, monkeypatch
):
    monkeypatch.setattr("utils.train.callbacks._CONFIG_POLL_SECONDS", 0)
    file = tmp_path / "config.json"

    def train(rate, steps, *callbacks):
        file.write_text(json.dumps({"run_dir": str(run_dir), "task_learning_rate": rate}))
        run = Run(Squares, Config.load(schema_of(Squares), file))
        return fit(run, Limits(steps=steps), callbacks)

    def break_the_file(_):
        file.write_text("{")

    train(0.02, 7)
    best = train(0.01, 14, EveryBatches(8, break_the_file))["best"]
    poll_often(page)
    page.goto("/runs?run=squares")
    expect(page.locator("#state")).to_contain_text("finished")
    expect(page.locator(".tile", has_text="Best")).to_contain_text(f"at step {best['step']}")
    expect(page.get_by_role("alert")).to_contain_text("the last good config stays in force")
    expect(page.locator("#edits")).to_contain_text("7resumed17task_learning_rate: 0.02 -> 0.01")
    expect(page.locator(".chart:visible .name")).to_have_text(
        [f"validation/{best['name']}", "train/error"]
    )
    expect(page.locator("[data-name='train/error'] .resume")).to_have_count(1)
    page.click("text=The config in force")
    expect(page.locator("#config")).to_contain_text("task_learning_ratelive0.01")
    HeldRequests(page, r"run\?").wait()  # A request under way would not find the name.
    (run_dir / "squares").rename(run_dir / "baseline-lr003")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#list [aria-current=true]")).to_have_text("baseline-lr003")
    page.goto("about:blank")


@pytest.mark.slow
def test_a_killed_role_is_told_on_the_runs_page_and_in_a_comparison(cast, page):
    patient = {"task_iota_heartbeat_timeout": 600}
    syn, ack, tst = (cast(role, **patient) for role in (Syn, Ack, Tst))
    rounds(3, ack, syn)
    crash(tst)
    cast.roles.remove(tst)
    as_if_killed(tst.run.directory.heartbeat_file(tst.run.process_id), seconds_ago=3 * 3600)
    poll_often(page)

    def train_until(selector, text):
        """Keeps the run from stalling."""
        eventually(
            lambda: rounds(1, ack, syn) or page.locator(selector, has_text=text).count(), text
        )

    page.goto("/runs?run=line")
    train_until("#state", "degradedNo TST is running")
    expect(page.locator("#roles tr", has_text="TST")).to_contain_text(re.compile("killed.*3 h ago"))
    page.goto("/compare?runs=line")
    train_until("#scores .badge", "degraded")


@pytest.mark.slow
def test_a_death_by_nan_is_told_and_a_gap_stays_open(run_dir, page):
    with suppress(NotFiniteError):
        fit(run := run_of(run_dir, Diverging), Limits(steps=20))
    curves = EventWriter(run_dir / "gaps/tensorboard", "gaps", 0, {})
    for step, loss in enumerate([3, 2, math.nan, 1, 1], 1):
        curves.plot({"train/loss": loss}, step)
    page.goto(f"/runs?run={run.folder.name}")
    expect(page.locator("#state .bad")).to_have_text("failed")
    expect(page.locator("#state")).to_contain_text("the loss of step 11 is not finite")
    page.click("#list >> text=gaps")
    assert page.get_attribute("[data-name='train/loss'] .curve", "d").count("M") == 2


@pytest.mark.slow
def test_a_sweep_is_compared_with_bands_scores_and_the_keys_that_differ(run_dir, page):
    scores = {}
    for rate, seed in [(0.02, 0), (0.02, 1), (0.001, 0), (0.001, 1)]:
        trial = run_of(run_dir / f"sweep/{rate}/{seed}", learning_rate=rate, seed=seed)
        scores[rate, seed] = fit(trial, Limits(steps=14))["best"]["score"]
    Sweep(task="squares", trials=[]).write(run_dir / "sweep")
    fit(run_of(run_dir, batch_size=4), Limits(steps=14))
    (run_dir / "squares").rename(run_dir / ODD_NAME.replace("/", ""))
    page.goto("/compare")
    expect(page.locator("#scores th")).to_contain_text(["task_learning_rate", "steps"])
    chart = page.locator("[data-name='train/error']")
    assert (chart.locator(".curve").count(), chart.locator(".band").count()) == (2, 2)
    for rate in (0.02, 0.001):
        row = page.locator("#scores tr", has=page.get_by_text(str(rate), exact=True))
        mean = (scores[rate, 0] + scores[rate, 1]) / 2
        assert float(row.locator("strong").inner_text()) == pytest.approx(mean, rel=0.01)
    page.get_by_label("alert").check()
    page.select_option("#metric", "optimizer/learning_rate")
    page.reload()
    expect(page.locator("#scores th")).to_contain_text(["task_batch_size"])
    rates = page.locator("[data-name='optimizer/learning_rate']")
    assert (rates.locator(".curve").count(), rates.locator(".band").count()) == (3, 2)
    assert fits(page)
    page.locator("#scores >> text=seed 1").first.click()
    expect(page.locator("#list select")).to_have_value("sweep/0.001/1/squares")
    page.goto("about:blank")
