"""The command prooftrace_suggest, which prints the lemmas that may help prove a goal."""

from collections.abc import Sequence
from pathlib import Path

from prooftrace.commands.weights import bundle_at
from prooftrace.formats.statements import CORE, Statements, core_statements
from prooftrace.hammer.learning.networks import LearnedPolicy, read_policy, shipped_policy
from prooftrace.hammer.memory.steps import RecordedSteps
from prooftrace.hammer.suggesting import Suggester
from prooftrace.hammer.typos import typo_warnings
from prooftrace.hol.parser import ParseError
from prooftrace.hol.pasted import unquoted
from prooftrace.hol.terms import Term
from prooftrace.hol.types import BOOL
from prooftrace.hol_light.described import statements_of
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of
from prooftrace.hol_light.tactic_proofs.reader import proofs_of
from th2vec.retrieval.shipped import NumpyRetriever
from utils.cli import DONE, Parser, at_least, command, print_json, print_line
from utils.errors import InputError
from utils.files import expand_home
from utils.log import log
from utils.storage.envelope import CHECKPOINT_AS_NUMPY


@command
def main(argv: Sequence[str]) -> int:
    arguments = _parser().parse_args(argv)
    model = _model(arguments.load_dir)
    steps = None
    libraries = [core_statements()]
    if arguments.corpus:
        libraries.append(_read(arguments.corpus))
    before = arguments.before
    if arguments.load:
        loaded, steps, is_cut = _loaded(arguments.load, before)
        libraries = [loaded]
        if is_cut:
            before = None
    goal = _goal(arguments.goal, libraries)
    if libraries[0].theorems.keys() <= libraries[-1].theorems.keys():
        # The corpus has the whole core. In its own order, a rebound name keeps its later place.
        libraries = libraries[-1:]
    sources = {name: library for library in libraries for name in library.theorems}
    theorems = {name: library.theorems[name] for name, library in sources.items()}
    suggester = Suggester(theorems, model, arguments.allow_axioms, steps)
    suggestions = suggester.suggest(goal, arguments.count, before)
    names = [name for name, _ in suggestions]
    statements = [sources[name].show(name) for name in names]
    axioms = [sources[name].show_axioms(theorems[name].axioms) for name in names]
    width = max(map(len, names), default=0)
    for name, statement, added in zip(names, statements, axioms, strict=True):
        print_line(f"{name:<{width}}  {statement}")
        for axiom in added:
            print_line(f"{'':<{width}}    rests on the added axiom {axiom}")
    if arguments.json:
        scores = [score for _, score in suggestions]
        print_json({"names": names, "statements": statements, "scores": scores, "axioms": axioms})
    return DONE


def _parser() -> Parser:
    parser = Parser(
        description="Print the lemmas that are most likely to help prove a goal. "
        "It needs HOL Light only for --load."
    )
    parser.add_argument("goal", help="in HOL Light's notation, such as '!s. s INTER s = s'")
    parser.add_argument("--count", type=at_least(int, 1), default=10, help="by default 10")
    own = parser.add_mutually_exclusive_group()
    own.add_argument(
        "--load",
        action="append",
        type=expand_home,
        metavar="FILE.ml",
        help="adds the theorems and definitions of a file, which HOL Light loads; may be repeated",
    )
    own.add_argument(
        "--corpus",
        type=expand_home,
        help="adds your own theorems and definitions: a corpus, or its file of statements",
    )
    parser.add_argument("--before", metavar="NAME", help="only theorems proved before this one")
    parser.add_argument(
        "--load_dir",
        type=expand_home,
        metavar="PLACE",
        help="a run, checkpoint or bundle of the hammer or a retriever; by default the shipped",
    )
    parser.add_argument(
        "--allow_axioms",
        action="store_true",
        help="also theorems that rest on CHEAT_TAC or another added axiom",
    )
    parser.add_json()
    return parser


def _model(place: Path | None) -> LearnedPolicy | NumpyRetriever:
    """Reads the hammer's ranker or a retriever of th2vec, whichever the weights are."""
    if place is None:
        return shipped_policy()
    bundle = bundle_at(place)
    header, _ = CHECKPOINT_AS_NUMPY.read(bundle)
    if "th2vec_model" in header.get("config", {}):
        return NumpyRetriever(bundle)
    policy = read_policy(bundle)
    if not isinstance(policy, LearnedPolicy):
        raise InputError(f"{bundle}: these weights of the hammer have no ranker of their own")
    return policy


def _read(source: Path) -> Statements:
    """Reads a file of statements, or replays a corpus to get them."""
    if source.suffix == CORE.suffix:
        return Statements.read(source)
    from prooftrace.commands.data import replayed

    statements = Statements.of(replayed(source))
    log.info("to skip this replay next time, give --corpus what prooftrace_statements writes")
    return statements


def _loaded(files: Sequence[Path], before: str | None) -> tuple[Statements, RecordedSteps, bool]:
    """Returns the theorems and proofs of the core and the files, and whether one was cut short."""
    sources = sources_of(files, before)
    with Resident(sources).connect() as session:
        statements = statements_of(session)
        steps = RecordedSteps.of(proofs_of(session), session, statements.theory)
    return statements, steps, any(source.length is not None for source in sources)


def _goal(text: str, libraries: Sequence[Statements]) -> Term:
    """Parses the goal in the user's theory, unless that is only a part of the core's."""
    core = libraries[0]
    own = libraries[-1]
    library = core if own.theory.constants.keys() < core.theory.constants.keys() else own
    try:
        goal = library.parser.term(unquoted(text), BOOL)
    except ParseError as error:
        raise InputError(f"the goal: {error}") from None
    for warning in typo_warnings(goal, library.parser):
        log.warning(warning)
    return goal
