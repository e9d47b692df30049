"""Goals and theories, from the descriptions that goals.ml gives."""

import json
from collections.abc import Iterator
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
    conclusion: Term
    assumptions: tuple[Term, ...]  # the newest first
    packed: bytes  # for HOL Light

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.conclusion, *self.assumptions


def goals_in(reply: Reply, theory: Theory) -> list[Goal]:
    rows, (goals, _) = _decoded(reply)
    nodes = _nodes(rows, theory)
    return [
        Goal(nodes[conclusion], tuple(nodes[each] for each in assumptions), packed)
        for (conclusion, *assumptions), packed in zip(goals, reply.fields[1:], strict=True)
    ]


def axioms_in(reply: Reply, theory: Theory) -> list[Sequent]:
    """The added axioms that a proof has used."""
    rows, (_, axioms) = _decoded(reply)
    nodes = _nodes(rows, theory)
    return [(frozenset(), nodes[each]) for each in axioms]


def binder_names_in(reply: Reply) -> list[str]:
    """Of the first goal's conclusion, from left to right. A term does not remember them."""
    rows, (goals, _) = _decoded(reply)

    def names(waiting: list[int]) -> Iterator[str]:
        while waiting:
            kind, _, *parts = rows[waiting.pop()]
            if kind == "abs":
                yield rows[parts[0]][1]
            if kind in ("abs", "comb"):
                waiting += reversed(parts)

    return list(names(goals[0][:1]))


@no_cycle_collection()
def statements_of(session: Session) -> Statements:
    """The core's theorems that this HOL Light has, and then those of the user."""
    reply = session.attempt("theory", Limit.only())
    if reply.verdict != "done":
        raise InputError(f"HOL Light could not list its theorems: {reply.reason}")
    core = Statements.read(CORE)
    rows, pairs = _decoded(reply)
    told, theory = dict(pairs), core.theory
    types = _nodes(rows, theory, with_terms=False)
    for name, ty in told["constants"]:
        if name not in theory.constants:
            theory.new_constant(name, types[ty])
    nodes, kept, own = _nodes(rows, theory), set(told["core"]), {}
    for _, name, (conclusion, *hypotheses), added in sorted(told["theorems"]):
        sequent = frozenset(nodes[each] for each in hypotheses), nodes[conclusion]
        axioms = tuple((frozenset[Term](), nodes[each]) for each in added)
        if name in core.theorems and core.theorems[name].sequent == sequent and not axioms:
            kept.add(name)
        elif not hypotheses:
            own[name] = Statement(name, "", sequent, [], (), axioms)
    if told["untracked"]:
        log.warning(
            "an axiom was added before hammer.ml was loaded, so any theorem of yours may rest on "
            "it; load hammer.ml first, and the honest ones are lemmas"
        )
    notation = Notation(
        {name: Infix(precedence, side == "right") for name, precedence, side in told["infixes"]},
        told["binders"],
        told["prefixes"],
        [Alias(symbol, name, nodes[ty]) for symbol, name, ty in told["aliases"]],
        {symbol: nodes[ty] for symbol, ty in told["overloads"]},
    )
    theorems = {name: each for name, each in core.theorems.items() if name in kept}
    return Statements(core.source, theory, notation, theorems | own)


def _decoded(reply: Reply) -> Any:
    return json.loads(reply.fields[0].decode(errors="replace"))


def _nodes(rows: list[list[Any]], theory: Theory, with_terms: bool = True) -> list[Any]:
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
        else:
            nodes.append((mk_comb if kind == "comb" else mk_abs)(*parts))
    return nodes
