"""Trains th2vec's models on HolStep, and prints their metrics on the whole test split.

    python benchmarks/holstep.py holstep.tar.zst runs/holstep [--only PART...]

The parts are usefulness, retrieval, autoencoder, code, premiser and encoders; by default, all.
Budgets are in steps, on one core. What has finished is kept in the folder and not done again.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from rig import baselines
from rig.commands import cpu_seconds, results_of
from rig.printing import Row, parser_of, print_table

from th2vec.dataset import Dataset
from th2vec.holstep.cache import load_dataset
from th2vec.ragged import Array
from th2vec.tasks.autoencoder import SHORT
from utils.files import read_json, write_json
from utils.log import start_logging
from utils.train.checkpoint import Checkpoint, Checkpoints

Results = dict[str, Any]

CPU = "CPU minutes"
VALIDATION_SHARE = 0.03


class Recipe(NamedTuple):
    """How long a model trains, and its config keys without the prefix `th2vec_`."""

    steps: int
    keys: dict[str, Any]


RECIPES = {
    "direct_premiser": Recipe(3400, {"batch_size": 1024, "learning_rate": 0.005}),
    "autoencoder": Recipe(2400, {"batch_size": 64, "max_validation_examples": 2000}),
    "premiser": Recipe(3400, {"batch_size": 1024}),
    "retriever": Recipe(945, {"hidden_size": 256}),
}
ENCODER_TRIALS = {
    "direct_premiser": Recipe(
        300,
        {
            "batch_size": 128,
            "max_tokens": 256,
            "feature_count": 2**15,
            "max_validation_examples": 8000,
        },
    ),
    "retriever": Recipe(48, {"max_tokens": 64, "retriever_negatives": 256}),
}


class HolStepBench:
    """Trains and tests models in one folder, and keeps each result there as JSON."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data = data
        self.folder = folder
        self.cache = folder / "th2vec_cache"

    def once(self, name: str, work: Callable[[], Results]) -> Results:
        """Returns the results of `work` with its CPU minutes, from the folder if it has them."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            before = cpu_seconds(psutil.Process())
            results = work()
            seconds = cpu_seconds(psutil.Process()) - before
            write_json(path, {"minutes": seconds / 60, **results})
        return read_json(path)

    def trained(self, name: str, model: str, steps: int, keys: dict[str, Any]) -> Results:
        ramp_up = steps // 50
        own = {
            "model": model,
            "dataset_dir": str(self.data),
            "cache_dir": str(self.cache),
            "validation_share": VALIDATION_SHARE,
            "learning_rate_ramp_up": ramp_up,
            "learning_rate_period": steps - ramp_up,
            "validation_interval": steps // 4,
            "validation_epochs": 0,
            "checkpoint_seconds": 300,
            **keys,
        }
        config = {f"th2vec_{key}": value for key, value in own.items()}
        run_dir = self.folder if name == model else self.folder / name
        write_json(self.config(name), {"run_dir": str(run_dir), **config})

        def train() -> Results:
            results = self.run("train", name, f"--steps={steps}")
            if results["steps"] < steps:
                sys.exit(f"{name} was stopped; the same command resumes it")
            folder = run_dir / f"th2vec_{model}" / "checkpoints"
            latest = Checkpoint.read(Checkpoints(folder).paths("latest")[0])
            seconds = latest.progress["cpu_seconds"]  # This sums over all of the run's starts.
            return {**results, "minutes": seconds / 60}

        return self.once(f"{name}-train", train)

    def tested(self, model: str) -> Results:
        minutes = self.trained(model, model, *RECIPES[model])["minutes"]
        return {**self.once(f"{model}-test", lambda: self.run("eval", model)), "minutes": minutes}

    def baseline(self, method: Callable[[Dataset, dict[str, Array]], Results]) -> Results:
        data = load_dataset(self.data, self.cache)
        return self.once(method.__name__, lambda: method(data, data.splits(VALIDATION_SHARE)))

    def config(self, name: str) -> Path:
        return self.folder / f"{name}-config.json"

    def run(self, job: str, name: str, *arguments: str) -> Results:
        return results_of(f"th2vec_{job}", self.config(name), *arguments)


def percentages(results: Results, *names: str, prefix: str = "") -> list[str]:
    return [f"{results[prefix + name]:.1%}" for name in names]


def minutes(results: Results) -> str:
    return f"{results['minutes']:.1f}"


def usefulness(bench: HolStepBench) -> Iterator[Row]:
    model = bench.tested("direct_premiser")
    names = "accuracy", "accuracy_unseen"
    ngrams = bench.baseline(baselines.ngrams)
    yield "", f"all {model['examples']:,} steps", f"the {model['unseen']:.0%} not in train", CPU
    yield "logistic regression on n-grams", *percentages(ngrams, *names), minutes(ngrams)
    yield "`direct_premiser`", *percentages(model, *names), minutes(model)
    yield "its head without the conjecture", *percentages(model, *names, prefix="blind_"), ""


def retrieval(bench: HolStepBench) -> Iterator[Row]:
    model = bench.tested("retriever")
    simple = bench.baseline(baselines.lexical)
    sizes = f"{model['examples']:,} conjectures, {simple['pool']:,} lemmas"
    yield sizes, "Recall@10", "Recall@100", "MRR", CPU
    for label, results, prefix, cost in [
        ("TF-IDF", simple, "tfidf_", ""),
        (f"votes of the {baselines.NEIGHBOURS} nearest", simple, "votes_", ""),
        ("their mix", simple, "mix_", minutes(simple)),
        ("`retriever`, the network alone", model, "network_", ""),
        ("`retriever`, blended", model, "", minutes(model)),
    ]:
        names = "recall_at_10", "recall_at_100", "mrr"
        yield label, *(f"{results[prefix + name]:.3f}" for name in names), cost


def autoencoder(bench: HolStepBench) -> Iterator[Row]:
    model = bench.tested("autoencoder")
    counts = f"{model['examples']:,} formulas ({model['too_long']:,.0f} are too long)"
    yield counts, "exact", "not in train", f"and of up to {SHORT} tokens", "nats in the code", CPU
    exact = percentages(model, "exact", "exact_unseen", "exact_unseen_short")
    yield "`autoencoder`", *exact, f"{model['divergence']:.0f}", minutes(model)


def code(bench: HolStepBench) -> Iterator[Row]:
    model = bench.tested("autoencoder")
    yield "the decoder has", "next token right", "nats a formula"
    for label, prefix in ("no code", "uncoded_"), ("the content", "content_"), ("all the code", ""):
        nats = f"{model[prefix + 'entropy']:.1f}"
        yield label, *percentages(model, "accuracy", prefix=prefix), nats


def premiser(bench: HolStepBench) -> Iterator[Row]:
    bench.trained("autoencoder", "autoencoder", *RECIPES["autoencoder"])
    model = bench.tested("premiser")
    names = "accuracy", "accuracy_unseen"
    yield "`premiser`", "all steps", "those not in train", CPU
    yield "on an untrained embedder", *percentages(model, *names, prefix="untrained_"), ""
    yield "on the autoencoder's", *percentages(model, *names), minutes(model)


def encoders(bench: HolStepBench) -> Iterator[Row]:
    """Compares the encoders on validation, after the same few steps for each."""
    yield "encoder", "usefulness", CPU, "Recall@10", CPU
    for encoder in "tree", "cnn", "transformer":
        cells = []
        for model, (steps, own) in ENCODER_TRIALS.items():
            keys = {**own, "encoder": encoder, "hidden_size": 64, "validation_interval": 0}
            results = bench.trained(f"{model}-{encoder}", model, steps, keys)
            cells += [f"{results['best']['score']:.3f}", minutes(results)]
        yield encoder, *cells


PARTS = {
    part.__name__: part for part in (usefulness, retrieval, autoencoder, code, premiser, encoders)
}


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    options = parser.parse_args()
    start_logging()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        print_table(PARTS[name](HolStepBench(options.data, options.folder)))


if __name__ == "__main__":
    main()
