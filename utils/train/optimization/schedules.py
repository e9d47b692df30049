"""The schedules that give the learning rate of each step."""

import math

from utils.train.settings import TrainSettings

# As in torch's OneCycleLR: the first and last rates as shares of the peak, and the rise's length.
_CYCLE_START = 1 / 25
_CYCLE_END = 1 / 250_000
_CYCLE_RISE = 0.3


def learning_rate(settings: TrainSettings, step: int) -> float:
    """Return the rate for the step after `step` others. An edit of the settings rescales it."""
    shape = _one_cycle if settings.learning_rate_schedule == "one_cycle" else _cosine_periods
    passed = sum(step >= milestone for milestone in settings.learning_rate_milestones)
    return settings.learning_rate * shape(settings, step) * settings.learning_rate_decay**passed


def _cosine_periods(settings: TrainSettings, step: int) -> float:
    ramp_up = settings.learning_rate_ramp_up
    period = settings.learning_rate_period
    if step < ramp_up:
        return (step + 1) / ramp_up
    if not period:
        return 1.0
    periods, within = divmod(step - ramp_up, period)
    return _between(settings.learning_rate_annealing**periods, 0, within / period)


def _one_cycle(settings: TrainSettings, step: int) -> float:
    last = settings.learning_rate_period - 1
    peak = (settings.learning_rate_ramp_up or _CYCLE_RISE * settings.learning_rate_period) - 1
    if step < peak:
        return _between(_CYCLE_START, 1, step / peak)
    return _between(1, _CYCLE_END, min(1, (step - peak) / (last - peak)))


def _between(start: float, end: float, share: float) -> float:
    """Interpolate from `start` to `end` along half a cosine."""
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2
