"""Gathers the rewrites that compute with a goal's functions: all that their definitions give."""

import functools
from collections.abc import Iterable, Iterator, Set

from prooftrace.hammer.lemmas.definitions import Function
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import Lemma, cite_as_rewrites
from prooftrace.hammer.shapes import constants_of, head_of, is_variable, spine, type_name
from prooftrace.hammer.tactics import Citation
from prooftrace.hammer.theories import LOGIC, NUM, NUMERALS
from prooftrace.hol.terms import Term, subterms

_MAX_FUNCTIONS = 24
_MAX_LEMMAS = 24  # beside the definitions, the latest first
_NAMED_FACTS = {"list": ("NOT_CONS_NIL", "CONS_11"), "prod": ("PAIR_EQ",)}


class OwnTheory:
    """The functions and relations that some terms rest on, and what is known of them.

    It follows the definitions of the constants that are little known, as a user's own are, and
    those that take a datatype apart.
    """

    def __init__(self, terms: Iterable[Term], index: LemmaIndex) -> None:
        self._index = index
        terms = list(terms)
        self.constants = dict.fromkeys(constants_of(terms))
        self.functions: dict[str, Function] = {}
        waiting = list(self.constants)
        for name in waiting:  # It grows as it is read.
            function = index.function(name)
            if function and len(self.functions) < _MAX_FUNCTIONS and self._follows(name, function):
                self.functions[name] = function
                waiting += [each for each in function.lemma.constants if each not in self.constants]
                self.constants |= dict.fromkeys(function.lemma.constants)
        self.rewrites = functools.cache(self._rewrites)
        self.relations = {
            name: relation
            for name in self.constants
            if (relation := index.relation(name)) and index.is_little_known(name)
        }
        statements = [each.statement for each in self._equations_and_rules()]
        self._types = {type_name(part.type): None for part in subterms(*terms, *statements)}

    def _follows(self, name: str, function: Function) -> bool:
        if name in NUM | NUMERALS or not self._index.may_help(function.lemma, set(self.constants)):
            return False
        heads = {head_of(each) for clause in function.clauses for each in clause.patterns}
        takes_apart = bool(heads & self._index.constructors - {"SUC", ","})
        return takes_apart or self._index.is_own(name)

    def definitions(self) -> list[Lemma]:
        """Returns the functions' equations, the relations' rules, and the facts of datatypes."""
        return list(dict.fromkeys([*self._equations_and_rules(), *self.datatype_facts()]))

    def _equations_and_rules(self) -> list[Lemma]:
        rules = [each.rules for each in self.relations.values() if each.rules]
        return [*(each.lemma for each in self.functions.values()), *rules]

    def datatype_facts(self) -> list[Lemma]:
        """Returns the theorems that tell the constructors of the terms' types apart."""
        names = [f'{fact} "{ty}"' for ty in self._types for fact in ("distinctness", "injectivity")]
        names += [name for ty in self._types for name in _NAMED_FACTS.get(ty, ())]
        return [self._index[name] for name in names if name in self._index]

    def _rewrites(self, unfolding: bool = False) -> tuple[Citation, ...]:
        """Cites all that is safe to simplify with. `unfolding` adds definitions without cases."""
        definitions = [
            lemma
            for lemma in self.definitions()
            if lemma.terminates and (unfolding or not lemma.defines)
        ]
        lemmas = [each for each in dict.fromkeys(self._lemmas()) if each not in definitions]
        forwards = [each for each in lemmas if not _associates_left(each)]
        backwards = [each.citation._replace(rule="GSYM") for each in lemmas if each not in forwards]
        return (*cite_as_rewrites([*definitions, *forwards[:_MAX_LEMMAS]]), *backwards)

    def _lemmas(self) -> Iterator[Lemma]:
        """Yields the rewrites about the functions and relations, the user's before the core's."""
        index = self._index
        known = {*self.constants, *LOGIC, *NUMERALS}
        names = sorted([*self.functions, *self.relations], key=lambda name: not index.is_own(name))
        inverting = {each.cases for each in self.relations.values()}
        for name in names:
            for lemma in reversed(index.mentioning(name)):
                if not lemma.may_rewrite(known) or lemma in inverting or lemma.defines:
                    continue
                is_safe = lemma.terminates and not (lemma.permutes or lemma.needs_guess)
                is_about_it = any(name in rule.needs for rule in lemma.rules)
                is_wanted = index.is_own(name) or _distributes(lemma, self.functions.keys())
                if is_safe and is_about_it and is_wanted and not lemma.induction:
                    yield lemma


def _distributes(lemma: Lemma, functions: Set[str]) -> bool:
    """Whether it is one equation for a function of another, as of `LENGTH (APPEND l m)`."""
    [rule, *others] = lemma.rules
    if others or rule.conditions or not rule.right or head_of(rule.left) not in functions:
        return False
    inner = [each for each in spine(rule.left)[1] if not is_variable(each)]
    is_flat = all(is_variable(part) for each in inner for part in spine(each)[1])
    return len(inner) == 1 and is_flat and head_of(inner[0]) in {*functions, "NIL"}


def _associates_left(lemma: Lemma) -> bool:
    """Whether it reads `f x (f y z) = f (f x y) z`. Recursion equations need the other way."""
    [rule, *_] = lemma.rules
    name = head_of(rule.left)
    if not rule.right or head_of(rule.right) != name:
        return False
    heads = [list(map(head_of, spine(side)[1])) for side in (rule.left, rule.right)]
    return heads == [["", name], [name, ""]]
