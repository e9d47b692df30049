"""What the SAT benchmarks share: the seed of their test formulas, and a barely trained network."""

from pathlib import Path

from rig.commands import results_of
from utils.files import write_json

SEED = 2024  # No shipped weights were trained or chosen with it.
FEW_STEPS = 10


def barely_trained(folder: Path) -> Path:
    """Trains a network from scratch for a few steps, and returns its run's folder.

    It shows what the network's design does by itself, since each round follows a gradient.
    """
    folder.mkdir(parents=True, exist_ok=True)
    keys = {"run_dir": str(folder), "sat_train_pairs": 80, "sat_validation_pairs": 4}
    write_json(folder / "few_steps.json", keys | {"sat_test_pairs": 1})
    results_of("sat_train", folder / "few_steps.json", f"--steps={FEW_STEPS}")
    return folder / "sat_graph"
