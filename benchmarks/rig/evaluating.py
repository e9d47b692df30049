"""Scores the prover's weights by running `prooftrace_eval`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from prooftrace.problems.benchmarks import BENCHMARKS
from prooftrace.search.comparison import Comparison
from prooftrace.search.report import Outcome, Report
from rig.commands import CONFIGS, results_of
from utils.files import read_json


def places(folder: Path, name: str = "") -> list[str]:
    """Returns the flags for one of a folder's runs, which share their extracted problems."""
    return [f"--run_dir={folder / name}", f"--set=prooftrace_dataset_dir={folder / 'problems'}"]


def evaluation(
    *arguments: object, config: Path = CONFIGS / "dev.json", kept: Path | None = None
) -> Report:
    """Runs `prooftrace_eval` and returns its report. One that is `kept` in a file is reused."""
    with tempfile.TemporaryDirectory() as scratch:
        out = kept or Path(scratch, "evaluation.json")
        if not out.exists():
            results_of("prooftrace_eval", config, *arguments, "--random_sample=0", f"--out={out}")
        return Report.of(read_json(out), out)


def by_length(outcomes: Sequence[Outcome], benchmark: str) -> dict[str, list[Outcome]]:
    return {
        f"{band[0]} to {band[-1]}": [o for o in outcomes if o.recorded_steps in band]
        for band in BENCHMARKS[benchmark].bands
    }


def against(reference: Sequence[Outcome], outcomes: Sequence[Outcome]) -> str:
    """Formats the gain over the reference, with its paired interval."""
    paired = Comparison(reference, outcomes)
    difference, low, high = (100 * share for share in (paired.difference, *paired.interval))
    return f"{difference:+.1f} points ({low:+.1f} to {high:+.1f})"
