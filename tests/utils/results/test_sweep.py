"""iota_sweep, as a real process."""

import json
import os
import signal
import statistics
import time
from pathlib import Path

import pytest

from tests.support.processes import eventually, is_running
from tests.support.toy import Line, make_run
from utils.config import Config
from utils.errors import InputError
from utils.results.runs import find_runs, read_run
from utils.sweep.grid import axes_of, plan_trials
from utils.train.fitting import fit
from utils.train.run import Limits, schema_of

RATE = "task_learning_rate"
SCHEMA = schema_of(Line)


class Fragile(Line):
    """Its `scale` chooses a fault."""

    def loss(self, batch):
        if self.settings.scale == 2:
            raise RuntimeError("a bug")
        if self.settings.scale == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        if self.settings.scale == 4 and not Path("go").exists():
            Path(f"slow-{self.settings.run.seed}").touch()
            time.sleep(0.05)
        return super().loss(batch)


@pytest.fixture
def sweep(processes):
    (processes.folder / "config.json").write_text('{"task_batch_size": 16}')
    words = "iota_sweep", "config.json", f"--task={__file__}:Fragile", "--jobs=2", "--json"
    return lambda *flags: processes.start(*words, *flags)


def bare_score(folder, steps, **keys):
    return fit(make_run(folder, task_batch_size=16, **keys), Limits(steps=steps))["best"]["score"]


def test_each_trial_scores_as_it_would_alone_and_is_trained_only_once(sweep, tmp_path):
    grid = f"--vary={RATE}=0.1,1e-2", "--vary=task_width=2,3", "--set=seed=7"
    settings = sweep(*grid, "--seeds=2", "--steps=6").wait().json["settings"]
    configs = [{RATE: rate, "task_width": width} for rate in (0.1, 0.01) for width in (2, 3)]
    assert [setting["config"] for setting in settings] == configs
    alone = [bare_score(tmp_path / str(seed), 6, seed=seed, **configs[2]) for seed in (7, 8)]
    assert (settings[2]["scores"], settings[2]["mean"]) == (alone, statistics.fmean(alone))

    more = sweep(*grid, "--seeds=3", "--steps=6").wait()
    assert "8 of 12 trials are done already" in more.stderr
    assert more.json["settings"][2]["scores"][:2] == alone
    runs = find_runs(tmp_path / "runs")
    assert [len(run.results.starts) for run in runs] == [1] * 12

    other = sweep(*grid, "--steps=6", "--set=task_batch_size=8")
    assert "another config (task_batch_size: 16 -> 8)" in other.wait(2).stderr
    sweep(*grid[:1], "--steps=2", "--set=task_batch_size=8", "--fresh", "--serial").wait()
    assert [run.results.command[0] for run in find_runs(tmp_path / "runs")] == ["iota_run"] * 2
    (aside,) = tmp_path.glob("runs/sweep-line-*")
    assert len(find_runs(aside)) == 12


def test_a_sweep_outlives_a_trial_that_raises_and_one_that_is_killed(sweep, tmp_path):
    ended = sweep("--vary=task_scale=2,3,1", "--steps=4").wait(1)
    raising, killed, good = ended.json["settings"]
    assert (raising["scores"], raising["mean"]) == ([None], None)
    assert raising["errors"] == ["RuntimeError: a bug"]
    assert killed["errors"] == ["ended with signal 9 (Killed)"]
    assert good["scores"] == [bare_score(tmp_path / "bare", 4)]
    assert "Traceback" in (tmp_path / "runs/sweep-line/scale=2.0/seed-0/trial.log").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_trials_save_when_the_sweep_ends_and_go_on_from_there(sweep, tmp_path, number):
    flags = "--set=task_scale=4", "--seeds=2"
    started = sweep(*flags, "--steps=100000")
    eventually(lambda: len(list(tmp_path.glob("slow-*"))) == 2, "both trials")
    trials = started.children()
    started.process.send_signal(number)
    started.process.wait()
    eventually(lambda: not any(map(is_running, trials)), "the trials to end")
    stopped = [run.results for run in find_runs(tmp_path / "runs")]
    assert [results.outcome for results in stopped] == ["stopped"] * 2

    (tmp_path / "go").touch()
    steps = max(results.steps for results in stopped) + 3
    (setting,) = sweep(*flags, f"--steps={steps}").wait().json["settings"]
    resumed = read_run(tmp_path / setting["runs"][1]).results
    whole = fit(make_run(tmp_path, task_batch_size=16, task_scale=4, seed=1), Limits(steps=steps))
    assert resumed.resumed_from == stopped[1].steps > 0
    assert resumed.weights_sha256 == whole["weights_sha256"]


def test_minutes_are_a_trials_whole_time(sweep, tmp_path):
    for _ in range(2):
        sweep("--minutes=0.001").wait()
    (run,) = find_runs(tmp_path / "runs")
    assert (run.results.outcome, len(run.results.starts)) == ("out of time", 1)


def test_values_may_be_lists_and_objects_and_each_gets_a_folder_of_its_own(tmp_path):
    varied = ["task_learning_rate_milestones=[1,2], [3]", 'task_load_dir=../a,.._a,"b,c"']
    axes = axes_of(SCHEMA, varied)
    assert list(axes.values()) == [[[1, 2], [3]], ["../a", ".._a", "b,c"]]
    given = {"run_dir": str(tmp_path), "task_save_dir": "shared"}
    trials = plan_trials(Line, Config.load(SCHEMA, None, given), axes, 1, [])
    assert len({trial.folder for trial in trials}) == 6
    assert {trial.folder.resolve().parents[1] for trial in trials} == {tmp_path / "sweep-line"}
    assert not any("task_save_dir" in json.dumps(trial.keys) for trial in trials)


@pytest.mark.parametrize(
    ("varied", "seeds", "cause"),
    [
        ([RATE], 1, "should be KEY=A,B,C"),
        (["learning_rate=1"], 1, f"did you mean {RATE}"),
        ([f"{RATE}=0.1,fast"], 1, "should be a valid number"),
        ([f"{RATE}=0.1,1e-1"], 1, "a value is given twice"),
        ([f"{RATE}=1", f"{RATE}=2"], 1, "is given twice"),
        (["seed=1,2"], 1, "give --seeds"),
        (["task_scale=1,13"], 1, "unlucky"),
        (["task_optimizer=adam,adom"], 1, "not adom"),
        ([f"{RATE}=1,2"], 10**9, "may have 10,000"),
    ],
)
def test_a_bad_grid_is_refused_before_any_trial(varied, seeds, cause):
    with pytest.raises(InputError, match=cause):
        plan_trials(Line, Config.load(SCHEMA, None), axes_of(SCHEMA, varied), seeds, [])
