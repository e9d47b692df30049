"""A small dataset in HolStep's format, whose rules a model can learn in seconds."""

import itertools
import random

from th2vec.settings import task_of
from utils.config import Config
from utils.train.assembly import load_task_class
from utils.train.run import Run, schema_of

FUNCTIONS = ["fa", "fb", "fc", "fd", "fe", "ff", "fg", "fh"]
SMALL = {"hidden_size": 32, "batch_size": 32, "learning_rate": 0.01, "patience": 0}


def formula(kind, functions, relation="=", variable="x"):
    text = "".join(f"({name} " for name in functions) + variable + ")" * len(functions)
    tokens = " ".join(f"c{name}" for name in functions)
    return f"{kind} |- ({text} {relation} {variable})\nT c{relation} {tokens} f0 f0\n"


def proof(name, functions, generator, variable="x"):
    """Each function needs its lemma. A step is useful if it is an equation, and so is the goal."""
    lines = [f"N {name}\n", formula("C", functions, variable=variable)]
    lines += [f"D {f.upper()}\n{formula('A', [f], variable=variable)}" for f in functions]
    for kind, relation in ("+=", "-<") * 2:
        lines.append(formula(kind, generator.sample(FUNCTIONS, 2), relation, variable))
    return "".join(lines)


def write_dataset(folder, variable="x"):
    generator = random.Random(0)
    triples = generator.sample(list(itertools.permutations(FUNCTIONS, 3)), 120)
    for number, functions in enumerate(triples):
        path = folder / ("train" if number < 100 else "test") / f"{number:04}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(proof(f"GOAL_{number}", functions, generator, variable))
    return folder


def config_of(model, data, folder, **keys):
    own = {"model": model, "dataset_dir": str(data), **SMALL, **keys}
    if model in ("autoencoder", "generator"):
        own = {"decoder_size": 48, "decoder_tokens": 10, "decoder_samples": 100, **own}
    return {"run_dir": str(folder), **{f"th2vec_{key}": value for key, value in own.items()}}


def run_of(model, data, folder, precision=None, **keys):
    task_class = load_task_class(task_of(model))
    keys = config_of(model, data, folder, **{"validation_epochs": 0, **keys})
    if precision:
        keys["precision"] = precision
    return Run(task_class, Config.load(schema_of(task_class), None, keys))
