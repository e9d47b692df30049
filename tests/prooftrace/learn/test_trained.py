import json
from pathlib import Path

import pytest

from prooftrace.algorithms import ALGORITHMS
from prooftrace.learn.lm import LmTask
from prooftrace.learn.settings import SHIPPED
from prooftrace.learn.trained import prover_of
from prooftrace.models.settings import ModelSettings
from tests.support.toy import make_run
from utils.train.checkpoint import Checkpoint


@pytest.mark.parametrize("algo", ["lm", "ppo"])
def test_the_shipped_policy_proves_straight_after_installing(processes, problems, cache, algo):
    found = processes.run(
        *("prooftrace_eval", "configs/dev.json", "--split=validation", "--limit=20", "--json"),
        *("--random_sample=0", f"--algo={algo}", f"--set=prooftrace_dataset_dir={cache}"),
    )
    assert found.json["weights"] == "shipped"
    assert found.json["proved"] >= 0.75
    assert not (processes.folder / "runs/dev" / algo).exists()


def test_a_folder_that_is_named_but_empty_does_not_fall_back(processes):
    (processes.folder / "config.json").write_text("{}")
    line = processes.refuses("prooftrace_eval", "config.json", "--save_dir=mistyped")
    assert "mistyped: no checkpoint" in line


def test_the_shipped_policy_is_small_and_comes_from_its_config():
    best = json.loads((Path(__file__).parents[3] / "configs/best.json").read_text())
    stored = Checkpoint.read(SHIPPED).config
    assert SHIPPED.stat().st_size <= 5_000_000
    assert best.keys() - stored.keys() == {"run_dir", "prooftrace_lm_buffer_size"}
    assert all(stored[key] == best[key] for key in best.keys() & stored.keys())


def test_the_default_embedder_is_that_of_the_shipped_policy():
    assert ModelSettings().embedder == Checkpoint.read(SHIPPED).config["prooftrace_embedder"]


def test_a_model_of_features_has_the_weights_that_stored_checkpoints_have(tmp_path, config):
    weights = make_run(tmp_path, LmTask, **config).task.modules.state_dict()
    assert {name: tuple(w.shape) for name, w in weights.items() if "bias" not in name} == {
        "embedder.linear.weight": (128, 256),
        "torso.0.weight": (64, 128),
        "policy.linear.weight": (1, 64),
        "value.layers.0.weight": (64, 64),
        "value.layers.2.weight": (1, 64),
    }


def test_a_prover_opens_without_the_search_that_its_run_named():
    checkpoint = Checkpoint.read(SHIPPED)
    checkpoint.config["prooftrace_search_type"] = "gone.py:Own"
    weight = prover_of(ALGORITHMS, SHIPPED, checkpoint).policy.linear.weight
    assert weight.equal(checkpoint.weights["average.module.policy.linear.weight"])
