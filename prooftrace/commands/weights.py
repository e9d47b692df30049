"""Finds the weights that a command's `--load_dir` names, without torch where that is possible."""

from pathlib import Path
from typing import NamedTuple

import xxhash

from prooftrace.hammer.learning.networks import SHIPPED, Policy, read_policy
from prooftrace.hammer.policy import HammerPolicy
from utils.files import read_bytes
from utils.log import log


def bundle_at(source: Path) -> Path:
    """Returns the file of weights at a path. Only a folder costs the import of torch."""
    if not source.is_dir():
        return source
    from utils.train.checkpoint import find_checkpoint

    path, _ = find_checkpoint(source)
    log.info(f"using the weights from {path}")
    return path


class ChosenPolicy(NamedTuple):
    """The hammer's policy, with the file of its weights and a hash of that, if it has any."""

    policy: Policy
    path: Path | None = None
    digest: str | None = None

    @classmethod
    def of(cls, place: Path | None, unlearned: bool = False) -> "ChosenPolicy":
        """Takes the weights at `place`, and by default the shipped ones."""
        if unlearned:
            return cls(HammerPolicy())
        path = SHIPPED if place is None or place == Path("shipped") else bundle_at(place)
        return cls(read_policy(path), path, xxhash.xxh3_64_hexdigest(read_bytes(path)))
