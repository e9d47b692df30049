"""Playing many copies of an environment with one call of the policy for each step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from utils.gym.actions import Actions
from utils.gym.environments import Environments, Transition
from utils.gym.observations import Inputs
from utils.metrics import Metric, Metrics

Policy = Callable[[Inputs], np.ndarray]
"""Returns the scores of some states."""


class Trajectories(NamedTuple):
    """The steps of all copies, one moment after another. The layout is that of an Episode."""

    inputs: Inputs  # before each step, and then where an episode was cut off
    legal: np.ndarray | None  # for the same states
    scores: np.ndarray  # from which each action was drawn
    actions: np.ndarray
    rewards: np.ndarray
    successors: np.ndarray
    discounted: np.ndarray  # the discounted sum of the episode's rewards up to each step
    metrics: Metrics  # of the episodes that came to an end


class Player:
    """Draws actions for environments that have been reset. An episode may span several calls."""

    def __init__(self, environments: Environments, actions: Actions) -> None:
        self.environments = environments
        self._actions = actions
        self._sums = np.zeros((3, len(environments)))  # each episode's return, discounted, length

    def play(
        self, policy: Policy, steps: int, discount: float, generator: np.random.Generator
    ) -> Trajectories:
        """Take `steps` steps in each copy."""
        environments = self.environments
        states, masks, scores, actions, transitions = [], [], [], [], []
        for _ in range(steps):
            states.append(environments.inputs)
            masks.append(environments.legal)
            scores.append(policy(environments.inputs))
            actions.append(self._actions.choose(scores[-1], environments.legal, generator))
            transitions.append(environments.step(actions[-1]))
        states.append(environments.inputs)
        states += [each.last_inputs for each in transitions if each.last_inputs]
        inputs = {name: np.concatenate([each[name] for each in states]) for name in states[0]}
        legal = None
        if environments.legal is not None:
            legal = np.concatenate([mask for mask in masks if mask is not None])
            # Only the value of a last state is needed, so anything is legal there.
            last_count = len(next(iter(inputs.values()))) - len(legal)
            legal = np.pad(legal, [(0, last_count), (0, 0)], constant_values=True)
        discounted, metrics = self._add_up(transitions, discount)
        return Trajectories(
            inputs=inputs,
            legal=legal,
            scores=np.concatenate(scores),
            actions=np.concatenate(actions),
            rewards=np.concatenate([each.rewards for each in transitions]),
            successors=_successors(transitions),
            discounted=discounted,
            metrics=metrics,
        )

    def _add_up(
        self, transitions: Sequence[Transition], discount: float
    ) -> tuple[np.ndarray, Metrics]:
        returns, discounted, lengths = self._sums
        rows = []
        ended = []
        for transition in transitions:
            returns += transition.rewards
            discounted *= discount
            discounted += transition.rewards
            lengths += 1
            rows.append(discounted.copy())
            ended.append(self._sums[:, transition.is_over])
            self._sums[:, transition.is_over] = 0
        own_returns, _, own_lengths = np.concatenate(ended, axis=1)
        metrics = Metrics()
        metrics["return"] = Metric(float(own_returns.sum()), len(own_returns))
        metrics["length"] = Metric(float(own_lengths.sum()), len(own_lengths))
        metrics["episodes"] = Metric(len(own_returns))
        return np.concatenate(rows), metrics


def _successors(transitions: Sequence[Transition]) -> np.ndarray:
    """Return the row of the state after each step: -1 if it terminated, a last one if cut off."""
    is_over = np.array([each.is_over for each in transitions])
    copies = is_over.shape[1]
    successors = np.where(is_over, -1, copies + np.arange(is_over.size).reshape(is_over.shape))
    next_row = is_over.size + copies
    for moment, transition in enumerate(transitions):
        for copy in transition.cut_off.tolist():
            successors[moment, copy] = next_row
            next_row += 1
    return successors.ravel()


def play_to_the_end(
    environments: Environments, actions: Actions, policy: Policy, most_steps: int
) -> np.ndarray:
    """Play one episode in each copy that has been reset, with the likeliest actions.

    Returns a row for each: its return, its length, and 1 if `most_steps` ended it.
    """
    outcomes = np.zeros((len(environments), 3))
    running = np.arange(len(environments))
    for _ in range(most_steps):
        likeliest = actions.choose(policy(environments.inputs), environments.legal, None)
        transition = environments.step(likeliest)
        outcomes[running, 0] += transition.rewards
        outcomes[running, 1] += 1
        if transition.is_over.any():
            environments.keep(~transition.is_over)
            running = running[~transition.is_over]
            if not running.size:
                break
    outcomes[running, 2] = 1
    return outcomes
