"""The command prooftrace_show, which prints a corpus's statistics, theorems, a proof or a term."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from prooftrace.commands.data import add_source, no_such, replayed, settings_of
from prooftrace.commands.proof_text import proof_lines
from prooftrace.formats.corpus import GIVEN, Corpus, NamedTheorem
from prooftrace.formats.library import Library, Named
from prooftrace.formats.sources import is_corpus
from prooftrace.formats.statements import CORE, Statements
from prooftrace.hol.parser import ParseError
from prooftrace.hol.parser import Parser as TermParser
from prooftrace.hol.printer import Printer, show_type
from prooftrace.hol.steps import Rule
from prooftrace.hol.terms import Const, free_variables, subterms, type_variables_in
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
        has_corpus = settings.data.corpus is not None
        _show_parsed(arguments.parse, settings.data.provide_corpus() if has_corpus else CORE)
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
    """Tell a theorem's name from a path. A dot means a path, unless it follows an OCaml module."""
    bare = re.sub(r"^([A-Z][\w']*\.)+(?!(corpus|json|art|art\.gz)$)", "", argument)
    return "." not in bare and not expand_home(argument).exists()


def _show_parsed(text: str, source: Path) -> None:
    """Print a term, and also what printing hides and a typo changes without an error."""
    library = Statements.read(source) if source.suffix == CORE.suffix else replayed(source)
    notation = library.notation
    parser = TermParser(library.theory, notation)
    try:
        term, binder_names = parser.parse(text)
    except ParseError as error:
        raise InputError(f"--parse: {error}") from None
    meanings = []
    for part in subterms(term):
        if type(part) is Const:
            symbol = notation.symbol(part.constant.name, part.type)
            if symbol in notation.overloads:
                meanings.append(f"{symbol} is {part.constant.name}:{show_type(part.type)}")
    rows = {
        "term": [Printer(notation).term(term, binder_names)],
        "with types": [parser.unparse(term, binder_names)],
        "type": [show_type(term.type)],
        "free variables": [f"{free.name}:{show_type(free.type)}" for free in free_variables(term)],
        "type variables": sorted(variable.name for variable in type_variables_in(term)),
        "overloaded": meanings,
    }
    for label, items in rows.items():
        if items:
            print_line(f"{label:<14}  {', '.join(items)}")


def _show_statistics(path: Path) -> None:
    theorems: Sequence[Named | NamedTheorem]
    if is_corpus(path):  # It can be counted without a replay.
        corpus = Corpus.read(path)
        source = corpus.source
        theorems = corpus.theorems
        rules = corpus.steps[:, 0].tolist()
        declared = Counter(declaration.kind for declaration in corpus.declarations)
    else:
        library = _replayed(path)
        source = library.source
        theorems = library.named
        rules = [step.rule for step in library.steps]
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
    printer = Printer(library.notation)
    theorems = library.labelled()
    matching = [label for label in theorems if fnmatchcase(label, pattern)]
    if theorems and not matching:
        raise _unknown("theorem", pattern, theorems)
    for label in matching:
        named = theorems[label]
        print_line(f"{label}  {printer.sequent(named.statement, named.binder_names)}")


def _show_theorem(library: Library, label: str) -> None:
    printer = Printer(library.notation)
    theorems = library.labelled()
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
    printer = Printer(problems.notation)
    problem = problems[name]
    print_line(f"{name} ({problems.entries[name].split})  {printer.sequent(problem.goal)}")
    for line in ["", *proof_lines(problem, problem.proof, printer)]:
        print_line(line)


def _unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    return InputError(no_such(kind, name, known, "--list"))
