"""iota_train, as real processes."""

import json
import signal
from pathlib import Path

import pytest
import torch

from tests.support.learning import LastRankStops, SlowToValidate, run_of
from tests.support.processes import SCRIPTS, eventually, is_running
from utils.errors import InputError
from utils.train.fitting import fit
from utils.train.run import Limits
from utils.train.weights import weights_of

ROOT = Path(__file__).parents[3]
TASKS = ROOT / "tests/support/learning.py"
LOOPBACK = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"


@pytest.fixture
def train(processes, monkeypatch):
    """Starts the command with these keys in its config."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")

    def start(*arguments, task="Squares", ranks=1, **keys):
        config = {f"task_{name}": value for name, value in keys.items()}
        (processes.folder / "config.json").write_text(json.dumps(config))
        words = ["iota_train", "config.json", f"--task={TASKS}:{task}", "--json", *arguments]
        if ranks > 1:
            options = *LOOPBACK, f"--nproc-per-node={ranks}", "--no-python"
            words = ["torchrun", *options, SCRIPTS / words[0], *words[1:]]
        return processes.start(*words)

    return start


def crawling(train, tmp_path, **keys):
    command = train(f"--callback={TASKS}:Crawl", **keys)
    eventually((tmp_path / "crawling").exists, "step 10")
    return command


def resumes_exactly(tmp_path, steps, **keys):
    results, expected = (
        fit(run_of(tmp_path / folder, **keys), Limits(steps=steps + 9)) for folder in ("runs", "x")
    )
    assert results["weights_sha256"] == expected["weights_sha256"]
    assert results["best"] == expected["best"]
    return results["resumed_from"]


def test_sigterm_to_every_process_saves_mid_epoch(train, tmp_path):
    keys = {"noise": 0.2, "loader_workers": 2, "batch_size": 1}
    command = crawling(train, tmp_path, **keys)
    workers = command.children()
    assert len(workers) == 2
    for process in (*workers, command.process):
        process.send_signal(signal.SIGTERM)
    results = command.wait().json
    assert results["outcome"] == "stopped"
    assert not any(map(is_running, workers))
    assert resumes_exactly(tmp_path, results["steps"], **keys) == results["steps"] >= 10


def test_sigterm_cuts_a_validation_short_and_the_next_start_does_it(train, tmp_path, monkeypatch):
    monkeypatch.setenv("HANG", "1")
    command = train(task="SlowToValidate")
    monkeypatch.delenv("HANG")
    eventually((tmp_path / "validating").exists, "the validation")
    command.process.terminate()
    assert (command.wait().json["steps"], command.json["best"]) == (7, {})
    results = fit(run_of(tmp_path / "runs", SlowToValidate), Limits(epochs=1))
    assert (results["steps"], results["best"]["step"]) == (7, 7)


def test_a_live_edit_a_second_learner_and_sigkill(train, tmp_path):
    command = crawling(train, tmp_path, checkpoint_seconds=0.01)
    rival = train(checkpoint_seconds=0.01, learning_rate=0)
    command.says("task_learning_rate: 0.02 -> 0.0")
    assert "a Learner is training this run" in rival.wait(2).stderr
    with pytest.raises(InputError, match="a Learner is training"):
        run_of(tmp_path / "runs").move_aside()
    checkpoints = run_of(tmp_path / "runs").checkpoints

    def latest():
        return checkpoints.load("latest")[1]

    eventually(lambda: latest().config["task_learning_rate"] == 0, "the edit in a checkpoint")
    before = latest()
    eventually(lambda: latest().steps > before.steps, "another step")
    command.process.kill()
    command.process.wait()
    run = run_of(tmp_path / "runs")
    assert fit(run, Limits(steps=0))["resumed_from"] > before.steps
    torch.testing.assert_close(weights_of(run.task), before.weights, rtol=0, atol=0)


def test_a_loss_that_is_not_finite_exits_1(train):
    assert "error: the loss of step 11 is not finite" in train(task="Diverging").wait(1).stderr


@pytest.mark.slow
def test_two_gloo_processes_equal_one(train, tmp_path):
    """The last batch has one example, so one rank has none; validation has five."""
    keys = {"optimizer": "sgd", "log_interval": 5}
    command = train(f"--callback={TASKS}:LastRankStops", ranks=2, **keys).wait()
    alone = run_of(tmp_path / "alone", **keys)
    expected, results = fit(alone, Limits(), [LastRankStops()]), command.json
    assert (results["outcome"], results["steps"]) == ("enough", 10)
    together = run_of(tmp_path / "runs", **keys)
    torch.testing.assert_close(together.check_stored().weights, weights_of(alone.task))
    assert results["figures"]["validation/examples"] == 5
    for name, value in expected["figures"].items():
        assert name.startswith("seconds/") or results["figures"][name] == pytest.approx(value, 1e-4)
    assert command.stdout.count("weights_sha256") == command.stderr.count("starting a new") == 1
    assert len(list(together.tensorboard.iterdir())) == 1


THREADS_AFTER_THE_GROUP = """
import pathlib, torch
from utils.train.distributed import process_group

with process_group("cpu") as ranks:
    torch.optim.Adam([torch.zeros(1)])
    ranks.barrier()
print([name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")])
"""


@pytest.mark.slow
def test_no_thread_of_gloo_is_left_to_abort_the_exit(processes, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    (processes.folder / "rank.py").write_text(THREADS_AFTER_THE_GROUP)
    threads = processes.run("torchrun", *LOOPBACK, "--nproc-per-node=2", "rank.py").stdout
    assert threads.count("[") == 2
    assert "gloo" not in threads


@pytest.mark.slow
def test_sigterm_to_torchrun_saves_and_one_process_goes_on(train, tmp_path):
    command = crawling(train, tmp_path, ranks=2)
    command.process.terminate()
    command.process.wait(120)
    steps = command.json["steps"]
    assert fit(run_of(tmp_path / "runs"), Limits(steps=steps + 1))["resumed_from"] == steps >= 10


def test_the_roles_and_the_learner_take_turns_on_one_run(processes, tmp_path):
    fit(run_of(tmp_path / "runs"), Limits(steps=5))
    (tmp_path / "config.json").write_text("{}")
    arguments = "config.json", f"--task={TASKS}:Squares", "--serial", "--steps=9", "--json"
    assert processes.run("iota_run", *arguments).json["updates_applied"] == 4
    assert fit(run_of(tmp_path / "runs"), Limits(steps=12))["resumed_from"] == 9


def test_a_bundle_does_not_replace_another_kind_of_file(train, tmp_path):
    fit(run_of(tmp_path / "runs"), Limits(steps=1))
    assert "exists and is no bundle" in train("--bundle=config.json").wait(2).stderr
    assert (tmp_path / "config.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--evaluate", "--steps=3"], "--steps has no meaning with --evaluate"),
        (["--split=test"], "--split has no meaning in training"),
        (["--smoke", "--overfit"], "not allowed with"),
        (["--evaluate"], "no checkpoint; train first"),
    ],
)
def test_bad_arguments_are_refused(processes, arguments, cause):
    assert cause in processes.refuses("iota_train", f"--task={TASKS}:Squares", *arguments)
