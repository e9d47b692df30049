"""The commands of docs/study.md, in their order, on a small corpus and for a few steps."""

import json
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.declared_formats import ROOT
from tests.support.imitation import start_with_few_states
from tests.support.processes import eventually
from utils.results.runs import read_run

RATE = "prooftrace_lm_learning_rate"
HURRIED = {"prelude": start_with_few_states}


def commands_of_the_page():
    text = (ROOT / "docs/study.md").read_text(encoding="utf-8")
    return "".join(re.findall("```sh\n(.*?)```", text, re.DOTALL)).splitlines()


def shortened(line, steps):
    return shlex.split(re.sub(r"--steps \d+", f"--steps {steps}", line))


@pytest.mark.slow
def test_the_walk_through_does_what_its_page_says(processes, small_corpus, cache, monkeypatch):
    monkeypatch.chdir(processes.folder)
    Path("examples").symlink_to(ROOT / "examples")
    small = {
        "prooftrace_corpus": str(small_corpus),
        "prooftrace_dataset_dir": str(cache),
        "prooftrace_eval_problem_count": 1,
        "prooftrace_eval_step_factor": 0.1,
        "prooftrace_lm_batch_size": 8,
        "prooftrace_torso_size": 8,
        "prooftrace_lm_iota_test_interval": 2,
    }
    Path("configs").mkdir()
    config = json.loads((ROOT / "configs/dev.json").read_text()) | small
    Path("configs/dev.json").write_text(json.dumps(config))
    sweep, evaluate, copy, train, edit, fork, replay, table, edits = commands_of_the_page()

    settings = processes.run(*shortened(sweep, 1), "--json", **HURRIED).json["settings"]
    torsos = [setting["config"]["prooftrace_torso"] for setting in settings]
    assert torsos == ["mlp", "examples/own_model.py:Gru"]
    assert [len(set(setting["runs"])) for setting in settings] == [3, 3]
    own_trial = Path(settings[1]["runs"][0]).parent
    program, baseline, *flags = shlex.split(evaluate)
    assert Path(baseline).parent == Path(settings[0]["runs"][0]).parent
    flags += ["--limit=1", "--random_sample=0", f"--corpus={small_corpus}", "--json"]
    scored = processes.run(program, own_trial / "config.json", *flags).json
    assert Path(scored["weights"]).is_relative_to(own_trial)

    subprocess.run(copy, shell=True, check=True)
    running = processes.start(*shlex.split(train), **HURRIED)
    running.says("validation at step")
    subprocess.run(edit, shell=True, check=True)
    tuned = Path("runs/tuned/lm")
    (made,) = eventually(lambda: read_run(tuned).results.edits, "the edit")
    running.process.send_signal(signal.SIGINT)
    running.wait()
    assert (made.key, made.old, made.new) == (RATE, 0.003, 0.3)

    for line in fork, replay:
        processes.run(*shortened(line, made.step + 1), **HURRIED)
    back, again = (read_run(Path("runs", name, "lm")).results for name in ("back", "again"))
    assert back.parent.step == read_run(tuned).results.best["step"]
    assert back.config[RATE] == (0.003 if back.parent.step <= made.step else 0.3)
    assert (again.seed, again.edits) == (1, [made])

    compared = processes.run(*shlex.split(table), "--json").json["settings"]
    assert sorted(each["mean"] for each in compared) == sorted(each["mean"] for each in settings)
    assert Path("torsos.md").read_text().startswith("| prooftrace_torso | score | seeds |")
    assert len(Path("torsos.csv").read_text().splitlines()) == 3
    assert Path("torsos.png").read_bytes().startswith(b"\x89PNG")
    assert f"0.003, then 0.3 from step {made.step}" in processes.run(*shlex.split(edits)).stdout
