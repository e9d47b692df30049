import itertools
import math

import numpy as np
import pytest
import torch

from utils.ppo.losses import clipped_loss, entropy, log_policy, standardized, vtrace


def slow_targets(rewards, values, ratios, discount, decay):
    """The sum that defines them. `values` has one more, for the state after the last step."""
    return [
        values[start]
        + sum(
            discount ** (step - start)
            * math.prod(decay * min(1, ratio) for ratio in ratios[start:step])
            * min(1, ratios[step])
            * (rewards[step] + discount * values[step + 1] - values[step])
            for step in range(start, len(rewards))
        )
        for start in range(len(values))
    ]


@pytest.mark.parametrize("ended", [True, False])
@pytest.mark.parametrize("decay", [0, 0.7, 1])
@pytest.mark.parametrize("length", [1, 9])
def test_vtrace_agrees_with_its_definition(ended, decay, length):
    rewards, values, log_ratios = np.random.default_rng(length).normal(size=(3, length))
    every_value = np.append(values, 0 if ended else 2.5)
    targets = np.array(slow_targets(rewards, every_value, np.exp(log_ratios), 0.9, decay))
    after = decay * targets[1:] + (1 - decay) * every_value[1:]
    successors = np.append(np.arange(1, length), -1 if ended else length)
    traced = vtrace(rewards, np.append(values, 2.5), successors, log_ratios, 0.9, decay)
    assert traced.targets == pytest.approx(targets[:-1])
    assert traced.advantages == pytest.approx(rewards + 0.9 * after - values)
    assert traced.weights == pytest.approx([min(1, math.exp(log)) for log in log_ratios])


@pytest.mark.parametrize(("last_value", "returns"), [(0, [3, 4, 4]), (8, [4, 6, 8])])
def test_without_lag_the_targets_are_the_discounted_returns(last_value, returns):
    rewards, values = np.array([1, 2, 4]), np.array([7, -3, 0.1, last_value])
    traced = vtrace(rewards, values, np.array([1, 2, 3]), np.zeros(3), 0.5, 1)
    assert traced.targets == pytest.approx(returns)


def test_an_action_that_the_learner_would_never_take_cuts_the_trace():
    rewards, log_ratios = np.array([1, 50, 50]), np.array([1e4, -1e4, 0])
    traced = vtrace(rewards, np.zeros(3), np.array([1, 2, -1]), log_ratios, 1, 1)
    assert traced.targets.tolist() == [1, 0, 50]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_masked_actions_have_no_probability_no_entropy_and_no_gradient(dtype):
    rows = [[1, math.nan, -2, 0.5], [math.inf, -3e4, 9, 9], [0, 1, 2, 3]]
    scores = torch.tensor(rows, dtype=dtype, requires_grad=True)
    legal = torch.tensor([[1, 0, 1, 1], [0, 1, 0, 0], [1, 1, 1, 1]]).bool()
    logs = log_policy(scores, legal)
    for row, allowed, found, spread in zip(rows, legal, logs.detach(), entropy(logs), strict=True):
        kept = list(itertools.compress(row, allowed))
        shares = [1 / sum(math.exp(other - score) for other in kept) for score in kept]
        assert found[allowed].exp().tolist() == pytest.approx(shares, rel=1e-5)
        assert not found[~allowed].exp().any()
        assert spread.item() == pytest.approx(-sum(p * math.log(p) for p in shares), rel=1e-5)
    (1000 * entropy(logs).sum() + logs[legal].sum()).backward()
    assert scores.grad.isfinite().all()
    assert not scores.grad[~legal].any()


@pytest.mark.parametrize("ratio", [0.5, 0.9, 1, 1.1, 2])
@pytest.mark.parametrize("advantage", [-3, 0, 2])
def test_the_clip_takes_away_only_the_gain_from_going_too_far(ratio, advantage):
    log_ratio = torch.tensor([math.log(ratio)], requires_grad=True)
    loss = clipped_loss(log_ratio, torch.tensor([advantage]), clip=0.2)
    loss.backward()
    counted = min(ratio, 1.2) if advantage > 0 else max(ratio, 0.8)
    assert loss.item() == pytest.approx(-counted * advantage)
    assert log_ratio.grad.item() == pytest.approx(-ratio * advantage if counted == ratio else 0)


def test_advantages_are_standardized():
    assert standardized(np.array([1, 1, 5, 5])) == pytest.approx([-1, -1, 1, 1])


@pytest.mark.parametrize("equal", [[0.1] * 7, [1e9 / 3] * 1001, [0], [-4.2]])
def test_equal_advantages_become_zero(equal):
    assert not standardized(np.array(equal)).any()
