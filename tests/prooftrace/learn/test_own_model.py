"""A user's torso and embedder, and that only code which the user names is run."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from prooftrace.algorithms import ALGORITHMS
from prooftrace.commands import evaluate
from prooftrace.commands.data import SCHEMA
from prooftrace.learn.lm import LmTask
from prooftrace.learn.settings import LmSettings
from prooftrace.learn.trained import prover_of
from prooftrace.models.parts import make_torso
from prooftrace.models.settings import ModelSettings
from prooftrace.models.torsos import Torso
from tests.support.toy import make_run
from utils.config import Config, fixed, live
from utils.errors import InputError
from utils.train.bundle import load_bundle
from utils.train.checkpoint import find_checkpoint
from utils.train.run import schema_of
from utils.train.run.lineage import derived_config
from utils.train.weights import weights_of

EXAMPLE = Path(__file__).parents[3] / "examples/own_model.py"


class Peeking(Torso):
    def forward(self, tokens, memory):
        return tokens + tokens.mean(dim=1, keepdim=True), memory


class Forgetful(Torso):
    def forward(self, tokens, memory):
        return tokens.cumsum(dim=1), memory


class Overwriting(Torso):
    def forward(self, tokens, memory):
        (total,) = memory or (torch.zeros_like(tokens[:, :1]),)
        hidden = total + tokens.cumsum(dim=1)
        return hidden, (total.copy_(hidden[:, -1:]),)


class Bare(Torso):
    def forward(self, tokens, memory):
        return tokens


class OwnSettings(LmSettings):
    extra_layers: int = fixed(0, "Of the candidate MLP.")
    marker: str = live("unset", "A file to make.")


class Own(LmTask):
    settings_class = OwnSettings

    def make_prover(self):
        Path(self.settings.marker).touch()
        prover = super().make_prover()
        size = self.settings.model.hidden_size
        prover.torso.extend([torch.nn.Linear(size, size)] * self.settings.extra_layers)
        return prover


def saved(run):
    run.checkpoints.save("latest", 1, run.checkpoint(1, weights_of(run.task), {}))
    return run.folder


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Peeking", "must be causal"),
        ("Forgetful", "reading on from its memory"),
        ("Overwriting", "must not change the memory"),
        ("Bare", "and a memory"),
        ("Own", "no subclass of Torso"),
    ],
)
def test_a_torso_that_breaks_the_contract_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        make_torso(ModelSettings(torso=f"{__file__}:{name}"))


def test_arguments_reach_a_users_class_and_wrong_ones_are_refused(tmp_path, config):
    keys = config | {"prooftrace_embedder": f"{EXAMPLE}:Gated"}
    run = make_run(tmp_path, LmTask, **keys, prooftrace_embedder_args={"dropout": 0.25})
    assert run.task.prover.embedder.layers[0].p == 0.25
    with pytest.raises(InputError, match="unexpected keyword argument 'drop'"):
        make_run(tmp_path, LmTask, **keys, prooftrace_embedder_args={"drop": 0.25})


def test_an_edit_of_the_torsos_file_is_an_edit_of_the_runs_code(tmp_path, config):
    path = shutil.copy(EXAMPLE, tmp_path / "mine.py")
    before = make_run(tmp_path, LmTask, **config, prooftrace_torso=f"{path}:Gru").code
    path.write_text(path.read_text().replace("tokens + outputs", "outputs"))
    assert make_run(tmp_path, LmTask, **config, prooftrace_torso=f"{path}:Gru").code != before


def test_stored_files_run_no_class_that_the_user_has_not_named(tmp_path, config):
    theirs = shutil.copy(EXAMPLE, tmp_path / "theirs.py")
    search = shutil.copy(EXAMPLE.with_name("patient_search.py"), tmp_path / "search.py")
    run = make_run(tmp_path / "runs", LmTask, **config, prooftrace_torso=f"{theirs}:Gru")
    run.config = run.config.taking("live", {"prooftrace_search_type": f"{search}:Any"})
    folder = saved(run)
    for path in theirs, search:
        path.write_text("raise AssertionError('this file was run')")

    plain = Config.load(schema_of(LmTask), None, config | {"run_dir": str(tmp_path / "fork")})
    for load in (
        lambda: load_bundle(LmTask, folder),
        lambda: prover_of(ALGORITHMS, *find_checkpoint(folder), config=Config.load(SCHEMA, None)),
        lambda: make_run(tmp_path / "runs", LmTask, **config),
        lambda: derived_config(LmTask, plain, f"{folder}@1", None, fresh=False),
    ):
        with pytest.raises(InputError, match=f"give --set prooftrace_torso={theirs}:Gru"):
            load()

    moved = {"prooftrace_torso": f"{EXAMPLE}:Gru"}
    named = Config.load(SCHEMA, None, moved)
    prover = prover_of(ALGORITHMS, *find_checkpoint(folder), config=named)
    torch.testing.assert_close(prover.state_dict(), run.task.actor.state_dict())
    assert load_bundle(LmTask, folder, **moved).settings.search.type == "best_first"


def test_evaluating_takes_the_keys_of_a_users_task(tmp_path, config, small_corpus, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = config | {"prooftrace_lm_extra_layers": 1}
    saved(make_run("runs", Own, **keys))
    Path("config.json").write_text(json.dumps(keys))
    flags = f"--corpus={small_corpus}", "--limit=1", "--random_sample=0", "--jobs=1"
    own = f"--task={__file__}:Own", "--set=prooftrace_lm_marker=given"
    assert evaluate.main.__wrapped__(["config.json", *flags, *own]) == 0
    assert Path("given").exists()
