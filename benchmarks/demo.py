"""Runs `make demo` and reports its time and the most memory that its processes held together.

make install && .venv/bin/python benchmarks/demo.py
"""

import sys
import time

import psutil
from rig.commands import ROOT, summed
from rig.printing import parser_of


def main() -> int:
    parser_of(__doc__).parse_args()
    started = time.monotonic()
    peak = 0.0
    with psutil.Popen(["make", "demo"], cwd=ROOT) as demo:
        while (code := demo.poll()) is None:
            # Pages that processes share are counted once for each, so this errs on the high side.
            peak = max(peak, summed(demo, lambda process: process.memory_info().rss))
            time.sleep(0.5)
    minutes, seconds = divmod(round(time.monotonic() - started), 60)
    print(f"make demo took {minutes} min {seconds} s and at most {peak / 1e9:.1f} GB")
    return int(code)


if __name__ == "__main__":
    sys.exit(main())
