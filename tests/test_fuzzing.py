"""A short run of benchmarks/fuzz.py."""

import sys
from pathlib import Path

import pytest
from fuzz import READERS

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "fuzz.py"


@pytest.mark.slow
def test_every_reader_reads_or_refuses_a_hundred_damaged_files(processes):
    """It runs in a process of its own, for the caps on memory and time."""
    table = processes.run(sys.executable, SCRIPT, "--cases=100").stdout.replace("|", "")
    rows = {name: counts for name, *counts in map(str.split, table.strip().splitlines()[2:])}
    assert list(rows) == list(READERS)
    read, refused, faults = (sum(map(int, column)) for column in zip(*rows.values(), strict=True))
    assert (read + refused, faults) == (100 * len(READERS), 0)
    assert min(read, refused) > 200
