"""Checkpoints of the networks that are no longer the default still open, and go on training.

The expected figures are those that the code of their day gave. See fixtures/README.md.
"""

import shutil
from pathlib import Path

import pytest

from sat.tasks.transformer import TransformerTask
from tests.support.holstep import write_dataset
from th2vec.formulas import Formulas
from th2vec.grammar import is_well_formed
from th2vec.models.decoder import Likelihood
from th2vec.tasks.autoencoder import Autoencoder
from th2vec.tasks.generator import Generator
from th2vec.tasks.premiser import Premiser
from utils.config import Config
from utils.errors import InputError
from utils.train.bundle import load_bundle
from utils.train.fitting import fit
from utils.train.loops import evaluate
from utils.train.run import Limits, Run, schema_of

STORED = Path(__file__).with_name("fixtures") / "first-designs"
GOAL = Formulas.of([["c=/2", "cfa/1", "f0/0", "f0/0"]])


@pytest.fixture
def run_of(tmp_path, monkeypatch):
    """A run whose config states only where the data is. Its folder has the stored checkpoints."""
    monkeypatch.setattr("sat.generating.usable_cores", lambda: 1)
    keys = {"run_dir": str(tmp_path), "th2vec_dataset_dir": str(write_dataset(tmp_path / "toy"))}
    for path in STORED.iterdir():
        (folder := tmp_path / path.stem / "checkpoints").mkdir(parents=True)
        shutil.copy(path, folder / "latest-0001-000000002.safetensors")
    return lambda task, **own: Run(task, Config.load(schema_of(task), None, keys | own))


@pytest.mark.parametrize(("task_class", "nll"), [(Autoencoder, 8.3633), (Generator, 9.2064)])
def test_a_decoder_gives_the_same_likelihood_and_now_keeps_to_the_grammar(task_class, nll):
    task = load_bundle(task_class, STORED / f"{task_class.name}.safetensors")
    logits = task.decoder(GOAL, task.vectors(GOAL) if task_class is Autoencoder else None)
    likelihood = Likelihood.of(logits, task.vocabulary.numbered(GOAL))
    assert likelihood.nll.item() == pytest.approx(nll, abs=1e-3)
    samples = task.samples(20)
    assert all(is_well_formed(samples[row]) for row in range(20))


@pytest.mark.parametrize(
    ("task_class", "metric", "value"),
    [
        (Autoencoder, "divergence", 7.967715),
        (Premiser, "entropy", 0.697095),
        (Generator, "examples", 86),
        (TransformerTask, "classifier", 0.703453),
    ],
)
def test_a_run_scores_as_it_did_and_goes_on(run_of, task_class, metric, value):
    run = run_of(task_class)
    assert fit(run, Limits(steps=2))["resumed_from"] == 2
    assert evaluate(run.task, "test").metrics[metric] == pytest.approx(value, abs=1e-5)
    assert fit(run_of(task_class), Limits(steps=3))["steps"] == 3


def test_a_stored_run_is_not_taken_for_one_of_the_new_design(run_of):
    with pytest.raises(InputError, match=r'transformer_design: "clauses" -> "looped"'):
        fit(run_of(TransformerTask, sat_solver_transformer_design="looped"), Limits(steps=3))
