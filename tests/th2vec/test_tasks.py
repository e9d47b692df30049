import shutil

import numpy as np
import pytest
import torch

from tests.support.holstep import formula, run_of
from th2vec.formulas import Formulas
from th2vec.settings import MODELS
from th2vec.trained import trained
from utils.errors import InputError
from utils.train.checkpoint import find_checkpoint
from utils.train.fitting import fit
from utils.train.loops import evaluate, predict
from utils.train.optimization.update import compute_update
from utils.train.run import Limits
from utils.train.task import Shard


def fitted(model, toy, folder, steps, **keys):
    run = run_of(model, toy, folder, **keys)
    fit(run, Limits(steps=steps))
    return run.task


@pytest.fixture(scope="module")
def autoencoder(toy, tmp_path_factory):
    return fitted("autoencoder", toy, tmp_path_factory.mktemp("runs"), 150)


@pytest.mark.parametrize("encoder", ["tree", "cnn", "transformer"])
def test_the_direct_premiser_learns_on_each_encoder(toy, tmp_path, encoder):
    task = fitted("direct_premiser", toy, tmp_path, 30, encoder=encoder)
    metrics = evaluate(task, "test").metrics
    assert metrics["examples"] == 80
    assert min(metrics["accuracy"], metrics["blind_accuracy"]) > 0.95


@pytest.mark.parametrize("encoder", ["tree", "cnn", "transformer"])
@pytest.mark.slow
def test_every_model_resumes_exactly_and_its_bundle_needs_no_data(toy, tmp_path, encoder):
    goal = Formulas.of([["c=/2", "cfa/1", "cnew/0", "f0/0"]])
    for model in MODELS:
        whole = fitted(model, toy, tmp_path / "whole", 5, encoder=encoder)
        fitted(model, toy, tmp_path / "halves", 3, encoder=encoder)
        halves = fitted(model, toy, tmp_path / "halves", 5, encoder=encoder)
        if model != "premiser":  # Its best autoencoder may be that of step 3.
            torch.testing.assert_close(halves.modules.state_dict(), whole.modules.state_dict())
        opened = trained(*find_checkpoint(whole.folder / "model.bundle"))
        np.testing.assert_allclose(opened.embed(goal), whole.embed(goal), atol=1e-6)
        assert "data" not in vars(opened)
        assert list(predict(whole, whole.batches_from([toy / "test" / "0100"])))


def test_every_model_trains_in_mixed_precision(toy, tmp_path):
    for model in MODELS:
        run = run_of(model, toy, tmp_path, precision="bfloat16")
        assert fit(run, Limits(steps=1))["best"]["step"] == 1


def test_an_epochs_shards_hold_each_step_once(toy, tmp_path):
    task = run_of("direct_premiser", toy, tmp_path).task
    order = task.shuffled(task.examples("train"), np.random.default_rng(0))
    assert sorted(order) == sorted(task.examples("train"))
    batches = [batch for rank in range(3) for batch in task.batches("train", 0, Shard(rank, 3), 0)]
    assert sum(len(batch.useful) for batch in batches) == len(order) == 90 * 4


def test_odd_files_work_and_what_is_cut_short_is_counted(toy, tmp_path, said):
    data = shutil.copytree(toy, tmp_path / "data", ignore=shutil.ignore_patterns("test"))
    (data / "test").mkdir()
    for split in "train", "test":
        (data / split / "bare").write_text(f"N BARE_{split}\n{formula('C', ['fa'])}")
    steps = formula("+", ["fa"] * 20_000) + formula("-", ["novel"], "<")
    (data / "test" / "odd").write_text(f"N ODD\n{formula('C', ['novel'])}{steps}")
    task = fitted("direct_premiser", data, tmp_path, 2, max_tokens=96)
    assert "cnovel/1" not in task.vocabulary.tokens
    assert any(line.startswith("1 of ") and "cut short at 96" in line for line in said)
    metrics = evaluate(task, "test").metrics
    assert [metrics[name] for name in ("examples", "cut_short", "unseen")] == [2, 1, 1]
    assert metrics["unknown_tokens"] == 1 / 100


@pytest.mark.slow
def test_the_autoencoder_reconstructs_unseen_formulas_and_needs_its_code_for_that(autoencoder):
    metrics = evaluate(autoencoder, "test").metrics
    assert min(metrics["exact"], metrics["exact_unseen"], metrics["exact_unseen_short"]) > 0.9
    assert metrics["entropy"] < metrics["content_entropy"] < metrics["uncoded_entropy"]
    batch = next(autoencoder.batches("test", 0, Shard(), 0))
    of_the_next = autoencoder.decoded(autoencoder.predict(batch).roll(1, dims=0))
    assert not (of_the_next.digests() == batch.digests()).any()


def test_an_untrained_autoencoder_without_the_order_reconstructs_nothing(toy, tmp_path):
    task = run_of("autoencoder", toy, tmp_path, autoencoder_order_size=0).task
    metrics = evaluate(task, "test").metrics
    assert (metrics["exact"], metrics["well_formed"]) == (0, 1)


@pytest.mark.slow
def test_the_premiser_trains_its_heads_alone(toy, tmp_path, autoencoder):
    keys = {"premiser_embedder_load_dir": str(autoencoder.folder)}
    first = run_of("premiser", toy, tmp_path, **keys).task.modules.state_dict()
    task = fitted("premiser", toy, tmp_path, 30, **keys)
    torch.testing.assert_close(task.embedder.state_dict(), autoencoder.embedder.state_dict())
    for name, weight in task.modules.state_dict().items():
        assert torch.equal(weight, first[name]) == ("embedder" in name)
    metrics = evaluate(task, "test").metrics
    assert metrics["accuracy"] > 0.9
    assert metrics["entropy"] != metrics["untrained_entropy"]


@pytest.mark.slow
def test_the_premiser_refuses_what_is_not_its_embedder(toy, tmp_path, autoencoder, retriever):
    for keys, complaint in [
        ({}, "train an autoencoder first"),
        ({"premiser_embedder_load_dir": str(retriever.folder)}, "not an autoencoder"),
        (
            {"premiser_embedder_load_dir": str(autoencoder.folder), "layers": 2},
            "layers is 1 there and 2",
        ),
    ]:
        with pytest.raises(InputError, match=complaint):
            run_of("premiser", toy, tmp_path, **keys)


def test_the_generator_learns_to_write_and_knows_what_it_has_copied(toy, tmp_path):
    task = fitted("generator", toy, tmp_path, 80)
    metrics = evaluate(task, "test").metrics
    assert 0 < metrics["distinct"] <= metrics["new"] < metrics["well_formed"]
    assert metrics["well_formed"] == 1
    assert metrics["imitation"] < 8  # An untrained one has about 13.


@pytest.mark.parametrize(
    ("keys", "fooling"), [({}, {}), ({"generator_adversarial_coeff": 1}, {"generator/sample": 8})]
)
def test_the_generator_learns_from_its_samples_only_if_asked(toy, tmp_path, keys, fooling):
    task = run_of("generator", toy, tmp_path, **keys).task
    update = compute_update(task, next(task.batches("train", 0, Shard(), 0)))
    assert update.counts == {"generator/example": 32, "discriminator/example": 16} | fooling


def test_the_likelihoods_of_all_that_the_decoder_can_write_add_up_to_one(toy, tmp_path):
    decoder = run_of("generator", toy, tmp_path).task.decoder.eval()
    samples = decoder.write(2000, limit=2, temperature=1)
    probabilities = (-decoder.nll_of_samples(samples, limit=2)).exp().tolist()
    distinct = {tuple(samples[row]): each for row, each in enumerate(probabilities)}
    assert len(distinct) > 3
    assert sum(distinct.values()) == pytest.approx(1, abs=0.01)


def test_the_discriminators_verdict_alone_moves_the_generator(toy, tmp_path):
    task = run_of("generator", toy, tmp_path, generator_sample_share=1.0).task
    task.vectors = lambda formulas: task.tensor(formulas.rows.lengths[:, None] - 5.0)
    task.judge, batch = torch.nn.Identity(), next(task.batches("train", 0, Shard(), 0))
    weights = list(task.decoder.parameters())
    before = task.samples(500).rows.lengths.mean()
    for _ in range(15):
        gradients = torch.autograd.grad(task.loss(batch)["fooling"].total, weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.data -= 0.1 * gradient
    assert task.samples(500).rows.lengths.mean() > before + 0.5  # The judge likes long ones.
