import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format
from tensorboard.plugins.projector import ProjectorConfig

from tests.support.holstep import config_of
from th2vec.commands import th2vec_embed, th2vec_eval
from th2vec.embeddings import Embeddings
from th2vec.settings import MODELS, task_of
from utils.commands import chosen_model as chosen
from utils.config import Config
from utils.errors import InputError
from utils.train.assembly import load_task_class
from utils.train.run import schema_of


@pytest.fixture
def call(tmp_path, capsys, monkeypatch):
    """A command's JSON. It runs in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chosen, "tune_process", lambda _: None)

    def run(command, keys, *arguments):
        (tmp_path / "config.json").write_text(json.dumps(keys))
        assert command.__wrapped__(["config.json", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run


def test_a_model_is_trained_on_the_learner_and_goes_on_under_iota(toy, processes, call):
    keys = config_of("direct_premiser", toy, processes.folder / "runs")
    (processes.folder / "c.json").write_text(json.dumps(keys))
    results = processes.run("th2vec_train", "c.json", "--steps=30", "--json").json
    assert (results["steps"], results["resumed_from"]) == (30, 0)
    roles = "c.json", "--task", task_of("direct_premiser"), "--serial", "--steps=33", "--json"
    assert processes.run("iota_run", *roles).json["version"] == 33
    results = call(th2vec_eval, keys)
    assert results["examples"] == 80
    assert results["accuracy"] > 0.95


def test_an_unknown_model_is_refused_with_the_choices(processes):
    line = processes.refuses("th2vec_train", "--set", "th2vec_model=gan")
    assert "th2vec_model should be 'direct_premiser', 'retriever'" in line


def test_one_config_serves_every_model_but_a_mistyped_key_does_not(tmp_path):
    schemas = [schema_of(load_task_class(task_of(model))) for model in MODELS]
    keys = {name: value for schema in schemas for name, value in schema.defaults().items()}
    (tmp_path / "all.json").write_text(json.dumps(keys))
    for model, schema in zip(MODELS, schemas, strict=True):
        assert Config.load(schema, tmp_path / "all.json").stated.keys() == schema.keys.keys()
        with pytest.raises(InputError, match="unknown key"):
            schema.clean({f"th2vec_{model}_typo": 1}, "here")


def test_other_files_are_evaluated_against_the_runs_own_train_files(toy, retriever, call, tmp_path):
    keys = {"run_dir": str(retriever.folder.parent), "th2vec_dataset_dir": str(toy)}
    usual = call(th2vec_eval, keys)
    assert usual["model"] == "retriever"
    loose = shutil.copytree(toy / "test", tmp_path / "loose")
    for source in toy, loose:
        assert call(th2vec_eval, keys, "--data", source)["test"] == pytest.approx(usual["test"])
    one = call(th2vec_eval, keys, "--data", loose / "0100")
    assert (one["examples"], one["recall_at_10"], one["mrr"]) == (1, 1, 1)
    with pytest.raises(InputError, match="no checkpoint; run th2vec_train first"):
        call(th2vec_eval, keys, "--set", "th2vec_model=generator")


def test_embeddings_come_with_names_and_statements(toy, retriever, call):
    results = call(th2vec_embed, {}, "--load_dir", retriever.folder, "--data", toy)
    embeddings = Embeddings.read(Path(results["path"]))
    assert embeddings.vectors.shape == (results["theorems"], results["dimensions"]) == (128, 32)
    np.testing.assert_allclose(np.linalg.norm(embeddings.vectors, axis=1), 1, rtol=1e-5)
    lemma, goal = embeddings.names.index("FA"), embeddings.names.index("GOAL_0")
    assert embeddings.statements[lemma] == "((fa x) = x)"
    assert [name.lower() for name in embeddings.uses[goal]] == embeddings.constants[goal][1:]
    with pytest.raises(InputError, match="exists and is no file of embeddings"):
        call(th2vec_embed, {}, "--load_dir", retriever.folder, "--out", "config.json")


def test_the_projector_gets_one_row_for_each_theorem_whatever_its_name(tmp_path):
    names, vectors = ["=A\tB\n", "C"], np.eye(2, dtype=np.float32)
    Embeddings(names, ["p", "q"], ["", "a.ml"], [], [], vectors, "").write_for_projector(tmp_path)
    config = text_format.Parse((tmp_path / "projector_config.pbtxt").read_text(), ProjectorConfig())
    (entry,) = config.embeddings
    np.testing.assert_array_equal(np.loadtxt(tmp_path / entry.tensor_path), vectors)
    labels = (tmp_path / entry.metadata_path).read_text()
    assert labels == "name\tstatement\tfile\n =A\\tB\\n\tp\t?\nC\tq\ta.ml\n"


@pytest.mark.slow
def test_with_no_run_the_shipped_retriever_serves_on_the_bundled_data(call):
    results = call(th2vec_eval, {})
    assert results["weights"] == "shipped"
    assert results["recall_at_10"] > 0.45
    embeddings = Embeddings.read(Path(call(th2vec_embed, {})["path"]))
    index = embeddings.names.index("ADD_SYM")
    assert embeddings.statements[index] == "|- !m n. m + n = n + m"
    assert embeddings.files[index] == "arith.ml"


def test_the_commands_parse_their_arguments_without_torch():
    code = "import sys, th2vec.commands; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
