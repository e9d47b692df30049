"""Making an environment, and stepping many copies of it together.

Gymnasium's own vector environments do the same in their `SAME_STEP` mode, but gather every `info`
and copy each result again, which for a quick environment is a large part of the time.
"""

import importlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from utils.errors import InputError
from utils.gym.actions import Actions, DiscreteActions
from utils.gym.observations import Inputs, Observations
from utils.gym.settings import GymSettings

Environment = gymnasium.Env[Any, Any]

_MASK = "action_mask"
_MASK_METHOD = "action_masks"


def make_environment(settings: GymSettings) -> Environment:
    """Call `gymnasium.make`. The MODULE of a `MODULE:ID` may also lie in the working directory."""
    name = settings.env
    if not name:
        raise InputError("no environment is named; give --env ID")
    module, _, registered = name.rpartition(":")
    if module and not all(map(str.isidentifier, module.split("."))):
        raise InputError(f"{name}: name an environment as ID or MODULE:ID, with no path or .py")
    if module and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # In the last place, it hides nothing.
    arguments: dict[str, Any] = settings.env_kwargs
    try:
        if module:
            importlib.import_module(module)
        return gymnasium.make(registered, **arguments)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"{name}: {error}") from None
    except (TypeError, ValueError) as error:
        if not arguments:
            raise
        raise InputError(f"{name}: with env_kwargs {arguments}: {error}") from None


class Transition(NamedTuple):
    """What one step of all copies gave."""

    rewards: np.ndarray  # [copies]
    is_over: np.ndarray  # [copies]: whether the episode terminated or was truncated
    cut_off: np.ndarray  # the numbers of the copies that were truncated and did not terminate
    last_inputs: Inputs | None  # the final observation of each of those, if there are any


class Environments:
    """Copies of an environment. One whose episode is over is reset within the same step.

    `inputs` and `legal` describe the state in which each copy takes its next action.
    """

    inputs: Inputs
    legal: np.ndarray | None  # [copies, actions], if the environment has masks

    def __init__(
        self, copies: Sequence[Environment], observations: Observations, actions: Actions
    ) -> None:
        self._all = list(copies)
        self._copies = self._all
        self._observations = observations
        self._actions = actions
        self._mask_source = ""

    def __len__(self) -> int:
        return len(self._copies)

    def reset(self, seeds: Sequence[int], with_masks: bool) -> None:
        """Begin an episode for each seed. Any further copies rest."""
        self._copies = self._all[: len(seeds)]
        firsts = [copy.reset(seed=seed) for copy, seed in zip(self._copies, seeds, strict=True)]
        observations, infos = zip(*firsts, strict=True)
        if with_masks and isinstance(self._actions, DiscreteActions):
            self._mask_source = _mask_source(self._copies[0], *firsts[0])
        self.inputs = self._observations.encode(observations)
        self.legal = self._legal(observations, infos)

    def step(self, drawn: np.ndarray) -> Transition:
        actions = self._actions.for_environment(drawn)
        results = [copy.step(action) for copy, action in zip(self._copies, actions, strict=True)]
        observations, rewards, terminated, truncated, infos = map(list, zip(*results, strict=True))
        # Before any reset, which may write over the arrays that `step` returned.
        self.inputs = self._observations.encode(observations)
        is_over = np.logical_or(terminated, truncated)
        over = is_over.nonzero()[0]
        cut_off = np.array([number for number in over if not terminated[number]], int)
        last_inputs = None
        if cut_off.size:
            last_inputs = {name: rows[cut_off] for name, rows in self.inputs.items()}
        if over.size:
            for number in over.tolist():
                observations[number], infos[number] = self._copies[number].reset()
            firsts = self._observations.encode([observations[number] for number in over])
            for name, rows in firsts.items():
                self.inputs[name][over] = rows
        self.legal = self._legal(observations, infos)
        return Transition(
            np.array(rewards, float).reshape(len(self)), is_over, cut_off, last_inputs
        )

    def keep(self, kept: np.ndarray) -> None:
        """Step only the copies that this mask keeps, until the next `reset`."""
        self._copies = [copy for copy, is_kept in zip(self._copies, kept, strict=True) if is_kept]
        self.inputs = {name: rows[kept] for name, rows in self.inputs.items()}
        self.legal = None if self.legal is None else self.legal[kept]

    def close(self) -> None:
        for copy in self._all:
            copy.close()

    def _legal(self, observations: Sequence[Any], infos: Sequence[Any]) -> np.ndarray | None:
        if not self._mask_source or not isinstance(self._actions, DiscreteActions):
            return None
        if self._mask_source == "method":
            masks = [copy.get_wrapper_attr(_MASK_METHOD)() for copy in self._copies]
            return self._actions.legal(masks)
        holders = infos if self._mask_source == "info" else observations
        if not all(_MASK in holder for holder in holders):
            raise InputError(f"the first {self._mask_source} had an {_MASK}, and a later has none")
        return self._actions.legal([holder[_MASK] for holder in holders])


def _mask_source(environment: Environment, observation: Any, info: Mapping[str, Any]) -> str:
    """Say where the masks are: as in Gymnasium's Taxi, in PettingZoo, or in SB3's MaskablePPO."""
    if _MASK in info:
        return "info"
    if isinstance(observation, Mapping) and _MASK in observation:
        return "observation"
    try:
        environment.get_wrapper_attr(_MASK_METHOD)
    except AttributeError:
        return ""
    return "method"
