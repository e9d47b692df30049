"""Turns a finished search, and the author's proof of its theorem, into a SavedSearch."""

import functools
import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from prooftrace.formats.statements import Statements
from prooftrace.hammer.graph import Edge
from prooftrace.hammer.prover import Hammer, HammerResult
from prooftrace.hammer.tactics import Z3_KINDS
from prooftrace.hammer.traces.saved import (
    AttemptOutcome,
    AuthorProof,
    AuthorStep,
    SavedAttempt,
    SavedSearch,
    SavedSubgoal,
)
from prooftrace.hol.printer import Printer
from prooftrace.hol.terms import Term
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Session
from prooftrace.hol_light.tactic_proofs.reader import RecordedStep, TacticProof, proofs_of
from prooftrace.problems.dataset.splits import Outlines


class Authored(NamedTuple):
    """A theorem's recorded proof, with its decoded steps."""

    proof: TacticProof
    root: RecordedStep


def authored(
    session: Session, statements: Statements, goal: Goal, names: Collection[str | None]
) -> Authored | None:
    """Returns the newest recorded proof of this goal under one of these names, if there is one."""
    outline = Outlines().of  # Invented type variables differ from one parse to the next.
    wanted = outline((frozenset(), goal.conclusion))
    for proof in reversed(list(proofs_of(session))):
        if proof.tactics and any(name in names for name in proof.names):
            root = proof.root(session, statements.theory)
            if outline((frozenset(), root.goal.conclusion)) == wanted:
                return Authored(proof, root)
    return None


def saved_with_author(hammer: Hammer, result: HammerResult, name: str | None) -> SavedSearch:
    """Returns a search, with the proof of the theorem `name` or of one that states the goal."""
    goal = result.search.root.goal
    with hammer.connect() as session:
        author = authored(session, hammer.index.statements, goal, [name, result.known_as])
    return saved_search(result, author.proof.name if author else "", author)


def saved_search(result: HammerResult, name: str, author: Authored | None) -> SavedSearch:
    """Describes every subgoal and attempt of a search in text."""
    search = result.search
    show = functools.cache(Printer(search.index.statements.notation).term)
    terms = _TermTable(show)
    nodes = [search.root, *(node for node in search.nodes if node is not search.root)]
    numbers = {node: number for number, node in enumerate(nodes)}
    in_proof = set(search.proof_edges()) if result.script else set()
    subgoals = [
        SavedSubgoal(
            conclusion=terms.number(node.goal.conclusion),
            assumptions=terms.assumptions(node.goal),
            proved=node.proof is not None,
        )
        for node in nodes
    ]
    attempts = [
        SavedAttempt(
            subgoal=numbers[edge.node],
            kind=edge.candidate.tactic.kind,
            tactic=_tactic_text(edge, lambda term: f"`{show(term)}`"),
            asks_z3=edge.candidate.tactic.kind in Z3_KINDS,
            prior=math.exp(edge.candidate.log_prior),
            cost=edge.candidate.cost,
            effort=edge.effort,
            outcome=_outcome(edge),
            subgoals=[numbers[node] for node in edge.subgoals or ()],
            in_proof=edge in in_proof,
        )
        for edge in search.edges
    ]
    author_proof = _author_proof(author, terms) if author else None
    is_false = result.counterexample is not None
    return SavedSearch(
        name=name,
        outcome="proved" if result.script else "false" if is_false else "not proved",
        script=result.script,
        seconds=result.seconds,
        terms=terms.texts(),
        subgoals=subgoals,
        attempts=attempts,
        author=author_proof,
    )


class _TermTable:
    """Numbers the texts of terms, which many subgoals share."""

    def __init__(self, show: Callable[[Term], str]) -> None:
        self._show = show
        self._numbers: dict[str, int] = {}

    def number(self, term: Term) -> int:
        return self._numbers.setdefault(self._show(term), len(self._numbers))

    def assumptions(self, goal: Goal) -> list[int]:
        return [self.number(term) for term in reversed(goal.assumptions)]

    def texts(self) -> list[str]:
        return list(self._numbers)


def _tactic_text(edge: Edge, quote: Callable[[Term], str]) -> str:
    tactic = edge.candidate.tactic
    if tactic.kind in Z3_KINDS:
        return "; ".join(lemma.text(quote) for lemma in tactic.lemmas)
    return tactic.text(quote)


def _outcome(edge: Edge) -> AttemptOutcome:
    if edge.verdict != "done":
        return edge.verdict
    return "no progress" if edge.subgoals is None else "progress"


def _author_proof(author: Authored, terms: _TermTable) -> AuthorProof:
    steps = list(author.root.walk())
    parents = {child: number for number, step in enumerate(steps) for child in step.children}
    rows = [
        AuthorStep(
            conclusion=terms.number(step.goal.conclusion),
            assumptions=terms.assumptions(step.goal),
            tactic=step.tactic.text.encode(errors="replace").decode(),
            parent=parents.get(step),
        )
        for step in steps
    ]
    proof = author.proof
    return AuthorProof(name=proof.name, file=proof.file.name, line=proof.line, steps=rows)
