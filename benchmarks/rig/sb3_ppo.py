"""Trains Stable-Baselines3's PPO. It reads a job from the JSON file that is its argument.

It writes result.json in the working directory: `marks` of the time and the steps learned from by
then, each episode's last step and return, and the last policy's returns on the `test_seeds`.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

# RL Baselines3 Zoo 2.9.2, hyperparams/ppo.yml. Its Hopper is v4. Schedules fall linearly to 0.
TUNED: dict[str, dict[str, Any]] = {
    "CartPole-v1": {
        "n_envs": 8,
        "n_steps": 32,
        "batch_size": 256,
        "gae_lambda": 0.8,
        "gamma": 0.98,
        "n_epochs": 20,
        "learning_rate": lambda left: 1e-3 * left,
        "clip_range": lambda left: 0.2 * left,
    },
    "Acrobot-v1": {
        "normalize": True,
        "n_envs": 16,
        "n_steps": 256,
        "gae_lambda": 0.94,
        "n_epochs": 4,
    },
    "Pendulum-v1": {
        "n_envs": 4,
        "n_steps": 1024,
        "gamma": 0.9,
        "learning_rate": 1e-3,
        "use_sde": True,
        "sde_sample_freq": 4,
    },
    "Hopper-v5": {
        "normalize": True,
        "n_envs": 1,
        "batch_size": 32,
        "n_steps": 512,
        "gamma": 0.999,
        "learning_rate": 9.80828e-05,
        "ent_coef": 0.00229519,
        "n_epochs": 5,
        "gae_lambda": 0.99,
        "max_grad_norm": 0.7,
        "vf_coef": 0.835671,
        "policy_kwargs": {
            "log_std_init": -2,
            "ortho_init": False,
            "activation_fn": torch.nn.ReLU,
            "net_arch": {"pi": [256, 256], "vf": [256, 256]},
        },
    },
}


class Marks(BaseCallback):
    """Notes the time whenever all steps so far have been learned from, and each episode."""

    def __init__(self, with_episodes: bool) -> None:
        super().__init__()
        self.marks: list[tuple[float, int]] = []
        self.episodes: list[tuple[int, float]] = []
        self._with_episodes = with_episodes

    def _on_rollout_start(self) -> None:
        self.marks.append((time.time(), self.model.num_timesteps))

    def _on_training_end(self) -> None:
        self._on_rollout_start()

    def _on_step(self) -> bool:
        if self._with_episodes:
            ended = [info["episode"] for info in self.locals["infos"] if "episode" in info]
            self.episodes += [(self.num_timesteps, float(episode["r"])) for episode in ended]
        return True


def returns_of(model: PPO, name: str, seeds: list[int]) -> list[float]:
    """Play an episode for each seed with the likeliest actions."""
    running = {number: gymnasium.make(name) for number in range(len(seeds))}
    observations = [running[number].reset(seed=seed)[0] for number, seed in enumerate(seeds)]
    returns = [0.0] * len(seeds)
    normalizer = model.get_vec_normalize_env()
    while running:
        batch: Any = np.array([observations[number] for number in running])
        batch = normalizer.normalize_obs(batch) if normalizer else batch
        actions, _ = model.predict(batch, deterministic=True)
        for number, action in zip(list(running), actions, strict=True):
            observations[number], reward, terminated, truncated, _ = running[number].step(action)
            returns[number] += float(reward)
            if terminated or truncated:
                del running[number]
    return returns


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    name = job["env"]
    is_tuned = "options" not in job
    options = dict(TUNED[name] if is_tuned else job["options"])
    torch.set_num_threads(job["threads"])
    count = options.pop("n_envs")
    environments: VecEnv
    if is_tuned:
        environments = make_vec_env(name, count, job["seed"])
    else:  # For speed, without the wrapper that records episodes.
        environments = DummyVecEnv([lambda: gymnasium.make(name)] * count)
    if options.pop("normalize", False):
        environments = VecNormalize(environments, gamma=options.get("gamma", 0.99))
    model = PPO("MlpPolicy", environments, seed=job["seed"], device="cpu", **options)
    marks = Marks(with_episodes=is_tuned)
    model.learn(job["steps"], marks)
    test = returns_of(model, name, job["test_seeds"])
    result = {"marks": marks.marks, "episodes": marks.episodes, "test": test}
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
