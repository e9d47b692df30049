"""Runs `make demo` and reports its time and the most memory that its processes held together.

make install && .venv/bin/python benchmarks/demo.py
"""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil


def resident_bytes(root: int) -> int:
    """Pages that processes share are counted once for each, so this errs on the high side."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in psutil.Process(root).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def main() -> int:
    started, peak = time.monotonic(), 0
    with subprocess.Popen(["make", "demo"], cwd=Path(__file__).parents[1]) as demo:
        while demo.poll() is None:
            peak = max(peak, resident_bytes(demo.pid))
            time.sleep(0.5)
    minutes, seconds = divmod(round(time.monotonic() - started), 60)
    print(f"make demo took {minutes} min {seconds} s and at most {peak / 1e9:.1f} GB")
    return demo.returncode


if __name__ == "__main__":
    sys.exit(main())
