"""Measures `--env` against Stable-Baselines3 and Sample Factory. Each try has new processes.

`throughput`: steps a second on CartPole-v1, with 128 scalar environments, 64-by-64 networks,
batches of 512 and one pass. Only steps that were learned from count, and the first fifth of them
is a warm-up. It needs a quiet machine. Sample Factory needs a Python of its own:

    python -m venv /tmp/sf && /tmp/sf/bin/pip install torch==2.13.0 sample-factory==2.1.1

`learning`: the return of the last weights on 100 test episodes, with the likeliest actions. Ours
have the default settings, but for a lower rate on Acrobot and a longer horizon on Hopper; all were
chosen on seeds 10 and 11. Stable-Baselines3 has RL Baselines3 Zoo's for each environment.
Times count from the launch to the last step. Hopper needs `pip install 'gymnasium[mujoco]'`.

Each finished try is kept in --out, and is not run again. So a part can be stopped, resumed, or run
a few environments, trainers and seeds at a time. With --report it only shows what is there.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from matplotlib.figure import Figure
from rig.commands import ROOT, command_line, cpu_seconds
from rig.printing import parser_of, print_table
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from utils.files import read_json, write_json
from utils.gym.task import GymTask
from utils.train.bundle import load_bundle
from utils.train.checkpoint import Checkpoints
from utils.train.loops import evaluate
from utils.train.seeds import seed_of

STEPS = {"CartPole-v1": 100_000, "Acrobot-v1": 100_000, "Pendulum-v1": 100_000}
STEPS["Hopper-v5"] = 300_000
THROUGHPUT_STEPS = 400_000
WARM_UP_SHARE = 0.2
CURVE_POINTS = 20
SAMPLE_SECONDS = 0.25

OURS_FOR_ENV = {
    "Acrobot-v1": {"task_learning_rate": 0.0005},
    "Hopper-v5": {"task_discount": 0.995, "task_trace_decay": 0.98},
}
OURS_FOR_THROUGHPUT = {"task_envs": 128, "task_rollout_steps": 16, "task_batch_size": 512}
OURS_FOR_THROUGHPUT |= {"task_passes": 1, "task_validation_episodes": 0}
TWO_PENDING = {"task_iota_max_pending": 2}
"""ACK does not wait for each step. SYN may then join two batches in one."""
SB3_FOR_THROUGHPUT = {"n_envs": 128, "n_steps": 16, "batch_size": 512, "n_epochs": 1}
SAMPLE_FACTORY_FOR_THROUGHPUT = [
    *("--num_workers=2", "--num_envs_per_worker=64", "--rollout=16", "--batch_size=512"),
    *("--num_epochs=1", "--use_rnn=False", "--recurrence=1", "--nonlinearity=tanh"),
    *("--actor_critic_share_weights=False", "--encoder_mlp_layers", "64", "64"),
]

Result = dict[str, Any]
"""A try's `marks` of the time and the steps learned from, its `cpu` seconds by time, and more."""


@dataclass(frozen=True)
class Job:
    """One try, which runs in an empty folder."""

    env: str
    steps: int
    seed: int
    is_scored: bool
    folder: Path


def run(words: Sequence[str], folder: Path) -> Result:
    """Run a command to its end, and note the CPU time of all its processes as it goes."""
    samples = [(time.time(), 0.0)]
    with (folder / "log").open("w") as log:
        process = psutil.Popen(words, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    while process.status() != psutil.STATUS_ZOMBIE:
        time.sleep(SAMPLE_SECONDS)
        samples.append((time.time(), cpu_seconds(process)))
    if process.wait():
        raise SystemExit((folder / "log").read_text())
    return {"cpu": samples}


def by_us(words: Sequence[str], keys: dict[str, int], job: Job) -> Result:
    write_json(
        job.folder / "config.json", {"seed": job.seed, **OURS_FOR_ENV.get(job.env, {}), **keys}
    )
    limit = f"--env_steps={job.steps}"
    result = run(command_line(*words, "config.json", f"--env={job.env}", limit), job.folder)
    (folder,) = job.folder.glob("runs/gym-*")
    events = EventAccumulator(str(folder / "tensorboard/by_env_steps"), {"scalars": 0}).Reload()
    result["marks"] = [(each.wall_time, each.step) for each in events.Scalars("train/env_steps")]
    result["played"] = read_json(folder / "results.json")["figures"]["rollouts/steps"]
    if job.is_scored:
        result["episodes"] = [(each.step, each.value) for each in events.Scalars("rollouts/return")]
        last = Checkpoints(folder / "checkpoints").paths("latest")[0]
        result["test"] = [evaluate(load_bundle(GymTask, last), "test").value]
    return result


def by_peer(python: str, script: str, fields: dict[str, Any], job: Job) -> Result:
    seeds = [seed_of("test", number) for number in range(100 if job.is_scored else 0)]
    own = {"env": job.env, "steps": job.steps, "seed": job.seed, "test_seeds": seeds}
    write_json(job.folder / "job.json", own | fields)
    result = run([python, str(ROOT / "benchmarks/rig" / script), "job.json"], job.folder)
    return result | read_json(job.folder / "result.json")


def trainers_of(arguments: argparse.Namespace) -> dict[str, Callable[[Job], Result]]:
    sb3 = partial(by_peer, sys.executable, "sb3_ppo.py")
    if arguments.part == "learning":
        return {
            "learner": partial(by_us, ["iota_train"], {}),
            "roles": partial(by_us, ["iota_run"], {}),
            "roles-8-wrks": partial(by_us, ["iota_run", "--wrks=8"], {}),
            "sb3": partial(sb3, {"threads": 1}),
        }
    python = str(Path(arguments.sample_factory_python).absolute())
    sample_factory = partial(by_peer, python, "sample_factory_appo.py")
    return {
        "learner": partial(by_us, ["iota_train"], OURS_FOR_THROUGHPUT),
        "roles": partial(by_us, ["iota_run"], OURS_FOR_THROUGHPUT),
        "roles-2-pending": partial(by_us, ["iota_run"], OURS_FOR_THROUGHPUT | TWO_PENDING),
        "sb3": partial(sb3, {"threads": 1, "options": SB3_FOR_THROUGHPUT}),
        "sb3-2-threads": partial(sb3, {"threads": 2, "options": SB3_FOR_THROUGHPUT}),
        "sample-factory": partial(sample_factory, {"options": SAMPLE_FACTORY_FOR_THROUGHPUT}),
    }


def cpu_by(result: Result, moment: float) -> float:
    times, seconds = zip(*result["cpu"], strict=True)
    return float(np.interp(moment, times, np.maximum.accumulate(seconds)))


def speed_of(result: Result) -> tuple[float, float]:
    """Return the steps a second and the CPU microseconds a step, after the warm-up."""
    total = result["marks"][-1][1]  # The last mark may come only after saving.
    steady = [mark for mark in result["marks"] if WARM_UP_SHARE * total <= mark[1] < total]
    began, first = steady[0]
    ended, last = steady[-1]
    cpu = cpu_by(result, ended) - cpu_by(result, began)
    return (last - first) / (ended - began), 1e6 * cpu / (last - first)


def report_throughput(results: dict[tuple[str, str], list[Result]]) -> None:
    speeds = {trainer: list(map(speed_of, tries)) for (_, trainer), tries in results.items()}
    medians = {trainer: np.median(own, axis=0) for trainer, own in speeds.items()}
    peers = [rate for name, (rate, _) in medians.items() if name.startswith(("sb3", "sample"))]
    rows = [["", "steps a second", "each try", "times the fastest peer", "CPU µs a step"]]
    for trainer, (rate, cpu) in medians.items():
        each = "; ".join(f"{own:,.0f}" for own, _ in speeds[trainer])
        ratio = f"{rate / max(peers):.2f}" if peers else ""
        rows.append([trainer, f"{rate:,.0f}", each, ratio, f"{cpu:.1f}"])
    print_table(rows)


def report_learning(results: dict[tuple[str, str], list[Result]]) -> None:
    rows = [["", "", "steps played", "test return", "each seed", "wall s", "CPU s"]]
    for (env, trainer), tries in results.items():
        returns = [statistics.fmean(each["test"]) for each in tries]
        played = max(each.get("played", each["marks"][-1][1]) for each in tries)
        wall = statistics.median(each["marks"][-1][0] - each["cpu"][0][0] for each in tries)
        cpu = statistics.median(cpu_by(each, each["marks"][-1][0]) for each in tries)
        seeds = ", ".join(f"{own:.0f}" for own in returns)
        mean = f"{statistics.fmean(returns):.0f}"
        rows.append([env, trainer, f"{played:,.0f}", mean, seeds, f"{wall:.0f}", f"{cpu:.0f}"])
    print_table(rows)


def curve_of(result: Result, edges: np.ndarray) -> np.ndarray:
    """Return the mean return of the training episodes between each two edges."""
    steps, returns = np.transpose(result["episodes"])
    counts, _ = np.histogram(steps, edges)
    sums, _ = np.histogram(steps, edges, weights=returns)
    filled = np.flatnonzero(counts)
    means: np.ndarray = np.interp(np.arange(len(counts)), filled, sums[filled] / counts[filled])
    return means


def plot(results: dict[tuple[str, str], list[Result]], path: Path) -> None:
    """Draw each trainer's mean over its seeds, in a band from the lowest to the highest."""
    envs = list(dict.fromkeys(env for env, _ in results))
    trainers = list(dict.fromkeys(trainer for _, trainer in results))
    figure = Figure(figsize=(3.3 * len(envs), 3.2), layout="constrained")
    panels = dict(zip(envs, figure.subplots(1, len(envs), squeeze=False)[0], strict=True))
    lines = {}
    for (env, trainer), tries in results.items():
        edges = np.linspace(0, STEPS[env], CURVE_POINTS + 1)
        curves = np.array([curve_of(each, edges) for each in tries])
        thousands = (edges[1:] + edges[:-1]) / 2000
        colour = f"C{trainers.index(trainer)}"
        panel = panels[env]
        (lines[trainer],) = panel.plot(thousands, curves.mean(0), color=colour)
        panel.fill_between(thousands, curves.min(0), curves.max(0), color=colour, alpha=0.15, lw=0)
        panel.set(title=env, xlabel="thousands of environment steps")
    panels[envs[0]].set_ylabel("return of training episodes")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=len(lines))
    figure.savefig(path, metadata={"Date": None})
    print(f"wrote {path}")


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("part", choices=["throughput", "learning"])
    parser.add_argument("--out", type=Path, default=Path("runs/environments"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--envs", nargs="+", choices=STEPS, default=list(STEPS), help="to learn")
    parser.add_argument("--trainers", nargs="+", help="by default, all")
    parser.add_argument("--sample_factory_python", default="/tmp/sf/bin/python")
    parser.add_argument("--report", action="store_true", help="run nothing")
    arguments = parser.parse_args()
    trainers = trainers_of(arguments)
    chosen = arguments.trainers or list(trainers)
    if not set(chosen) <= trainers.keys():
        parser.error(f"the trainers of this part are {', '.join(trainers)}")
    has_python = Path(arguments.sample_factory_python).exists()
    if "sample-factory" in chosen and not (has_python or arguments.report):
        parser.error("give --sample_factory_python, or leave sample-factory out of --trainers")
    torch.set_num_threads(1)
    is_scored = arguments.part == "learning"
    envs = arguments.envs if is_scored else ["CartPole-v1"]
    out = arguments.out / arguments.part
    out.mkdir(parents=True, exist_ok=True)
    results: dict[tuple[str, str], list[Result]] = {}
    for env, seed, trainer in itertools.product(envs, arguments.seeds, chosen):
        path = out / f"{env}.{trainer}.{seed}.json"
        if not path.exists() and not arguments.report:
            print(f"running {path.stem}", file=sys.stderr, flush=True)
            steps = STEPS[env] if is_scored else THROUGHPUT_STEPS
            with tempfile.TemporaryDirectory() as folder:
                job = Job(env, steps, seed, is_scored, Path(folder))
                write_json(path, trainers[trainer](job), indent=None)
        if path.exists():
            results.setdefault((env, trainer), []).append(read_json(path))
    if not results:
        raise SystemExit(f"{out}: no results")
    if is_scored:
        report_learning(results)
        plot(results, out / "curves.svg")
    else:
        report_throughput(results)


if __name__ == "__main__":
    main()
