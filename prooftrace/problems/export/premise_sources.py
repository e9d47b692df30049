"""Works out which of a library's theorems a script can get from a running HOL Light, and how."""

import contextlib
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from prooftrace.formats.library import Library, Named
from prooftrace.formats.nodes import moved
from prooftrace.formats.statements import core_statements
from prooftrace.hol.kernel import Sequent
from prooftrace.hol.limits import LogicError
from prooftrace.hol.substitution import body_at
from prooftrace.hol.terms import Abs, Comb, Const, Constant, Term, mk_var

_INVENTED = re.compile(r"_[1-9][0-9]*")
_PART_OF_THE_CORE = re.compile(r"HOL Light [^:]*: the core through ")
_OCAML_NAME = re.compile(r"([A-Z][\w']*\.)*[A-Za-z_][\w']*", re.ASCII)

# Where the core keeps the theorems of the types that it defines by the kernel's own principle.
_CORE_PAIRS = {
    "num": "num_tydef",
    "recspace": "recspace_tydef",
    "hreal": "hreal_tybij",
    "real": "real_tybij",
}


class Bijection(NamedTuple):
    """One of the two theorems of a type's definition."""

    type_name: str
    pair: str | None
    is_second: bool


class PremiseSources:
    """The OCaml expression, if there is one, that gives each of a library's theorems.

    `define_type` throws its type's definition away, and all that rests on it is lost with it.
    But a later proof often starts from a named theorem without its quantifiers, whose first
    derivation lies inside that theorem's own proof. Such a step is taken from the name.
    """

    def __init__(self, library: Library, positions: Mapping[Sequent, int]) -> None:
        self.names = _usable_names(library)
        self.bijections: dict[Sequent, Bijection] = {}
        self._specialised: dict[int, str] = {}
        self._latest: dict[int, float] = {}  # the last named step that a lost one is taken from
        self._read_definitions(library, positions)
        bare = {
            positions.get(_specialised(named)): named.step
            for named in reversed(library.named)
            if named.step in self.names
        }
        latest = self._latest
        for position, (_, left, right, _) in enumerate(library.steps):
            if position in self.names:
                latest.pop(position, None)
            elif left in latest or right in latest:
                latest[position] = max(latest.get(left, 0), latest.get(right, 0))
                if latest[position] == math.inf and position in bare:
                    latest[position] = bare[position]
                    self._specialised[position] = f"(SPEC_ALL {self.names[bare[position]]})"

    def expression(self, position: int) -> str | None:
        return self.names.get(position) or self._specialised.get(position)

    def is_available(self, premise: int, goal: int) -> bool:
        """Returns whether a script can get the premise without using the goal or a later step."""
        return self._latest.get(premise, -1) < goal

    def _read_definitions(self, library: Library, positions: Mapping[Sequent, int]) -> None:
        given = iter(library.given)
        for _, kind, names, argument in library.declarations:
            if kind in ("axiom", "definition"):
                next(given)
            elif kind == "type_definition":
                assert isinstance(argument, int)
                pair = _CORE_PAIRS.get(names[0])
                witness = library.theorems[argument].conclusion
                for is_second, theorem in ((False, next(given)), (True, next(given))):
                    if pair or _is_chosen(witness):
                        self.bijections[theorem] = Bijection(names[0], pair, is_second)
                    elif theorem in positions:
                        self._latest[positions[theorem]] = math.inf


def constructors(library: Library) -> dict[str, str]:
    """Returns each constructor's name by the invented name behind it, such as `_2128`.

    A script cannot use the invented name, since other work in the session would change it.
    """
    return {
        value.constant.name: names[0]
        for _, kind, names, value in library.declarations
        if kind == "definition"
        and type(value) is Const
        and _INVENTED.fullmatch(value.constant.name)
    }


def _usable_names(library: Library) -> dict[int, str]:
    """Returns, by step, the names that still mean that theorem in a running HOL Light.

    A recording of a part of the core cannot know which names the rest binds again, so the shipped
    statements decide. They may be of another release, which words a theorem differently.
    """
    core = core_statements().theorems
    core_files = {statement.file for statement in core.values()}
    has_own_files = any(Path(file).is_absolute() for file in library.files)
    has_whole_core = not _PART_OF_THE_CORE.match(library.source)

    def still_means(named: Named) -> bool:
        # A user's file may be called lists.ml too.
        is_own = named.file not in core_files or (has_own_files and not named.background)
        if is_own or has_whole_core:
            return True
        if named.name in core and core[named.name].file == named.file:
            return True
        with contextlib.suppress(KeyError, LogicError):
            return moved([core[named.name].sequent], library.theory) == [named.statement]
        return False

    return {
        named.step: label
        for label, named in reversed(library.labelled().items())
        if _OCAML_NAME.fullmatch(label) and still_means(named)
    }


def _specialised(named: Named) -> Sequent:
    """Returns the statement without its outer quantifiers, as SPEC_ALL would give it."""
    hypotheses, term = named.statement
    for name in named.binder_names:
        match term:
            case Comb(function=Const(constant=Constant(name="!")), argument=Abs() as binder):
                term = body_at(binder, mk_var(name, binder.domain))
            case _:
                break
    return hypotheses, term


def _is_chosen(witness: Term) -> bool:
    """Returns whether it is `P ((@) P)`: that marks `new_type_definition`, whose result is kept."""
    match witness:
        case Comb(argument=Comb(function=Const(constant=Constant(name="@")), argument=predicate)):
            return predicate is witness.function
    return False
