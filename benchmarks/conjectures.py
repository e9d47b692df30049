"""Trains th2vec's generator on HOL Light's core, and judges its samples as HOL Light statements.

    python benchmarks/conjectures.py runs/conjectures [--split validation] [--prove 200]

The baseline is an n-gram model under the same grammar. Each model's samples are matched in length
to the split's formulas, so short ones gain it nothing. Proving needs HOL Light.
"""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
from rig.commands import ROOT, results_of
from rig.ngrams import NgramModel
from rig.printing import Row, parser_of, print_table

from prooftrace.formats.conjectures import conjecture_of
from prooftrace.formats.holstep import token_line
from prooftrace.formats.statements import core_statements
from prooftrace.hol.parser import Parsed
from th2vec.formulas import Formulas
from th2vec.tasks.generator import Generator
from utils.train.assembly import inference
from utils.train.bundle import load_bundle
from utils.train.loops import evaluate

CONFIG = ROOT / "configs/generator.json"
STEPS = 3000
SAMPLES = 1000
LENGTH_BIN = 8  # tokens; lengths in one bin count as matched
NGRAM_ORDERS = (5, 9, 13)
TEMPERATURES = (1.0, 0.85)
SECONDS = 5
SHOWN = 8

Tokens = list[str]


def rows_of(formulas: Formulas) -> list[Tokens]:
    return [formulas[row] for row in range(len(formulas))]


def matched(write: Callable[[int], Formulas], models: list[Tokens]) -> list[Tokens]:
    """Returns, for each of `models`, the next sample of its length. `write` takes a seed."""
    spare: dict[int, list[Tokens]] = {}
    stream = (sample for seed in itertools.count() for sample in rows_of(write(seed)))
    samples = []
    for model in models:
        wanted = spare.setdefault((len(model) - 1) // LENGTH_BIN, [])
        while not wanted:
            sample = next(stream)
            spare.setdefault((len(sample) - 1) // LENGTH_BIN, []).append(sample)
        samples.append(wanted.pop())
    return samples


def statements_among(formulas: Iterable[Tokens]) -> Iterator[tuple[str, Parsed]]:
    """Yields those that type-check, each after a key that all its spellings share."""
    parser = core_statements().parser
    for tokens in formulas:
        if parsed := conjecture_of(tokens, parser):
            yield token_line((frozenset(), parsed.term)), parsed


def judged(samples: list[Tokens], known: set[str]) -> tuple[list[str], list[Parsed]]:
    """Returns the shares that type-check, are also new and are also distinct, and the last."""
    typed = list(statements_among(samples))
    new = [(key, parsed) for key, parsed in typed if key not in known]
    distinct = list(dict(new).values())
    return [f"{len(own) / len(samples):.1%}" for own in (typed, new, distinct)], distinct


def prove(statements: list[Parsed], folder: Path) -> None:
    parser = core_statements().parser
    texts = [parser.unparse(*parsed) for parsed in statements]
    lines = (json.dumps({"name": f"C{n}", "goal": text}) for n, text in enumerate(texts))
    (goals := folder / "conjectures.jsonl").write_text("".join(f"{line}\n" for line in lines))
    flags = "--file", goals, "--independent", "--seconds", SECONDS, "--jobs=1"
    verdicts: dict[str, list[str]] = {"proved": [], "refuted": [], "open": [], "not read": []}
    results = results_of("prooftrace_prove", *flags, check=False)["results"]
    for text, result in zip(texts, results, strict=True):
        if result["error"] is not None:
            verdicts["not read"].append(text)
        elif result["script"]:
            verdicts["proved"].append(text)
        else:
            verdicts["open" if result["counterexample"] is None else "refuted"].append(text)
    print_table([list(verdicts), [len(own) for own in verdicts.values()]])
    for verdict, own in verdicts.items():
        for text in own[:SHOWN]:
            print(f"{verdict}: {text}")


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--prove", type=int, default=0, metavar="N", help="of the new statements")
    options = parser.parse_args()
    torch.set_num_threads(1)
    results_of("th2vec_train", CONFIG, "--run_dir", options.folder, f"--steps={STEPS}")
    place = options.folder / Generator.name
    task = cast(Generator, load_bundle(Generator, place, run_dir=str(options.folder)))
    limit = task.settings.decoder.decoder_tokens
    train, validation, held_out = (
        task.cut(task.sampled(split)) for split in ("train", "validation", options.split)
    )
    known = {key for key, _ in statements_among(rows_of(train))}
    ngrams = (NgramModel(task.vocabulary, train, order) for order in NGRAM_ORDERS)
    ngram = min(ngrams, key=lambda model: model.nll(validation))
    chosen = np.random.default_rng(0).permutation(len(held_out))[:SAMPLES]
    real = rows_of(held_out.take(chosen))

    def by_network(temperature: float, seed: int) -> Formulas:
        torch.manual_seed(seed)
        with inference(task):
            return task.decoder.write(SAMPLES, limit, temperature)

    def by_ngrams(temperature: float, seed: int) -> Formulas:
        return ngram.write(SAMPLES, limit, temperature, seed)

    models = {
        f"{ngram.order}-gram": (by_ngrams, ngram.nll(held_out)),
        "`generator`": (by_network, evaluate(task, options.split).metrics["imitation"]),
    }
    print(
        f"{len(train):,} train formulas; those matched have {np.mean([*map(len, real)]):.1f} tokens"
    )
    rows: list[Row] = [
        ["", "nats a formula", "temperature", "type-check", "and new", "and distinct"]
    ]
    rows.append([f"{options.split} formulas", "", "", *judged(real, known)[0]])
    statements = {}
    for (name, (write, nll)), temperature in itertools.product(models.items(), TEMPERATURES):
        samples = matched(partial(write, temperature), real)
        shares, statements[write, temperature] = judged(samples, known)
        rows.append([name, f"{nll:.1f}", temperature, *shares])
    print_table(rows)
    if options.prove:
        own = statements[by_network, task.settings.decoder.decoder_temperature]
        prove(own[: options.prove], options.folder)


if __name__ == "__main__":
    main()
