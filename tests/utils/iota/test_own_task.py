"""The Learner's example, unchanged, as IOTA roles."""

import json
from pathlib import Path

import pytest
from rig.stage import Stage, wait_for

from tests.support.launched import forking_roles

DIGITS = f"{Path(__file__).parents[3] / 'examples' / 'digits.py'}:Digits"


@pytest.mark.slow
def test_the_example_learns_under_iota_run(processes):
    (processes.folder / "config.json").write_text("{}")
    result = processes.run(
        "iota_run", "config.json", "--task", DIGITS, "--steps=300", "--json", prelude=forking_roles
    ).json
    assert (result["version"], result["best"]["name"]) == (300, "accuracy")
    assert result["best"]["score"] > 0.9


@pytest.mark.slow
def test_the_example_learns_under_single_roles_that_come_and_go(tmp_path):
    with Stage(tmp_path, DIGITS, task_iota_bfloat16_gradients=True) as stage:
        tst, first, syn = stage.start("tst"), stage.start("ack"), stage.start("syn", "--json")
        wrk = stage.start("wrk")
        assert wrk.wait() == 2
        assert "no work for a WRK" in wrk.output
        stage.advances(50)
        known = next(iter(stage.newest().counters.ledger)).partition("-")[0]
        second = stage.start("ack", "--set=precision=bfloat16")
        wait_for(
            lambda: any(known not in name for name in stage.newest().counters.ledger), "its work"
        )
        assert first.stop() == 0
        stage.advances(300)
        wait_for(lambda: stage.directory.status().best.get("score", 0) > 0.9, "a good score")
        assert [child.stop() for child in (second, tst, syn)] == [0, 0, 0]
    assert json.loads(syn.output.splitlines()[-1])["updates_applied"] >= 350
