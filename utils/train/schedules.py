"""How the learning rate moves."""

import math

from utils.train.settings import TrainSettings


def learning_rate(settings: TrainSettings, step: int) -> float:
    """For the step after `step` others. A function of the settings, so an edit rescales it."""
    ramp_up, period = settings.learning_rate_ramp_up, settings.learning_rate_period
    if step < ramp_up:
        return settings.learning_rate * (step + 1) / ramp_up
    if not period:
        return settings.learning_rate
    periods, within = divmod(step - ramp_up, period)
    peak = settings.learning_rate * settings.learning_rate_annealing**periods
    return peak * (1 + math.cos(math.pi * within / period)) / 2
