"""Features that measure how much of a proof step also occurs in its conjecture."""

import numpy as np

from th2vec.features import LOG_SCALE
from th2vec.ragged import Array, find
from th2vec.trees import ZONES, Forest, mix

SIZE = 5 * ZONES + 1


def overlaps(steps: Forest, conjectures: Forest, conjecture_of: Array) -> Array:
    """Returns [steps, SIZE]: five features for each zone of a step, and the conjecture's size.

    The five are the zone's size, the shares of its twigs and of its subtrees that the conjecture
    has too, and the size of the largest shared subtree, both alone and relative to the conjecture.
    """
    inner = np.flatnonzero(steps.sizes > 1)
    owners = steps.owners[inner]
    count = ZONES * len(conjecture_of)
    zones = owners * ZONES + steps.zones[inner]

    def shared(ours: Array, theirs: Array) -> Array:
        keys = np.sort(mix(theirs, conjectures.owners))
        return find(keys, mix(ours[inner], conjecture_of[owners]))[0]

    twigs = shared(steps.twigs, conjectures.twigs)
    shapes = shared(steps.shapes, conjectures.shapes)
    sizes = np.bincount(zones, minlength=count)
    largest = np.zeros(count, np.int64)
    np.maximum.at(largest, zones[shapes], steps.sizes[inner[shapes]])
    lengths = np.diff(conjectures.offsets)[conjecture_of]
    columns = [
        np.log1p(sizes) / LOG_SCALE,
        np.bincount(zones[twigs], minlength=count) / sizes.clip(1),
        np.bincount(zones[shapes], minlength=count) / sizes.clip(1),
        np.log1p(largest) / LOG_SCALE,
        largest / np.repeat(lengths, ZONES),
        np.log1p(lengths) / LOG_SCALE,
    ]
    return np.hstack([column.reshape(len(lengths), -1) for column in columns], dtype=np.float32)
