"""Types and terms as a ProofTrace dump spells them.

    type  v[NAME]        c[NAME][[TYPE][TYPE]...]
    term  v(NAME)(TYPE)  c(NAME)(TYPE)  C(FUNCTION)(ARGUMENT)  A(VARIABLE)(BODY)

A dump shares nothing, so nearly all of it repeats what stood a few lines earlier. The reader
remembers recent spellings, and steps over a part that is spelled as the expected term was.
"""

import re

from prooftrace.formats.library import Library
from prooftrace.formats.lines import MalformedError
from prooftrace.hol.limits import any_depth
from prooftrace.hol.substitution import body_at, mk_abs
from prooftrace.hol.terms import Abs, Comb, Term, Var, mk_comb, mk_const, mk_var
from prooftrace.hol.types import BOOL, Type, mk_fun, mk_type, mk_vartype

_TYPED = r"\)\([vc]\[[^()]*+\)"  # From the end of a name to the end of its type.
_LEAF = re.compile(r"([vc])\((.*?)\)\(([vc]\[[^()]*+)\)", re.DOTALL)
_TYPE_HEAD = re.compile(r"([vc])\[([^\]]*+)\]")
_BINDER = re.compile(rf"A\(v\((.*?){_TYPED}", re.DOTALL)
_EQUATION = rf"C\(C\(c\(={_TYPED}\)\("
_DEFINITION = re.compile(rf"{_EQUATION}c\((?>.*?{_TYPED})\)\)\((.*)\)", re.DOTALL)
_ROUND_TRIP = re.compile(
    rf"{_EQUATION}C\(c\((?>(.*?){_TYPED})\)\(C\(c\((?>(.*?){_TYPED})\)\(v\(a\)\(c\[([^\]]*+)\]",
    re.DOTALL,
)

# Limits of the cache of spellings, in characters: for one term, and for all.
_LONGEST_REMEMBERED = 2**14
_MEMORY = 2**26

_ANY = mk_vartype("A")
_CHOICE = mk_fun(mk_fun(_ANY, BOOL), _ANY)


def binder_names(text: str) -> list[str]:
    return _BINDER.findall(text)


def defined_value(text: str) -> str:
    """Return the `t` of `c = t`, which has to be read before there is a `c`."""
    if (found := _DEFINITION.fullmatch(text)) is None:
        raise MalformedError("a definition is not of the form c = t")
    return found[1]


def defined_names(text: str) -> list[str]:
    """Return the names of the type, abs and rep in `abs (rep a) = a`."""
    if (found := _ROUND_TRIP.match(text)) is None:
        raise MalformedError("a type definition does not start with abs (rep a) = a")
    return [found[3], found[1], found[2]]


class TermReader:
    """Reads a dump's types and terms into a library's theory.

    A dump leaves out `new_type` and `new_constant`, so a name is declared when first used.
    That use need not be the most general one, so the constant may have any type. It cannot be
    defined later, and so nothing follows about it but from axioms.
    """

    def __init__(self, library: Library) -> None:
        self._library = library
        self._types: dict[str, Type] = {}
        self._terms: dict[str, Term] = {}
        self._spellings: dict[Term | None, str] = {}
        self._remembered = 0

    @any_depth
    def read_type(self, text: str) -> Type:
        if text not in self._types:
            ty, end = self._type(text, 0)
            _require_end(text, end)
            self._types[text] = ty
        return self._types[text]

    @any_depth
    def read_term(self, text: str, expected: Term | None = None) -> Term:
        """Return the term that the text spells. `expected` only saves time if it is right."""
        if self._remembered > _MEMORY:
            self._types.clear()
            self._terms.clear()
            self._spellings.clear()
            self._remembered = 0
        term = self._terms.get(text)
        if term is None:
            term, end = self._term(text, 0, expected)
            _require_end(text, end)
        return term

    def _term(self, text: str, start: int, expected: Term | None) -> tuple[Term, int]:
        """Read the term at `start`, and return it with the offset of its end."""
        spelling = self._spellings.get(expected)
        if expected and spelling and text.startswith(spelling, start):
            return expected, start + len(spelling)
        term: Term
        if text.startswith("C(", start):
            like = expected if type(expected) is Comb else None
            function, end = self._term(text, start + 2, like and like.function)
            argument, end = self._term(text, _after(")(", text, end), like and like.argument)
            term, end = mk_comb(function, argument), _after(")", text, end)
        elif text.startswith("A(v", start):
            variable, end = self._leaf(text, start + 2)
            assert type(variable) is Var
            inner = None
            if type(expected) is Abs and expected.domain is variable.type:
                inner = body_at(expected, variable)
            body, end = self._term(text, _after(")(", text, end), inner)
            term, end = mk_abs(variable, body), _after(")", text, end)
        else:
            term, end = self._leaf(text, start)
        if end - start <= _LONGEST_REMEMBERED:
            self._spellings[term] = spelling = text[start:end]
            self._terms[spelling] = term
            self._remembered += end - start
        return term, end

    def _leaf(self, text: str, start: int) -> tuple[Term, int]:
        if (found := _LEAF.match(text, start)) is None:
            raise _unexpected(text, start)
        if known := self._terms.get(found[0]):
            return known, found.end()
        kind, name, type_text = found.groups()
        ty = self.read_type(type_text)
        if kind == "v":
            return mk_var(name, ty), found.end()
        constants = self._library.theory.constants
        if name not in constants:
            self._library.declare("constant", [name], _CHOICE if name == "@" else _ANY)
        return mk_const(constants[name], ty), found.end()

    def _type(self, text: str, start: int) -> tuple[Type, int]:
        if (found := _TYPE_HEAD.match(text, start)) is None:
            raise _unexpected(text, start)
        kind, name = found.groups()
        if kind == "v":
            return mk_vartype(name), found.end()
        arguments = []
        end = _after("[", text, found.end())
        while text.startswith("[", end):
            argument, end = self._type(text, end + 1)
            arguments.append(argument)
            end = _after("]", text, end)
        if name not in self._library.theory.types:
            self._library.declare("type", [name], len(arguments))
        return mk_type(self._library.theory.types[name], *arguments), _after("]", text, end)


def _after(wanted: str, text: str, start: int) -> int:
    """Return the offset after `wanted`, which must stand at `start`."""
    if not text.startswith(wanted, start):
        raise _unexpected(text, start)
    return start + len(wanted)


def _require_end(text: str, end: int) -> None:
    if end != len(text):
        raise _unexpected(text, end)


def _unexpected(text: str, start: int) -> MalformedError:
    what = f"goes on with {text[start : start + 20]!r}" if start < len(text) else "is cut short"
    return MalformedError(f"a term or a type {what} after {start:,} characters")
