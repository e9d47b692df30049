import csv
import json

import pytest

from prooftrace.learn.lm import LmTask
from tests.support.toy import make_run


@pytest.mark.slow
def test_lm_learns_on_the_learner_and_its_bundle_proves(processes, config, tmp_path):
    config |= {"prooftrace_eval_problem_count": 20, "prooftrace_lm_reuse": 16}
    untrained = make_run(tmp_path / "untrained", LmTask, **config).task.evaluate("validation")
    (tmp_path / "config.json").write_text(json.dumps(config))
    task = "--task=prooftrace.learn.lm:LmTask"
    results = processes.run("iota_train", "config.json", task, "--steps=50", "--json").json
    assert results["best"]["score"] >= untrained.value + 0.2
    assert results["figures"]["rollouts/rll_cnt"] > 0
    with (tmp_path / "runs/lm/metrics.csv").open(newline="") as file:
        names = {row["name"] for row in csv.DictReader(file)}
    assert names >= {f"validation/{figure}/EQ_MP" for figure in ("precision", "recall", "f1")}

    (tmp_path / "runs/lm/model.bundle").rename(tmp_path / "lm.bundle")
    options = "--load_dir=lm.bundle", "--evaluate", "--split=validation", "--json"
    again = processes.run("iota_train", "config.json", task, *options).json
    assert again["validation"]["proved"] == results["best"]["score"]
