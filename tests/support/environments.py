"""Small environments whose right answers are known. Importing this registers them."""

import gymnasium
import numpy as np
from gymnasium import spaces

from tests.support.learning import run_of
from utils.gym.task import GymTask


class Walk(gymnasium.Env):
    """Its episodes terminate, reach the time limit, or do both at once. It reuses one array."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = getattr(self, "state", np.zeros(2, np.float32))
        self.state[:] = self.np_random.uniform(1, 2), 0
        return self.state, {}

    def step(self, action):
        self.state += self.np_random.uniform(), action
        return self.state, float(self.state[0]), bool(self.state[1] == 3), False, {}


class Quiz(gymnasium.Env):
    """One step: a cue of 0 or 1 is shown in some form, and the action that matches it earns 1."""

    def __init__(self, seen="box", acts="discrete"):
        pixels = spaces.Box(0, 255, (8, 8, 3), np.uint8)
        self.observation_space, self.show = {
            "box": (spaces.Box(0, 2000, (1,)), lambda cue: np.float32([1000 + cue])),
            "discrete": (spaces.Discrete(2, start=7), lambda cue: 7 + cue),
            "image": (pixels, lambda cue: np.full((8, 8, 3), 255 * cue, np.uint8)),
            "dict": (
                spaces.Dict(cue=spaces.Tuple([spaces.Discrete(2)]), noise=pixels),
                lambda cue: {"noise": np.zeros((8, 8, 3), np.uint8), "cue": (cue,)},
            ),
        }[seen]
        self.action_space, self.answers = {
            "discrete": (spaces.Discrete(3, start=-5), [-5, -3]),
            "multi": (spaces.MultiDiscrete([2, 3], start=[4, -1]), [[4, 1], [5, -1]]),
            "box": (spaces.Box(100, 120, (1,)), [[104], [116]]),
        }[acts]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.show(self.cue), {}

    def step(self, action):
        assert self.action_space.contains(action)
        right, wrong = (
            np.abs(action - np.array(self.answers[n])) for n in (self.cue, 1 - self.cue)
        )
        return self.show(self.cue), float(np.mean(right < wrong)), True, False, {}


class Masked(gymnasium.Env):
    """Each state allows one action for each choice. A last state allows none."""

    def __init__(self, source="info", sizes=(4,)):
        self.source, self.sizes = source, sizes
        self.action_space = spaces.MultiDiscrete(sizes) if sizes[1:] else spaces.Discrete(*sizes)
        self.observation_space = spaces.Dict(step=spaces.Discrete(4))
        if source == "observation":
            self.observation_space["action_mask"] = spaces.MultiBinary(sum(sizes))
        if source == "method":
            self.action_masks = lambda: np.concatenate(self.masks).astype(bool).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe()

    def step(self, action):
        assert all(mask[part] for mask, part in zip(self.masks, np.ravel(action), strict=True))
        self.steps += 1
        observation, info = self.observe()
        return observation, 1.0, False, self.steps == 3, info

    def observe(self):
        draws = [np.eye(n, dtype=np.int8)[self.np_random.integers(n)] for n in self.sizes]
        self.masks = tuple(mask * (self.steps < 3) for mask in draws)
        observation = {"step": self.steps}
        if self.source == "observation":
            observation["action_mask"] = np.concatenate(self.masks)
        mask = self.masks if self.sizes[1:] else self.masks[0]
        return observation, {"action_mask": mask} if self.source == "info" else {}


gymnasium.register("Walk-v0", Walk, max_episode_steps=5, disable_env_checker=True)
gymnasium.register("Quiz-v0", Quiz)
gymnasium.register("Masked-v0", Masked)


def gym_run(folder, env, task_class=GymTask, **keys):
    """Return a run with small rounds of 8 steps, which are quick."""
    small = {"envs": 4, "rollout_steps": 8, "round_size": 64, "batch_size": 32, "passes": 4}
    return run_of(folder, task_class, env=env, **small | {"hidden_sizes": [16]} | keys)
