"""The proving problem as a Gymnasium environment. Importing this registers it as `Prove-v0`."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from prooftrace.formats.corpus import BUNDLED
from prooftrace.hol.printer import Printer
from prooftrace.problems.benchmarks import BENCHMARKS, STEP_FACTOR
from prooftrace.problems.features.bits import FEATURE_BITS, Features
from prooftrace.problems.state import Candidate, ProofState
from prooftrace.problems.teacher import Teacher
from utils.errors import InputError
from utils.files import expand_home
from utils.splits import SPLIT_CHOICES

try:
    import gymnasium
    from gymnasium import spaces
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the proving environment needs gymnasium: pip install 'prooftrace[gymnasium]'"
    ) from error

_MAX_PAGE_SIZE = 2**16

Observation = dict[str, np.ndarray]


class ProvingEnv(gymnasium.Env[Observation, np.int64]):
    """An episode is one problem of a benchmark, and its only reward is 1 for the proof.

    Thousands of candidates may be open, so they are shown a page at a time, the newest first.
    An action takes one of them, or as the last action, turns the page.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    state: ProofState

    def __init__(
        self,
        benchmark: str = "standard",
        split: str = "train",
        page_size: int = 256,
        step_factor: float = STEP_FACTOR,
        corpus: str | Path = BUNDLED,
        dataset_dir: str | Path = "runs/problems",
        render_mode: str | None = None,
    ) -> None:
        for name, value, choices in (
            ("benchmark", benchmark, [*BENCHMARKS]),
            ("split", split, [*SPLIT_CHOICES]),
            ("render_mode", render_mode, ["ansi", None]),
        ):
            if value not in choices:
                raise InputError(f"{name} should be one of {choices}, not {value!r}")
        if page_size not in range(1, _MAX_PAGE_SIZE + 1):
            raise InputError(f"page_size should be from 1 to {_MAX_PAGE_SIZE}, not {page_size!r}")
        if not 0 < step_factor < math.inf:
            raise InputError(f"step_factor should be above 0 and finite, not {step_factor!r}")
        self._problems, self.names = BENCHMARKS[benchmark].load(
            expand_home(dataset_dir), split, expand_home(corpus)
        )
        if not self.names:
            raise InputError(f"{corpus}: no {split} problem is long enough for this benchmark")
        self._page_size = page_size
        self._step_factor = step_factor
        self.render_mode = render_mode
        self._actions_left = 0
        self.action_space = spaces.Discrete(page_size + 1)
        self.observation_space: spaces.Space[Any] = spaces.Dict(
            candidates=spaces.MultiBinary((page_size, FEATURE_BITS)),
            action_mask=spaces.MultiBinary(page_size + 1),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts on a random problem, or on the one of `names` that the option `problem` gives."""
        super().reset(seed=seed)
        drawn = self.names[self.np_random.integers(len(self.names))]
        name = (options or {}).get("problem", drawn)
        if name not in self.names:
            raise InputError(f"{name!r} is no problem of this benchmark and split")
        self.state = ProofState(self._problems[name])
        self._features = Features(self.state)
        self._page = 0
        self._actions_left = math.ceil(self._step_factor * len(self.state.problem.proof))
        return self._observation(), {"problem": name}

    def step(self, action: np.int64 | int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Applies a candidate or turns the page. A masked action only uses up the budget."""
        if not self._actions_left:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset()")
        if not self.action_space.contains(action):
            raise InputError(f"an action should be from 0 to {self._page_size}, not {action!r}")
        state = self.state
        page = self.page()
        if action < len(page):
            state.apply(page[action].step)
            self._page = 0
        elif action == self._page_size:
            is_last = (self._page + 1) * self._page_size >= len(state.open())
            self._page = 0 if is_last else self._page + 1
        info: dict[str, Any] = {"problem": state.problem.name}
        if state.proved:
            proof = state.proof()
            if state.problem.is_proved_by(proof):
                info["proof"] = proof
        ended = state.proved or not state.offering
        self._actions_left = 0 if ended else self._actions_left - 1
        cut_off = not (ended or self._actions_left)
        return self._observation(), float("proof" in info), ended, cut_off, info

    def render(self) -> Any:
        """Returns the goal, the premises and the theorems so far as text."""
        if self.render_mode is None:
            return None
        show = Printer(self._problems.notation).sequent
        theorems = (
            f"{position:4}  {show(theorem)}" for position, theorem in enumerate(self.state.theorems)
        )
        return "\n".join([f"goal  {show(self.state.problem.goal)}", *theorems])

    def page(self) -> list[Candidate]:
        """Returns the step of each action on this page, with the theorem that it gives."""
        return [self.state.candidates[number] for number in self._page_numbers().tolist()]

    def action_masks(self) -> np.ndarray:
        """Returns which actions do anything. The name is the one that sb3-contrib looks for."""
        mask = np.arange(self._page_size + 1) < len(self._page_numbers())
        mask[-1] = len(self.state.open()) > self._page_size
        return mask

    def right_actions(self) -> list[int]:
        """Returns the actions on this page that give a theorem which the recorded proof needs."""
        teacher = Teacher(self.state.problem, self.state.problem.proof)
        missing = set(teacher.missing(self.state))
        return [action for action, shown in enumerate(self.page()) if shown.theorem in missing]

    def _page_numbers(self) -> np.ndarray:
        newest_first = self.state.open()[::-1]
        start = self._page * self._page_size
        return newest_first[start : start + self._page_size]

    def _observation(self) -> Observation:
        described = np.unpackbits(self._features.describe(self._page_numbers()), axis=1)
        candidates = np.zeros((self._page_size, FEATURE_BITS), np.int8)
        candidates[: len(described)] = described
        return {"candidates": candidates, "action_mask": self.action_masks().astype(np.int8)}


gymnasium.register("Prove-v0", f"{__name__}:{ProvingEnv.__name__}")
