"""What `make bench` runs: the results that need no training, no HOL Light and no outside data."""

import subprocess
import sys
import tempfile
from pathlib import Path

from rig.printing import parser_of


def main() -> int:
    parser_of(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sections = {  # of docs/results.md
            "The shipped policies": ["policies.py", "shipped", scratch],
            "Suggestions": ["suggesting.py"],
            "SAT": ["sat_solvers.py", "--scores_only"],
            "The Learner": ["learner.py"],
            "One round": ["iota_round.py", "--parameters=1000000"],
        }
        for heading, (script, *arguments) in sections.items():
            print(f"## {heading}\n", flush=True)
            if code := subprocess.call(
                [sys.executable, Path(__file__).parent / script, *arguments]
            ):
                return code
    return 0


if __name__ == "__main__":
    sys.exit(main())
