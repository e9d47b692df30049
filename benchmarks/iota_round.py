"""What one round costs: broadcast, fetch, push and reduce, on one core.

python benchmarks/iota_round.py [--folder DIR]

IOTA's side is a real SYN and a real ACK, with every check on. Only the batch's forward and backward
passes and the optimizer's own arithmetic are left out, as they are on every side. The sides take
turns, and each time is a median.
"""

import contextlib
import copy
import gzip
import os
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from rig.printing import parser_of, print_table
from rig.sized import sized_run
from rig.stage import FORKS
from safetensors.torch import load_file, save_file

from utils.iota.syn import Syn
from utils.iota.workers import Ack
from utils.sync.states import Activity, State
from utils.train.optimization.optimizer import GroupOptimizer
from utils.train.optimization.update import compute_update
from utils.train.run import Limits, Run
from utils.train.settings import TrainSettings
from utils.train.task import Shard

Round = Callable[[], float]
"""A function that does one round, and returns the seconds that it took."""

Tensors = dict[str, torch.Tensor]

_BARE = "bare safetensors"
_SLOW = "gzip and pickle"
_WARM_UP = 4  # rounds
_SLOW_ROUNDS = 3
_WEIGHTS_KEPT = 3  # as SYN does


@contextlib.contextmanager
def iota(folder: Path, parameters: int, **keys: object) -> Iterator[Round]:
    """Yield the round of a real SYN and a real ACK, less their time in the Task and optimizer."""
    keys |= {"run_dir": str(folder), "task_parameters": parameters, "task_checkpoint_seconds": 1e9}
    syn = Syn(sized_run(None, **keys), Limits())
    ack = Ack(sized_run(None, **keys))
    step = GroupOptimizer.step
    stepping = 0.0

    def timed_step(group: GroupOptimizer, settings: TrainSettings, rate: float) -> None:
        nonlocal stepping
        started = time.perf_counter()
        step(group, settings, rate)
        stepping += time.perf_counter() - started

    def computing() -> float:
        return stepping + ack.heartbeat.meter.seconds_by_activity()[Activity.WORKING]

    def do_round() -> float:
        before = computing()
        started = time.perf_counter()
        if not (ack.step() and syn.step()):
            raise RuntimeError("a round did not make a step")
        return time.perf_counter() - started - (computing() - before)

    with mock.patch.object(GroupOptimizer, "step", timed_step):
        while not syn.step():
            ack.step()
        yield do_round
    ack.close(State.STOPPED)
    syn.heartbeat.stop(State.STOPPED)


def plain(
    run: Run, save: Callable[[Tensors, Path], None], load: Callable[[Path], Tensors]
) -> Round:
    """Return a round with the same files, renames, fsync and deletions as IOTA's, and no check."""
    task = run.task
    folder = task.folder
    temporary = folder / "temporary"
    number = 0
    gradients = compute_update(task, next(task.batches("train", 0, Shard(), 0))).gradients
    averages = {key: torch.zeros_like(gradient) for key, gradient in gradients.items()}
    fetched = copy.deepcopy(task.modules)

    def do_round() -> float:
        nonlocal number
        number += 1
        started = time.perf_counter()
        save(task.modules.state_dict(), temporary)
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        fetched.load_state_dict(load(temporary.replace(folder / f"weights{number}")))
        save(gradients, temporary)
        received = load(temporary.replace(folder / f"update{number}"))
        for key, gradient in received.items():
            torch.mul(gradient, 1 / len(gradients), out=averages[key])
        (folder / f"weights{number - _WEIGHTS_KEPT}").unlink(missing_ok=True)
        (folder / f"update{number - 1}").unlink(missing_ok=True)
        return time.perf_counter() - started

    return do_round


def _save_pickle(tensors: Tensors, path: Path) -> None:
    path.write_bytes(gzip.compress(pickle.dumps(tensors)))


def _load_pickle(path: Path) -> Tensors:
    return dict(pickle.loads(gzip.decompress(path.read_bytes())))


def _all_reduce(store: Path, rank: int, parameters: int, rounds: int) -> float:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=2)
    gradient = torch.randn(parameters)
    seconds = []
    for _ in range(_WARM_UP + rounds):
        dist.barrier()
        started = time.perf_counter()
        dist.all_reduce(gradient)
        gradient /= 2
        seconds.append(time.perf_counter() - started)
    dist.destroy_process_group()
    return statistics.median(seconds[_WARM_UP:])


def gloo(folder: Path, parameters: int, rounds: int) -> float:
    """Return the seconds of an all-reduce between two processes over loopback, on two cores."""
    with FORKS.Pool(2) as pool:
        ranks = [(folder / "gloo", rank, parameters, rounds) for rank in (0, 1)]
        return max(pool.starmap(_all_reduce, ranks, chunksize=1))


def measure(folder: Path, parameters: int, rounds: int) -> dict[str, float]:
    """Return the median seconds of a round, for each way of syncing."""

    def run(name: str) -> Run:
        return sized_run(None, run_dir=str(folder / name), task_parameters=parameters)

    with contextlib.ExitStack() as stack:
        sides = {_BARE: plain(run("bare"), save_file, load_file)}
        for name, keys in {
            "IOTA": {},
            "IOTA, bfloat16 gradients": {"task_iota_bfloat16_gradients": True},
        }.items():
            sides[name] = stack.enter_context(iota(folder / name, parameters, **keys))
        turns = [
            {name: do_round() for name, do_round in sides.items()} for _ in range(_WARM_UP + rounds)
        ]
    seconds = {name: statistics.median(turn[name] for turn in turns[_WARM_UP:]) for name in sides}
    slow = plain(run("slow"), _save_pickle, _load_pickle)
    seconds[_SLOW] = statistics.median(slow() for _ in range(_SLOW_ROUNDS))
    return seconds | {"gloo all-reduce, 2 processes": gloo(folder, parameters, rounds)}


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--folder", help="on the file system to measure; by default, /tmp's")
    parser.add_argument("--parameters", type=int, nargs="+", default=[10**6, 10**7])
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for parameters in arguments.parameters:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            seconds = measure(Path(folder).absolute(), parameters, arguments.rounds)
        rows = (
            [name, f"{1000 * cost:.1f} ms", f"{cost / seconds[_BARE]:.2f}"]
            for name, cost in seconds.items()
        )
        print_table([[f"{parameters:,} parameters", "a round", "times bare"], *rows])


if __name__ == "__main__":
    main()
