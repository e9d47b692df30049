"""Asks a HOL Light for what the hammer may use beside its named theorems.

Those are the facts that `define_type` keeps without a name, and the user's own tactics.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from prooftrace.formats.statements import Statement, Statements
from prooftrace.hammer.api.expressions import compacted
from prooftrace.hammer.shapes import constants_of
from prooftrace.hammer.theories import LOGIC
from prooftrace.hol.terms import Term
from prooftrace.hol_light.described import goals_in
from prooftrace.hol_light.session import Limit, Session
from prooftrace.hol_light.tactic_proofs.reader import TacticProofs
from utils.errors import InputError

_LIMIT = Limit.only(seconds=10.0)
_DATATYPE_FACTS = ("distinctness", "injectivity", "cases")
_HAVE_NAMED_FACTS = {"num", "list", "prod", "char", "1", "bool"}


class Procedure(NamedTuple):
    """A tactic or a conversion that a loaded file defines, and that its proofs use."""

    name: str
    is_tactic: bool
    uses: tuple[tuple[str, tuple[str, ...]], ...]  # each a theorem, and the constants at stake


class Steering(NamedTuple):
    """What the user has named to be tried first, as OCaml text, and their files' procedures."""

    lemmas: tuple[str, ...] = ()
    tactics: tuple[str, ...] = ()
    conversions: tuple[str, ...] = ()
    procedures: tuple[Procedure, ...] = ()


def with_datatype_facts(session: Session, statements: Statements) -> Statements:
    """Adds theorems such as `injectivity "tree"`, each after the first that has its constructors.

    A fact rests on whatever that theorem does.
    """
    waiting = list(_datatype_facts(session, statements))
    theorems = {}
    for name, theorem in statements.theorems.items():
        theorems[name] = theorem
        if waiting and (name.endswith("_INDUCT") or not theorem.file):
            constants = set(constants_of([theorem.conclusion]))
            for fact, constructors in [each for each in waiting if each[1] <= constants]:
                theorems[fact.name] = fact._replace(file=theorem.file, axioms=theorem.axioms)
                waiting.remove((fact, constructors))
    theorems |= {fact.name: fact for fact, _ in waiting}
    return replace(statements, theorems=theorems)


def _datatype_facts(
    session: Session, statements: Statements
) -> Iterator[tuple[Statement, set[str]]]:
    """Yields each fact with the constructors that it mentions."""
    for ty in _strings(session, "List.map (fun (name,_) -> name) (!inductive_type_store)") or ():
        if ty in _HAVE_NAMED_FACTS:
            continue
        for function in _DATATYPE_FACTS:
            name = f'{function} "{ty}"'
            reply = session.attempt("statement", _LIMIT, name)
            if reply.verdict == "done":  # A type with one constructor has no distinctness.
                [goal] = goals_in(reply, statements.theory)
                sequent = frozenset[Term](), goal.conclusion
                fact = Statement(name, file="", sequent=sequent, binder_names=[], uses=())
                yield fact, set(constants_of([goal.conclusion])) - LOGIC


def registered(session: Session) -> Steering:
    """Returns what the user has listed in `hammer_tactics` and `hammer_conversions`."""
    return Steering(
        tactics=_listed(session, "hammer_tactics", "tactic"),
        conversions=_listed(session, "hammer_conversions", "conv"),
    )


def own_procedures(
    session: Session, statements: Statements, proofs: TacticProofs
) -> tuple[Procedure, ...]:
    """Returns the procedures of the loaded files, with where their recorded proofs use them."""
    has_own = any(not proof.in_core for proof in proofs)
    described = _strings(session, "Goals.own_procedures ()") if has_own else None
    kinds = dict(map(str.split, described or ()))
    uses: dict[str, dict[tuple[str, tuple[str, ...]], None]] = {}
    for proof, tactic in proofs.tactics() if kinds else ():
        if proof.in_core or proof.name not in statements.theorems:
            continue
        words = set(re.findall(r"[\w']+", tactic.text))
        for name in sorted(words.intersection(kinds).difference(tactic.local_names)):
            # A rule that is given a term is used for that term, whatever the theorem says.
            quoted = words.intersection(statements.theory.constants) if "`" in tactic.text else None
            constants = quoted or constants_of([statements.theorems[proof.name].conclusion])
            uses.setdefault(name, {})[proof.name, tuple(sorted(constants))] = None
    return tuple(Procedure(name, kinds[name] == "tactic", tuple(uses[name])) for name in uses)


def _listed(session: Session, name: str, ty: str) -> tuple[str, ...]:
    if not _has_type(session, name, "_"):
        return ()
    listed = _strings(session, name)
    if listed is None:
        raise InputError(f'{name} should be a list of strings, such as ["MY_{ty[:4].upper()}"]')
    for text in listed:
        if not _has_type(session, text, ty):
            raise InputError(f"{name} lists {text}, which is not defined or is no {ty}")
    return tuple(map(compacted, listed))


def steered(
    session: Session, steering: Steering, names: Sequence[str], theorems: Container[str]
) -> Steering:
    """Returns the steering with more names, each of one of the theorems, a tactic or a conv."""
    for name in names:
        if name in theorems:
            steering = steering._replace(lemmas=(*steering.lemmas, name))
        elif _has_type(session, name, "tactic"):
            steering = steering._replace(tactics=(*steering.tactics, compacted(name)))
        elif _has_type(session, name, "conv"):
            steering = steering._replace(conversions=(*steering.conversions, compacted(name)))
        elif _has_type(session, name, "thm"):
            raise InputError(
                f"{name} is no lemma here: it comes later, has a hypothesis or no plain name, "
                "or rests on an added axiom"
            )
        else:
            raise InputError(f"no theorem, tactic or conversion is named {name}")
    return steering


def _has_type(session: Session, text: str, ty: str) -> bool:
    return _strings(session, f"let _ = (fun () -> (({text}) : {ty})) in []") is not None


def _strings(session: Session, text: str) -> list[str] | None:
    """Evaluates OCaml text as a list of strings, or returns None if it is none."""
    reply = session.attempt("strings", _LIMIT, text)
    if reply.verdict != "done":
        return None
    return [field.decode(errors="replace") for field in reply.fields]
