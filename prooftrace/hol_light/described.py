"""Decodes the goals and theories that a resident HOL Light (goals.ml) describes in JSON."""

import json
from typing import Any, NamedTuple

from prooftrace.formats.statements import CORE, Statement, Statements
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.kernel import Sequent, Theory
from prooftrace.hol.notation import Alias, Infix, Notation
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import Term, mk_comb, mk_const, mk_var
from prooftrace.hol.types import mk_type, mk_vartype
from prooftrace.hol_light.session import Limit, Reply, Session
from utils.errors import InputError
from utils.log import log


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
    names = []
    waiting = goals[0][:1]
    while waiting:
        kind, _, *parts = rows[waiting.pop()]
        if kind == "abs":
            _, variable_name, *_ = rows[parts[0]]
            names.append(variable_name)
        if kind in ("abs", "comb"):
            waiting += reversed(parts)
    return names


class _SessionTheory(NamedTuple):
    """The reply to the request `theory`. Each type and term is the number of a node."""

    core: list[str]  # the names that still mean what they did when the core had loaded
    theorems: list[tuple[int, str, list[int], list[int]]]  # age, name, sequent, added axioms
    untracked: int  # how many axioms were added before they could be tracked
    constants: list[tuple[str, int]]
    binders: list[str]
    prefixes: list[str]
    infixes: list[tuple[str, int, str]]  # name, precedence, side
    aliases: list[tuple[str, str, int]]  # symbol, constant, type
    overloads: list[tuple[str, int]]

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
    """Return the core's theorems that this HOL Light has, and then those of the user."""
    reply = session.attempt("theory", Limit.only())
    if reply.verdict != "done":
        raise InputError(f"HOL Light could not list its theorems: {reply.reason}")
    core = Statements.read(CORE)
    theory = core.theory
    rows, pairs = _decoded(reply)
    described = _SessionTheory(**dict(pairs))
    types = _nodes(rows, theory, with_terms=False)
    for name, ty in described.constants:
        if name not in theory.constants:
            theory.new_constant(name, types[ty])
    nodes = _nodes(rows, theory)
    from_core = set(described.core)
    own = {}
    for _, name, (conclusion, *hypotheses), added in sorted(described.theorems):
        sequent = frozenset(nodes[each] for each in hypotheses), nodes[conclusion]
        axioms = tuple((frozenset[Term](), nodes[each]) for each in added)
        if name in core.theorems and core.theorems[name].sequent == sequent and not axioms:
            from_core.add(name)
        elif not hypotheses:
            own[name] = Statement(
                name, file="", sequent=sequent, binder_names=[], uses=(), axioms=axioms
            )
    if described.untracked:
        log.warning(
            "an axiom was added before hammer.ml was loaded, so any theorem of yours may rest on "
            "it; load hammer.ml first, and the honest ones are lemmas"
        )
    theorems = {name: each for name, each in core.theorems.items() if name in from_core}
    return Statements(core.source, theory, described.notation(nodes), theorems | own)


def _decoded(reply: Reply) -> Any:
    """Return a reply's rows of nodes, and the description that refers to them by number."""
    return json.loads(reply.fields[0].decode(errors="replace"))


def _nodes(rows: list[list[Any]], theory: Theory, with_terms: bool = True) -> list[Any]:
    """Build the type or the term of each row. A type operator that is new is declared."""
    nodes: list[Any] = []
    for kind, name, *numbers in rows:
        parts = [nodes[number] for number in numbers]
        if kind == "tyvar":
            nodes.append(mk_vartype(name))
        elif kind == "tyapp":
            operator = theory.types.get(name) or theory.new_type(name, len(parts))
            nodes.append(mk_type(operator, *parts))
        elif not with_terms:
            nodes.append(None)
        elif kind == "var":
            nodes.append(mk_var(name, *parts))
        elif kind == "const":
            nodes.append(mk_const(theory.constants[name], *parts))
        elif kind == "comb":
            nodes.append(mk_comb(*parts))
        else:
            nodes.append(mk_abs(*parts))
    return nodes
