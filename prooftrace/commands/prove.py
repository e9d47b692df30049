"""The command prooftrace_prove, which finds a HOL Light proof of a goal.

This module only reads the arguments. The work, and its imports, are in `proving.py` and
`filling.py`.
"""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

from prooftrace.hol_light.resident import IDLE_MINUTES, stop_residents
from prooftrace.hol_light.session import MEMORY_MB
from utils.cli import DONE, Parser, at_least, command, print_line
from utils.cores import usable_cores
from utils.files import expand_home, require_writable

TACTIC = Path(__file__).parents[1] / "hammer" / "hammer.ml"

_OCAML_NAME = re.compile(r"[\w'.]+")


@command
def main(argv: Sequence[str]) -> int:
    arguments = _arguments(argv)
    if arguments.stop:
        print_line("stopped HOL Light" if stop_residents() else "no HOL Light is resident")
        return DONE
    if arguments.tactic:
        print(TACTIC)
        return DONE
    if arguments.save_search:
        require_writable(arguments.save_search)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The cores are HOL Light's.
    from prooftrace.commands import proving

    if arguments.fill:
        from prooftrace.commands.filling import fill

        return fill(arguments)
    if arguments.session:
        return proving.current_goal(arguments)
    if arguments.file:
        return proving.many_goals(arguments)
    return proving.one_goal(arguments)


def _arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    arguments = parser.parse_args(argv)
    others = [arguments.file, arguments.fill, arguments.stop, arguments.tactic, arguments.session]
    if arguments.goal is None and not any(others):
        # In `--using A B 'goal'`, argparse takes the goal for one more name.
        if len(arguments.using) < 2 or _OCAML_NAME.fullmatch(arguments.using[-1]):
            parser.error("give a goal, or one of --file, --fill, --stop and --tactic")
        arguments.goal = arguments.using.pop()
    if arguments.in_place and not arguments.fill:
        parser.error("--in_place goes with --fill")
    if arguments.save_search and arguments.file:
        parser.error("--save_search does not go with --file")
    if arguments.proposer_only and not arguments.proposer:
        parser.error("--proposer_only goes with --proposer")
    return arguments


def _parser() -> Parser:
    parser = Parser(description="Find a HOL Light proof of a goal, and print it as a script.")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("goal", nargs="?", help="in HOL Light's notation, such as '!n. n <= n * n'")
    what.add_argument(
        "--file", type=expand_home, metavar="GOALS.jsonl", help='a "name" and a "goal" on each line'
    )
    what.add_argument(
        "--fill", type=expand_home, metavar="FILE.ml", help="prove its CHEAT_TACs, and print a diff"
    )
    what.add_argument("--stop", action="store_true", help="stop the resident HOL Light")
    what.add_argument("--tactic", action="store_true", help="print where HAMMER_TAC's file is")
    what.add_argument("--session", type=Path, help=argparse.SUPPRESS)  # for HAMMER_TAC
    parser.add_argument(
        "--load",
        action="append",
        default=[],
        type=expand_home,
        metavar="FILE.ml",
        help="your own definitions and theorems; may be repeated",
    )
    parser.add_argument("--before", metavar="NAME", help="only what comes before this theorem")
    parser.add_argument(
        "--using",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="theorems, tactics or conversions to try first",
    )
    parser.add_argument(
        "--seconds",
        type=at_least(float, 0.01),
        default=10.0,
        help="for each goal (default 10): of every core, or with --file of one",
    )
    parser.add_argument(
        "--jobs", type=at_least(int, 1), default=usable_cores(), help="cores to use (default all)"
    )
    parser.add_argument(
        "--memory",
        type=at_least(int, 64),
        default=MEMORY_MB,
        metavar="MB",
        help=f"for each attempt (default {MEMORY_MB})",
    )
    parser.add_argument(
        "--idle",
        type=at_least(float, 0.01),
        default=IDLE_MINUTES,
        metavar="MINUTES",
        help=f"stops a newly started HOL Light after so long unused (default {IDLE_MINUTES:g})",
    )
    parser.add_argument(
        "--allow_axioms",
        action="store_true",
        help="also use theorems that rest on CHEAT_TAC or another added axiom, and say which",
    )
    weights = parser.add_mutually_exclusive_group()
    weights.add_argument(
        "--unlearned", action="store_true", help="use no weights, and read no proofs"
    )
    weights.add_argument(
        "--load_dir",
        type=expand_home,
        metavar="PLACE",
        help="search with the weights in a run, checkpoint or bundle of `hammer`",
    )
    add_proposer_flags(parser)
    parser.add_argument(
        "--save_search",
        type=expand_home,
        metavar="FOLDER",
        help="keep every subgoal and attempt there, for prooftrace_viewer",
    )
    parser.add_argument("--fresh", action="store_true", help="with --file: do not resume")
    parser.add_argument(
        "--independent",
        action="store_true",
        help="with --file: attempt each goal by itself, with no earlier goal as a lemma",
    )
    parser.add_argument(
        "--in_place", action="store_true", help="with --fill: apply the diff, and keep a backup"
    )
    parser.add_json()
    return parser


def add_proposer_flags(parser: Parser | argparse._ArgumentGroup) -> None:
    """Adds the flags for a user's own proposer, which the library benchmark takes too."""
    parser.add_argument(
        "--proposer",
        action="append",
        default=[],
        metavar="FILE.py:CLASS",
        help="your own Proposer, whose tactics are run as OCaml; may be repeated",
    )
    parser.add_argument(
        "--proposer_only", action="store_true", help="with --proposer: try no built-in tactic"
    )
