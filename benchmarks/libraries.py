"""Checks the recorded core beside HOL Light's own load, then made-up proofs at 1 and 10 times.

prooftrace_record --out core.corpus && python benchmarks/libraries.py core.corpus
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rig.commands import command_line
from rig.printing import parser_of, print_table

from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import ML_FOLDER

Line = tuple[list[object], str]
"""A step of a ProofTrace dump, and its conclusion."""

BOOL = "c[bool][]"


class Cost(NamedTuple):
    """A command's wall time, and the most memory that one of its processes held."""

    seconds: float
    megabytes: float


def variable(name: str) -> str:
    return f"v({name})({BOOL})"


def equation(left: str, right: str) -> str:
    return f"C(C(c(=)(c[fun][[{BOOL}][c[fun][[{BOOL}][{BOOL}]]]]))({left}))({right})"


def renamings(steps: int, depth: int = 0) -> Iterator[Line]:
    """Yield `|- t = t` for `t = f (f ... x0)`, and then steps that each rename the variable."""
    opening = f"C(v(f)(c[fun][[{BOOL}][{BOOL}]]))(" * depth
    for step in range(steps):
        old = variable(f"x{step - 1}")
        new = variable(f"x{step}")
        term = opening + new + ")" * depth
        proof: list[object] = ["INST", step - 1, [[old, new]]] if step else ["REFL", term]
        yield proof, equation(term, term)


def write_dump(folder: Path, lines: Iterable[Line]) -> Path:
    """Write a ProofTrace dump, whose last theorem gets the name LAST."""
    folder.mkdir()
    with (
        (folder / "prooftrace.proofs").open("w") as proofs,
        (folder / "prooftrace.theorems").open("w") as theorems,
    ):
        for step, (proof, conclusion) in enumerate(lines):
            print(json.dumps({"id": step, "pr": proof}), file=proofs)
            print(json.dumps({"id": step, "th": {"hy": [], "cc": conclusion}}), file=theorems)
    (folder / "prooftrace.names").write_text(json.dumps({"id": step, "nm": "LAST"}) + "\n")
    return folder


def measure(command: list[str], script: str = "", **environment: str) -> tuple[Cost, str]:
    """Run a command with `script` as its input, and return its cost and its output."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as said:
        given.write(script)
        given.seek(0)
        started = time.monotonic()
        process = subprocess.Popen(
            command, stdin=given, stdout=said, stderr=said, env=os.environ | environment
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        cost = Cost(time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6)
        said.seek(0)
        output = said.read()
    if process.returncode:
        sys.exit(f"{command} failed: {output[-500:]}")
    return cost, output


def run(name: str, *arguments: str | Path) -> Cost:
    return measure(command_line(name, *arguments))[0]


def beside_hol_light(core: Path) -> None:
    hol_light = Installation.find()
    script = f'#use "{ML_FOLDER}/libraries.ml";;\n#use "hol.ml";;\nlength !theorems;;\n'
    load, output = measure([*hol_light.command(), "-noinit"], script, **hol_light.variables())
    if ": int = " not in output[-100:] or "Error in included file" in output:
        sys.exit(f"HOL Light did not load its core: {output[-500:]}")
    check = run("prooftrace_check", core)
    costs = {"HOL Light loads its core": load, f"prooftrace_check {core.name}": check}
    rows = [[what, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"] for what, cost in costs.items()]
    print_table([["", "seconds", "MB"], *rows])
    print(f"The check takes {check.seconds / load.seconds:.2f} of the load's time.\n")


def costs_of(lines: Iterable[Line]) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        dump = write_dump(Path(scratch) / "dump", lines)
        corpus = Path(scratch) / "corpus"
        return {
            "check a dump, write a corpus": run("prooftrace_check", dump, "--out", corpus),
            "check the corpus": run("prooftrace_check", corpus),
            "extract its problems": run("prooftrace_extract", corpus, "--run_dir", scratch),
        }


def growth(steps: int, depth: int) -> None:
    """Print how each job's cost grows from a tenth of the input to all of it."""
    start = costs_of(renamings(1))
    sizes = {
        f"a chain of {steps:,} steps": (renamings(steps // 10), renamings(steps)),
        f"100 steps, {depth:,} deep": (renamings(100, depth // 10), renamings(100, depth)),
    }
    rows = []
    for size, lines in sizes.items():
        tenths, wholes = map(costs_of, lines)
        for job, whole in wholes.items():
            row = [size, job]
            for fixed, small, large in zip(start[job], tenths[job], whole, strict=True):
                row += [f"{small:.1f}", f"{large:.1f}", f"{(large - fixed) / (small - fixed):.1f}"]
            rows.append(row)
    header = ["input", "job", "s, a tenth", "s", "growth", "MB, a tenth", "MB", "growth"]
    print_table([header, *rows])
    print("Growth leaves out what the command costs on one step. Linear is 10.")


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("core", nargs="?", type=Path, help="without it, only the made-up proofs")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--depth", type=int, default=10_000)
    arguments = parser.parse_args()
    if arguments.core:
        beside_hol_light(arguments.core)
    growth(arguments.steps, arguments.depth)


if __name__ == "__main__":
    main()
