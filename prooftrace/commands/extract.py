"""`prooftrace_extract`: cuts a corpus into problems, or writes it as a HolStep dataset."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from prooftrace.commands.data import add_source, replayed, settings_of
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.dataset.splits import theorem_of
from prooftrace.problems.export import holstep
from prooftrace.problems.settings import DataSettings
from utils.cli import DONE, Parser, at_least, command, print_json, print_line, print_table
from utils.files import expand_home
from utils.log import Progress, log
from utils.splits import SPLITS


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(
        description="Cut a corpus into problems and split them. Other commands do this when they "
        "first need to; the result is cached."
    )
    add_source(parser)
    parser.add_argument("--jobs", type=at_least(int, 1), help="processes; by default one a core")
    parser.add_argument(
        "--holstep",
        type=expand_home,
        metavar="DIR",
        help="in place of problems, write th2vec's data to this new folder or .tar.zst archive",
    )
    parser.add_json()
    arguments = parser.parse_args(argv)
    settings = settings_of(arguments)
    if arguments.holstep:
        results = _write_holstep(settings.data, arguments.holstep)
    else:
        results = _report_problems(settings.problems(arguments.jobs))
    if arguments.json:
        print_json(results)
    return DONE


def _report_problems(problems: ProblemSet) -> dict[str, object]:
    rows = []
    for split in SPLITS:
        names = problems.names(split)
        lengths = [problems.entries[name].length for name in names]
        theorems = set(map(theorem_of, names))
        median = statistics.median(lengths or [0])
        rows.append([split, len(theorems), len(names), sum(lengths), f"{median:g}"])
    print_line(f"{problems.path}: from {problems.source}")
    print_table(["split", "theorems", "problems", "steps", "median steps"], rows, right=4)
    counts = {split: len(problems.names(split)) for split in SPLITS}
    return {"path": str(problems.path), "problems": counts}


def _write_holstep(data: DataSettings, out: Path) -> dict[str, object]:
    holstep.require_free(out)
    library = replayed(data.provide_corpus())
    with Progress(f"writing {out}"):
        counts = holstep.write_holstep(library, out, data.test_filter)
    if count := counts["too_large"]:
        log.warning(f"left out {count:,} theorems of over {holstep.MAX_STATEMENT_NODES:,} nodes")
    print_line(f"{out}: from {library.source}")
    rows = [[split, counts[split], counts[f"{split}_steps"]] for split in ("train", "test")]
    print_table(["split", "files", "steps"], rows, right=2)
    return {"path": str(out), "files": {split: counts[split] for split in ("train", "test")}}
