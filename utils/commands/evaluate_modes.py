"""The modes of `iota_train` that use trained weights: --evaluate, --predict and --bundle."""

import argparse
import itertools
from collections.abc import Sequence
from typing import Any

from utils.cli import print_line
from utils.commands.answers import AnswerFiles, as_json, wrong_ones
from utils.commands.scores import print_ensemble_scores, print_scores
from utils.commands.trained_weights import Trained, load_trained
from utils.config import Config
from utils.errors import InputError
from utils.splits import splits_of
from utils.train.bundle import require_room_for_bundle, write_bundle
from utils.train.distributed import Ranks
from utils.train.ensemble import vote
from utils.train.loops import predict
from utils.train.task import AnyTask, Shard


def run_evaluate(
    arguments: argparse.Namespace, task_class: type[AnyTask], config: Config, ranks: Ranks
) -> dict[str, Any]:
    trained = load_trained(arguments, task_class, config, ranks, _splits(arguments))
    tasks = [each.task for each in trained]
    if len(tasks) == 1:
        tasks[0].ranks = ranks
        return _about(trained) | print_scores(tasks[0], _splits(arguments))
    if ranks.world_size > 1:
        raise InputError("an ensemble is evaluated in one process, not under torchrun")
    return _about(trained) | print_ensemble_scores(tasks, _splits(arguments))


def run_predict(
    arguments: argparse.Namespace, task_class: type[AnyTask], config: Config, ranks: Ranks
) -> dict[str, Any]:
    splits = () if arguments.predict else _splits(arguments)
    trained = load_trained(arguments, task_class, config, ranks, splits)
    members = [each.task for each in trained]
    task = members[0]
    if arguments.predict:
        batches = task.batches_from(arguments.predict)
    else:
        seed = task.settings.run.seed
        batches = (batch for split in splits for batch in task.batches(split, seed, Shard(), 0))
    answers = vote(members, batches) if len(members) > 1 else predict(task, batches)
    first = list(itertools.islice(answers, 1))
    if not first:
        raise InputError("there are no examples to predict for")
    answers = itertools.chain(first, answers)
    files = AnswerFiles(arguments.out, task.name) if arguments.out else None
    if arguments.wrong:
        answers = iter(wrong_ones(answers))
    count = 0
    for answer in answers:
        print(as_json(files.write(answer) if files else answer))
        count += 1
    return _about(trained) | {"wrong" if arguments.wrong else "examples": count}


def run_bundle(
    arguments: argparse.Namespace, task_class: type[AnyTask], config: Config, ranks: Ranks
) -> dict[str, Any]:
    trained = load_trained(arguments, task_class, config, ranks)
    if len(trained) > 1:
        raise InputError(f"a bundle holds one model; choose it with {task_class.prefix}_fold")
    require_room_for_bundle(arguments.bundle, trained[0].checkpoint.identity.run_id)
    write_bundle(arguments.bundle, trained[0].checkpoint, config.schema)
    print_line(f"wrote {arguments.bundle}")
    return _about(trained)


def _splits(arguments: argparse.Namespace) -> tuple[str, ...]:
    return splits_of(arguments.split or "test")


def _about(trained: Sequence[Trained]) -> dict[str, Any]:
    """Describe the weights that were used, for `--json`."""
    each = [{"weights": str(path), "steps": checkpoint.steps} for _, path, checkpoint in trained]
    return each[0] if len(each) == 1 else {"members": each}
