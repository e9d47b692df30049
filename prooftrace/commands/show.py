"""prooftrace_show"""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from prooftrace.commands.data import add_source, no_such, replayed, settings_of
from prooftrace.commands.parsing import show_parsed
from prooftrace.commands.proof_text import proof_lines
from prooftrace.formats.corpus import GIVEN, Corpus, NamedTheorem
from prooftrace.formats.library import Library, Named
from prooftrace.formats.sources import is_corpus
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import Rule
from prooftrace.problems.dataset.cutting import whole_proof
from prooftrace.problems.dataset.problem_set import ProblemSet
from utils.cli import DONE, Parser, command, print_line, print_table
from utils.errors import InputError
from utils.files import expand_home


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(description="Print a corpus's statistics, its theorems, a proof or a term.")
    add_source(parser)
    parser.add_argument(
        "name", nargs="?", help="a theorem, such as ADD_SYM, or one of its problems: ADD_SYM/1"
    )
    parser.add_argument(
        "--list",
        nargs="?",
        const="*",
        metavar="PATTERN",
        help="names and statements, as in 'ADD_*'",
    )
    parser.add_argument(
        "--parse",
        metavar="TERM",
        help="read a term in HOL Light's syntax and show its types; by default over the whole core",
    )
    parser.add_argument("--stats", action="store_true", help="the default")
    arguments = parser.parse_intermixed_args(argv)
    source = arguments.source
    if source and arguments.name is None and _is_name(source):
        arguments.source, arguments.name = None, source
    settings = settings_of(arguments)
    if arguments.parse is not None:
        is_named = settings.data.corpus is not None
        show_parsed(arguments.parse, settings.data.provide_corpus() if is_named else None)
        if not (arguments.stats or arguments.name or arguments.list is not None):
            return DONE
    path = settings.data.provide_corpus()

    if arguments.stats or (arguments.name is None and arguments.list is None):
        _show_statistics(path)
    if arguments.list is not None:
        _show_list(_replayed(path), arguments.list)
    if arguments.name and "/" in arguments.name:
        _show_problem(settings.problems(), arguments.name)
    elif arguments.name:
        _show_theorem(_replayed(path), arguments.name)
    return DONE


_replayed = functools.cache(replayed)


def _is_name(argument: str) -> bool:
    """A dot belongs to a file's name, unless an OCaml module comes before it."""
    bare = re.sub(r"^([A-Z][\w']*\.)+(?!(corpus|json|art|art\.gz)$)", "", argument)
    return "." not in bare and not expand_home(argument).exists()


def _show_statistics(path: Path) -> None:
    theorems: Sequence[Named | NamedTheorem]
    if is_corpus(path):  # It can be counted without a replay.
        corpus = Corpus.read(path)
        source, theorems, rules = corpus.source, corpus.theorems, corpus.steps[:, 0].tolist()
        declared = Counter(declaration.kind for declaration in corpus.declarations)
    else:
        library = _replayed(path)
        source, theorems, rules = library.source, library.named, [s.rule for s in library.steps]
        declared = Counter(declaration.kind for declaration in library.declarations)
    print_line(f"{path}: {source}")
    print(
        f"{len(theorems):,} named theorems, {len(rules):,} steps, "
        f"{declared['axiom']} axioms, {declared['definition']} definitions of constants "
        f"and {declared['type_definition']} of types"
    )
    files = Counter(theorem.file for theorem in theorems)
    print_table(["file", "theorems"], list(files.items()), right=1)
    names = {rule.value: rule.name for rule in Rule} | {GIVEN: "axiom or definition"}
    rows = [[names.get(rule, rule), f"{count:,}"] for rule, count in Counter(rules).most_common()]
    print_table(["rule", "steps"], rows, right=1)


def _show_list(library: Library, pattern: str) -> None:
    printer, theorems = Printer(library.notation), library.labelled()
    matching = [label for label in theorems if fnmatchcase(label, pattern)]
    if theorems and not matching:
        raise _unknown("theorem", pattern, theorems)
    for label in matching:
        named = theorems[label]
        print_line(f"{label}  {printer.sequent(named.statement, named.binder_names)}")


def _show_theorem(library: Library, label: str) -> None:
    printer, theorems = Printer(library.notation), library.labelled()
    if label not in theorems:
        raise _unknown("theorem", label, theorems)
    named = theorems[label]
    print_line(f"{label} ({named.file})  {printer.sequent(named.statement, named.binder_names)}")
    problem = whole_proof(library, named.step)
    if problem is None:
        print("  is an axiom or a definition")
        return
    for line in ["", *proof_lines(problem, problem.proof, printer)]:
        print_line(line)


def _show_problem(problems: ProblemSet, name: str) -> None:
    if name not in problems.entries:
        raise _unknown("problem", name, problems.entries)
    printer, problem = Printer(problems.notation), problems[name]
    print_line(f"{name} ({problems.entries[name].split})  {printer.sequent(problem.goal)}")
    for line in ["", *proof_lines(problem, problem.proof, printer)]:
        print_line(line)


def _unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    return InputError(no_such(kind, name, known, "--list"))
