import json
from pathlib import Path

import pytest
import torch

from tests.support.learning import Squares, config_of, run_of
from utils.errors import InputError
from utils.train.dataset.folds import fold_configs
from utils.train.ensemble import evaluate_ensemble, majority, vote
from utils.train.loops import predict
from utils.train.run import Run

DIGITS = f"--task={Path(__file__).parents[3]}/examples/digits.py:Digits"


def test_each_example_is_held_out_by_one_fold_and_trains_the_others(tmp_path):
    config = config_of(tmp_path, folds=4, save_dir=str(tmp_path / "saved"))
    runs = [Run(Squares, each) for each in fold_configs(Squares, config)]
    held = [list(run.task.examples("validation")) for run in runs]
    everything = [n / 54 for n in range(54)]
    assert sorted(x for part in held for x in part) == everything
    assert {len(part) for part in held} == {13, 14}
    for run, part in zip(runs, held, strict=True):
        assert sorted([*run.task.examples("train"), *part]) == everything
    assert runs[1].folder == tmp_path / "squares-fold-2"
    assert len({run.checkpoints.folder for run in runs}) == 4


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"fold": 1}, "fold 1 needs folds to be at least 2"),
        ({"fold": 4, "folds": 3}, "at least 4"),
        ({"folds": 3}, "set task_fold"),
        ({"fold": 1, "folds": 55}, "54 training examples are too few"),
        ({"folds": 3, "validation_files": ["a"]}, "take no validation_files"),
    ],
)
def test_folds_that_cannot_be_are_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        run_of(tmp_path, **keys).task.examples("train")


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["a", "b", "b"], "b"),
        ([3, 1, 2], 3),
        ([1.0, 2.0, 6.0], 3.0),
        ([[0, 0, 1], [0, 1, 0], [1, 0, 0]], [0, 0, 0]),
        ([[1], [2, 3], [2, 3]], [2, 3]),
        ([{"is": "a", "p": 0.25}, {"is": "b", "p": 0.75}], {"is": "a", "p": 0.5}),
    ],
)
def test_the_majority(answers, expected):
    assert majority(answers) == expected


def test_an_ensemble_of_numbers_answers_with_their_mean_and_is_graded_on_that(tmp_path):
    class Graded(Squares):
        def grade(self, batch, answers):
            return {"answer": (answers.sum(), len(answers))}

    members, batch = [run_of(tmp_path, Graded, seed=n).task for n in range(3)], torch.rand(5, 1)
    mean = torch.tensor([list(predict(member, [batch])) for member in members]).mean(dim=0)
    assert list(vote(members, [batch])) == pytest.approx(mean.tolist(), abs=1e-6)
    test = members[0].collate(list(members[0].examples("test")))
    expected = sum(vote(members, [test])) / 54
    assert evaluate_ensemble(members, "test") == pytest.approx({"answer": expected}, abs=1e-5)


def test_the_command_trains_folds_and_they_vote(processes, tmp_path):
    common = DIGITS, "--folds=3", "--set=task_learning_rate=0.03", "--mirror=copy", "--json"
    trained = processes.run("iota_train", *common, "--steps=40").json["folds"]
    assert len({fold["weights_sha256"] for fold in trained}) == 3
    assert (tmp_path / "runs/digits-fold-1/logs/learner.log").read_text().count(
        "the mirror has"
    ) == 1
    scored = processes.run("iota_train", *common, "--run_dir=new", "--evaluate", "--split=all")
    assert scored.stderr.count("restored step 40") == 3
    validation, test = scored.json["validation"], scored.json["test"]
    assert [m["accuracy"] for m in validation["models"]] == [f["best"]["score"] for f in trained]
    assert "ensemble" not in validation
    assert test["ensemble"]["accuracy"] > 0.9
    (tmp_path / "asked.csv").write_text("?,1,1,1,0,0,0,0\n")
    places = "runs/digits-fold-1", "runs/digits-fold-2/model.bundle"
    voted = processes.run("iota_train", DIGITS, "--predict", "asked.csv", "--ensemble", *places)
    assert json.loads(voted.stdout) == "7"
