"""Measures the time and steps that the roles, and Stable-Baselines3, take to solve CartPole-v1.

Every 2,048 environment steps a policy plays 100 validation episodes, with drawn actions. The first
with a mean return of 475 has solved it, and then plays 100 test episodes. Each try has new
processes, of one thread each. Times count from the launch, with the scoring, for all processes.
"""

import math
import multiprocessing
import runpy
import signal
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from rig.commands import EXAMPLES, command_line, cpu_seconds
from rig.printing import parser_of, print_table

from utils.sync.directory import SyncDirectory
from utils.train.assembly import load_task_class
from utils.train.bundle import load_bundle
from utils.train.checkpoint import Checkpoints
from utils.train.loops import evaluate
from utils.train.seeds import seed_of

EXAMPLE = EXAMPLES / "cartpole.py"
SOLVED_RETURN = 475
EVALUATION_INTERVAL = 2048
MAX_STEPS = 100_000


class Timestamp(NamedTuple):
    """The wall time, and the CPU seconds that a process and its children have used by then."""

    wall: float
    cpu: float

    @classmethod
    def of(cls, process: psutil.Process) -> "Timestamp":
        return cls(time.time(), cpu_seconds(process))


class SolvedRun(NamedTuple):
    """What one training run took to solve the environment."""

    steps: int  # the environment steps that the solving policy had learned from
    test_return: float
    began: Timestamp  # at the first gradient step, or just before
    solved: Timestamp


def by_roles(seed: int) -> SolvedRun | None:
    spec = f"{EXAMPLE}:CartPole"
    task_class = load_task_class(spec)
    settings: Any = task_class.settings_class()
    per_update = settings.train.batch_size / settings.ppo.passes  # environment steps
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(f'{{"seed": {seed}, "threads": 1}}')
        command = command_line("iota_run", "config.json", f"--task={spec}")
        command += [f"--steps={math.ceil(MAX_STEPS / per_update)}"]
        run = Path(folder, "runs", task_class.name)
        began = None
        with Path(folder, "log").open("w") as log:
            launcher = psutil.Popen(command, cwd=folder, stderr=log)
        try:
            while launcher.poll() is None:
                time.sleep(0.1)
                if not began and any(s.version for s in SyncDirectory(run / "sync").stamps()):
                    began = Timestamp.of(launcher)
                found = Checkpoints(run / "checkpoints").load("best")
                if began and found and found[1].progress["best"]["score"] >= SOLVED_RETURN:
                    solved = Timestamp.of(launcher)
                    path, best = found
                    score = evaluate(load_bundle(task_class, path), "test").value
                    return SolvedRun(round(best.steps * per_update), score, began, solved)
        finally:
            if launcher.poll() is None:
                launcher.send_signal(signal.SIGINT)
                launcher.wait()
        if launcher.returncode:
            raise SystemExit(Path(log.name).read_text())
    return None


def by_sb3(seed: int, tuned: bool) -> SolvedRun | None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_train_sb3, seed, tuned).result()


def _train_sb3(seed: int, tuned: bool) -> SolvedRun | None:
    """Trains SB3's PPO with its defaults, or `tuned` as in RL Baselines3 Zoo."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    def linear_decay(first: float) -> Any:
        return lambda _: first * (1 - done / MAX_STEPS)

    def score(split: str) -> float:
        return float(example["mean_return"](logits_of, seed_of(split, seed)))

    @torch.no_grad()
    def logits_of(observations: np.ndarray) -> Any:
        policy: Any = model.policy.get_distribution(torch.tensor(observations))
        return policy.distribution.logits.numpy()

    torch.set_num_threads(1)
    example = runpy.run_path(str(EXAMPLE))
    options: dict[str, Any] = {}
    done = 0
    if tuned:
        options.update(n_steps=32, batch_size=256, n_epochs=20, gamma=0.98, gae_lambda=0.8)
        options.update(learning_rate=linear_decay(1e-3), clip_range=linear_decay(0.2))
    environments = make_vec_env(example["NAME"], n_envs=8 if tuned else 1, seed=seed)
    model = PPO("MlpPolicy", environments, seed=seed, device="cpu", **options)
    began = Timestamp.of(psutil.Process())
    while (done := model.num_timesteps) < MAX_STEPS:
        model.learn(EVALUATION_INTERVAL, reset_num_timesteps=False)
        if score("validation") >= SOLVED_RETURN:
            solved = Timestamp.of(psutil.Process())
            return SolvedRun(model.num_timesteps, score("test"), began, solved)
    return None


TRAINERS: dict[str, Callable[[int], SolvedRun | None]] = {
    "roles": by_roles,
    "SB3, defaults": partial(by_sb3, tuned=False),
    "SB3, tuned": partial(by_sb3, tuned=True),
}


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    rows = []
    torch.set_num_threads(1)
    for seed in seeds:
        for name, train in TRAINERS.items():
            launched = time.time()
            if (outcome := train(seed)) is None:
                rows.append([name, str(seed), "unsolved", *[""] * 5])
                continue
            steps, score, began, (wall, cpu) = outcome
            numbers = score, wall - launched, cpu, wall - began.wall, cpu - began.cpu
            rows.append([name, str(seed), f"{steps:,}", *(f"{each:.1f}" for each in numbers)])
    heads = ["steps", "test return", "wall s", "CPU s", "wall s, less start", "CPU s, less start"]
    print_table([["", "seed", *heads], *sorted(rows)])


if __name__ == "__main__":
    main()
