"""Seeds. Each piece of work gets its own, so no generator's state need be saved."""

import contextlib
import os
import random
from collections.abc import Iterator

import numpy as np
import torch
import xxhash


def seed_of(*parts: object) -> int:
    """Derive one seed from several values."""
    return xxhash.xxh32_intdigest(" ".join(map(str, parts)).encode())


def seed_everything(seed: int, device: torch.device | None = None) -> None:
    """Seed the global generators of Python, NumPy and torch.

    This runs for every batch, and torch.manual_seed is too slow for that.
    """
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device is not None and device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


def use_deterministic_kernels() -> None:
    """Make CUDA repeatable, which a seed alone does not. torch warns of a kernel that it lacks."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Before cuBLAS starts.
    torch.backends.cudnn.benchmark = False
    torch.use_deterministic_algorithms(True, warn_only=True)


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators for the block. Afterwards they go on from where they were."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        seed_everything(seed, device)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
