"""A user's own proposer of tactics, and how the search calls it."""

import contextlib
import functools
import inspect
import numbers
import reprlib
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from prooftrace.hammer.api.expressions import ExpressionError, expression_in
from prooftrace.hammer.api.goals import TacticGoal
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.shortlist import Shortlist
from prooftrace.hammer.tactics import Tactic, as_template
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Session
from utils.errors import InputError
from utils.loading import load_class

_SMALLEST_PROBABILITY = 1e-30  # A smaller one might round to 0 in a product.


class Proposer(ABC):
    """Proposes tactics for a subgoal. The search runs each as OCaml, in a fork of HOL Light."""

    @abstractmethod
    def propose(self, goal: TacticGoal, lemmas: Mapping[str, str]) -> Mapping[str, float]:
        """Returns tactics as text, each with the probability that it is part of a proof.

        `lemmas` has the statements of the most promising visible theorems by name, the best first.
        """


class ProposerError(InputError):
    """A user's proposer has raised an exception, or has returned something of the wrong kind."""


class Proposers(NamedTuple):
    """The user's proposers, and whether the built-in ones propose too."""

    own: Sequence[Proposer] = ()
    built_in: bool = True

    @classmethod
    def load(cls, specs: Sequence[str], built_in: bool = True) -> "Proposers":
        """Makes a proposer of each `FILE.py:CLASS` or `MODULE:CLASS`."""
        own = []
        for spec in specs:
            with _blaming(spec):
                own.append(load_class(spec, Proposer)())  # type: ignore[type-abstract]
        return cls(own, built_in)

    @property
    def identity(self) -> str:
        """A text for the key of stored outcomes. It changes with each proposer's class and file."""
        classes = [type(each) for each in self.own]
        files = [Path(inspect.getfile(each)).read_bytes() for each in classes]
        digests = [xxhash.xxh64_hexdigest(content) for content in files]
        return repr([[each.__name__ for each in classes], digests, self.built_in])


class ProposerCalls:
    """Asks the user's proposers for the tactics of one search, and times them."""

    def __init__(self, proposers: Proposers, index: LemmaIndex, session: Session) -> None:
        self.with_built_in = proposers.built_in
        self.seconds = 0.0  # that the calls have been charged: CPU time, or else the clock's
        self.waiting_seconds = 0.0  # the part of those that was no CPU time of this process
        self._proposers = proposers.own
        self._index = index
        self._session = session
        self._statement = functools.cache(index.statements.show)

    def tactics(self, goal: Goal, shortlist: Shortlist) -> list[Tactic]:
        """Returns what the proposers have for a subgoal, the likeliest first."""
        started, started_cpu = time.perf_counter(), time.process_time()
        shown = TacticGoal.shown(goal, self._session)
        lemmas = {lemma.name: self._statement(lemma.name) for lemma in shortlist.lemmas}
        probabilities: dict[str, float] = {}
        for proposer in self._proposers:
            for text, probability in _proposals(proposer, shown, lemmas).items():
                # A model's malformed tactic is one more that fails, and no fault of the proposer.
                with contextlib.suppress(ExpressionError):
                    expression = expression_in(text, self._index)
                    probabilities[expression] = max(probability, probabilities.get(expression, 0))
        cpu_seconds = time.process_time() - started_cpu
        waited = max(0.0, time.perf_counter() - started - cpu_seconds)
        self.seconds += cpu_seconds + waited
        self.waiting_seconds += waited
        return [
            Tactic("proposed", as_template(text), weight=probability)
            for text, probability in sorted(probabilities.items(), key=lambda pair: -pair[1])
            if probability >= _SMALLEST_PROBABILITY
        ]


def _proposals(proposer: Proposer, goal: TacticGoal, lemmas: dict[str, str]) -> dict[str, float]:
    """Calls a proposer, and checks what it returns."""
    caller = f"{type(proposer).__name__}.propose"
    with _blaming(f"{caller}, on `{goal.conclusion}`"):
        proposals: object = proposer.propose(goal, dict(lemmas))
    if not isinstance(proposals, Mapping):
        raise ProposerError(
            f"{caller} returned {reprlib.repr(proposals)}; it should return a dict such as "
            '{"ARITH_TAC": 0.5}'
        )
    checked = {}
    for text, probability in proposals.items():
        if not isinstance(text, str):
            raise ProposerError(f"{caller} gave the tactic {reprlib.repr(text)}, which is no str")
        if not isinstance(probability, numbers.Real) or not 0 <= float(probability) <= 1:
            raise ProposerError(
                f"{caller} gave {text!r} the probability {reprlib.repr(probability)}; "
                "it should be a float from 0 to 1"
            )
        checked[text] = float(probability)
    return checked


@contextlib.contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    """Turns an exception in the user's code into one line, with the place where it was raised."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if place.filename == __file__ else f" ({place.filename}: line {place.lineno})"
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise ProposerError(f"{culprit}: {cause}{where}") from error
