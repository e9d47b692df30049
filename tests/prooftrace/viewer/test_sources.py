"""Tests how the viewer finds runs and their weights."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from prooftrace.algorithms import ALGORITHMS
from prooftrace.commands.data import SCHEMA
from prooftrace.formats.statements import core_statements
from prooftrace.hammer.embedding import TheoremEmbedder
from prooftrace.viewer.finder import RunFinder
from prooftrace.viewer.maps.sources import TH2VEC_TASKS, EmbeddingSources
from prooftrace.viewer.weights import WeightCatalog
from tests.support.cast import Cast, crash
from th2vec.settings import SHIPPED
from utils.config import Config
from utils.errors import InputError
from utils.iota.syn import Syn
from utils.train.checkpoint import Checkpoint, Checkpoints
from utils.train.summaries.event_writer import EventWriter


def finder_of(folder, **keys):
    keys = {key: str(path) for key, path in keys.items()} | {"run_dir": str(folder / "runs")}
    (folder / "config.json").write_text(json.dumps(keys))
    return RunFinder(Config.load(SCHEMA, folder / "config.json"))


def test_a_run_is_found_in_the_places_that_its_config_names_and_after_it_is_moved(tmp_path):
    keys = {"task_iota_sync_dir": tmp_path / "sync", "tensorboard_log_dir": tmp_path / "curves"}
    syn = Cast(tmp_path / "elsewhere")(Syn, **{key: str(path) for key, path in keys.items()})
    crash(syn)
    EventWriter(tmp_path / "curves", "another", 0, {})
    EventWriter(tmp_path / "runs/line-20260101-120000-77/tensorboard", "line", 0, {})
    (tmp_path / "runs/problems").mkdir()
    runs = finder_of(tmp_path, **keys).runs()
    assert {name: (run.task, len(run.event_files)) for name, run in runs.items()} == {
        "line": ("line", 1),
        "line-20260101-120000-77": ("line", 1),
    }
    assert runs["line"].sync.root == tmp_path / "sync"


def test_a_run_of_th2vec_is_offered_and_a_goal_lands_on_its_theorem(tmp_path):
    EventWriter(tmp_path / "runs/th2vec_retriever/tensorboard", "th2vec_retriever", 0, {})
    Checkpoints(tmp_path / "saved").save("latest", 1, Checkpoint.read(SHIPPED))
    places = finder_of(tmp_path, th2vec_save_dir=tmp_path / "saved")
    choices = EmbeddingSources(
        places, WeightCatalog(places, SHIPPED, TH2VEC_TASKS), ALGORITHMS, []
    ).listing()
    assert list(choices) == [
        "th2vec:given",
        "th2vec:shipped",
        "th2vec:run:th2vec_retriever",
        "prover:shipped",
    ]
    space = choices["th2vec:run:th2vec_retriever"].read()
    nearest = space.goal("!a b:num. a + b = b + a")["neighbours"][0]
    assert (nearest["name"], nearest["cosine"]) == ("ADD_SYM", pytest.approx(1, abs=1e-3))


def test_a_new_run_at_the_same_step_is_new_weights_and_places_no_goal_among_old_vectors(tmp_path):
    run, old = tmp_path / "runs/th2vec_retriever", Checkpoint.read(SHIPPED)
    other = {name: weight.flip(0) for name, weight in old.weights.items()}
    places = finder_of(tmp_path)
    sources = EmbeddingSources(places, WeightCatalog(places, None, TH2VEC_TASKS), ALGORITHMS, [])

    def train(checkpoint):
        EventWriter(run / "tensorboard", run.name, 0, {})
        Checkpoints(run / "checkpoints").save("latest", 1, checkpoint)
        return sources.listing()[f"th2vec:run:{run.name}"].version

    def nearest():
        space = sources.listing()["file:old.embeddings"].read()
        return space.goal("!a b. a /\\ b <=> b /\\ a")["neighbours"][0]

    first = train(old)
    core = core_statements()
    few = replace(core, theorems=dict(list(core.theorems.items())[:40]))
    TheoremEmbedder.load(run).theorems(few).write(tmp_path / "runs/old.embeddings")
    aside = run.rename(run.with_name("baseline"))
    assert train(replace(old, weights=other)) != first
    assert (nearest()["name"], nearest()["cosine"]) == ("CONJ_SYM", pytest.approx(1, abs=1e-3))
    shutil.rmtree(aside)
    with pytest.raises(InputError, match="have been replaced or removed"):
        nearest()


def test_given_weights_that_no_page_can_use_are_refused(tmp_path):
    other = Path(__file__).parents[2] / "fixtures/checkpoint-1.safetensors"
    with pytest.raises(InputError, match="which is none of lm"):
        WeightCatalog(finder_of(tmp_path), other, ALGORITHMS)
