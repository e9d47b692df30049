"""Running the installed commands, and what their processes cost."""

import contextlib
import json
import subprocess
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[2]
CONFIGS, EXAMPLES = ROOT / "configs", ROOT / "examples"


def command_line(name: str, *arguments: object) -> list[str]:
    return [str(Path(sysconfig.get_path("scripts"), name)), *map(str, arguments)]


def results_of(name: str, *arguments: object, check: bool = True) -> dict[str, Any]:
    """Run a command with `--json`, and return its last line, parsed."""
    line = command_line(name, *arguments, "--json")
    printed = subprocess.run(line, stdout=subprocess.PIPE, check=check).stdout
    return dict(json.loads(printed.splitlines()[-1]))


def summed(root: psutil.Process, measure: Callable[[psutil.Process], float]) -> float:
    """Sum a measure over a process and all that it has started."""
    total = 0.0
    for process in root, *root.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def cpu_seconds(root: psutil.Process) -> float:
    """Return the CPU time of a process and of its children, also those that have ended."""
    return summed(root, lambda process: sum(process.cpu_times()[:4]))
