"""Decodes the goals and theories that a resident HOL Light (goals.ml) describes in JSON."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from prooftrace.formats.statements import Statement, Statements, TheoremOrigin, core_origins
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.kernel import Sequent, Theory
from prooftrace.hol.limits import any_depth
from prooftrace.hol.notation import Alias, Infix, Notation
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import Term, mk_comb, mk_const, mk_var
from prooftrace.hol.types import mk_type, mk_vartype
from prooftrace.hol_light.session import Limit, Reply, Session
from utils.errors import InputError
from utils.log import log

_LATER_IN_THE_CORE = TheoremOrigin(file="hol.ml", uses=())
"""Stands in for the origin of a core theorem that the shipped statements do not have."""


class Goal(NamedTuple):
    """A goal of HOL Light's tactics: a conclusion to prove from assumptions."""

    conclusion: Term
    assumptions: tuple[Term, ...]  # the newest first
    packed: bytes  # as OCaml marshals it, to send back to HOL Light

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.conclusion, *self.assumptions


def goals_in(reply: Reply, theory: Theory) -> list[Goal]:
    """Return the goals that a request has made, such as a tactic's subgoals."""
    rows, (goals, _) = _decoded(reply)
    nodes = _nodes(rows, theory)
    return [
        Goal(nodes[conclusion], tuple(nodes[each] for each in assumptions), packed)
        for (conclusion, *assumptions), packed in zip(goals, reply.fields[1:], strict=True)
    ]


class DescribedGoals:
    """Goals in JSON, whose terms are built only when they are asked for."""

    def __init__(self, description: bytes, theory: Theory) -> None:
        self._rows, self._goals = json.loads(description.decode(errors="replace"))
        self._theory = theory
        self._nodes: dict[int, Any] = {}

    @any_depth
    def terms(self, number: int) -> tuple[Term, ...]:
        """Return one goal's conclusion, and then its assumptions."""
        return tuple(self._node(each) for each in self._goals[number])

    def _node(self, number: int) -> Any:
        node = self._nodes.get(number)
        if node is None:
            kind, name, *numbers = self._rows[number]
            parts = [self._node(each) for each in numbers]
            node = self._nodes[number] = _node(kind, name, parts, self._theory)
        return node


def axioms_in(reply: Reply, theory: Theory) -> list[Sequent]:
    """Return the added axioms that a proof has used."""
    rows, (_, axioms) = _decoded(reply)
    nodes = _nodes(rows, theory)
    return [(frozenset(), nodes[each]) for each in axioms]


def binder_names_in(reply: Reply) -> list[str]:
    """Return the names of the bound variables in the first goal's conclusion, from left to right.

    A term does not remember them.
    """
    rows, (goals, _) = _decoded(reply)
    return list(_binder_names(rows)[goals[0][0]])


def _binder_names(rows: list[list[Any]]) -> list[tuple[str, ...]]:
    """Return the names of the bound variables in each row's term, from left to right."""
    names: list[tuple[str, ...]] = []
    for row in rows:
        if row[0] == "comb":
            *_, function, argument = row
            names.append(names[function] + names[argument])
        elif row[0] == "abs":
            *_, variable, body = row
            _, variable_name, _ = rows[variable]
            names.append((variable_name, *names[body]))
        else:
            names.append(())
    return names


_Described = tuple[int, str, list[int], list[int]]
"""A theorem's age, its name, its conclusion and hypotheses, and the added axioms behind it."""


class _SessionTheory(NamedTuple):
    """The reply to the request `theory`. Each type and term is the number of a node."""

    core: list[str]  # the names that still mean what they did when the core had loaded
    theorems: list[_Described]  # those that were named after that
    untracked: int  # how many axioms were added before they could be tracked
    types: list[tuple[str, int]]  # each with its arity
    constants: list[tuple[str, int]]  # the oldest first
    binders: list[str]
    prefixes: list[str]
    infixes: list[tuple[str, int, str]]  # name, precedence, side
    aliases: list[tuple[str, str, int]]  # symbol, constant, type
    overloads: list[tuple[str, int]]

    def theory(self, rows: list[list[Any]]) -> Theory:
        theory = Theory()
        for name, arity in self.types:
            if name not in theory.types:
                theory.new_type(name, arity)
        types = _nodes(rows, theory, with_terms=False)
        for name, ty in self.constants:
            if name not in theory.constants:
                theory.new_constant(name, types[ty])
        return theory

    def notation(self, nodes: list[Any]) -> Notation:
        return Notation(
            infixes={name: Infix(level, side == "right") for name, level, side in self.infixes},
            binders=self.binders,
            prefixes=self.prefixes,
            aliases=[Alias(symbol, name, nodes[ty]) for symbol, name, ty in self.aliases],
            overloads={symbol: nodes[ty] for symbol, ty in self.overloads},
        )


@no_cycle_collection()
def statements_of(session: Session) -> Statements:
    """Return this HOL Light's theorems as it states them, in the order in which they were named.

    One of the core's has a file, and a user's has none.
    """
    reply = session.attempt("theory", Limit.only())
    if reply.verdict != "done":
        raise InputError(f"HOL Light could not list its theorems: {reply.reason}")
    rows, pairs = _decoded(reply)
    described = _SessionTheory(**dict(pairs))
    if described.untracked:
        log.warning(
            "an axiom was added before hammer.ml was loaded, so any theorem of yours may rest on "
            "it; load hammer.ml first, and the honest ones are lemmas"
        )
    theory = described.theory(rows)
    nodes = _nodes(rows, theory)
    core_rows, core = _decoded(reply, field=1)
    unchanged = set(described.core)
    theorems = {}
    origins = core_origins()
    for theorem in _statements(core, core_rows, _nodes(core_rows, theory)):
        if theorem.name in unchanged:
            file, uses = origins.get(theorem.name, _LATER_IN_THE_CORE)
            earlier = tuple(name for name in uses if name in theorems)
            theorems[theorem.name] = theorem._replace(file=file, uses=earlier)
    theorems |= {each.name: each for each in _statements(described.theorems, rows, nodes)}
    return Statements("a running HOL Light", theory, described.notation(nodes), theorems)


def _statements(
    theorems: list[_Described], rows: list[list[Any]], nodes: list[Any]
) -> Iterator[Statement]:
    """Yield the theorems that have no hypothesis, the oldest first."""
    binder_names = _binder_names(rows)
    for _, name, (conclusion, *hypotheses), added in sorted(theorems):
        if not hypotheses:
            yield Statement(
                name=name,
                file="",
                sequent=(frozenset(), nodes[conclusion]),
                binder_names=list(binder_names[conclusion]),
                uses=(),
                axioms=tuple((frozenset(), nodes[each]) for each in added),
            )


def _decoded(reply: Reply, field: int = 0) -> Any:
    """Return a reply's rows of nodes, and the description that refers to them by number."""
    return json.loads(reply.fields[field].decode(errors="replace"))


def _nodes(rows: list[list[Any]], theory: Theory, with_terms: bool = True) -> list[Any]:
    """Build the type or the term of each row. A type operator that is new is declared."""
    nodes: list[Any] = []
    for kind, name, *numbers in rows:
        if with_terms or kind.startswith("ty"):
            nodes.append(_node(kind, name, [nodes[number] for number in numbers], theory))
        else:
            nodes.append(None)
    return nodes


def _node(kind: str, name: str, parts: list[Any], theory: Theory) -> Any:
    if kind == "comb":
        return mk_comb(*parts)
    if kind == "abs":
        return mk_abs(*parts)
    if kind == "var":
        return mk_var(name, *parts)
    if kind == "const":
        return mk_const(theory.constants[name], *parts)
    if kind == "tyvar":
        return mk_vartype(name)
    return mk_type(theory.types.get(name) or theory.new_type(name, len(parts)), *parts)
