"""A script for HOL Light: a line for each type, term and inference. script.ml runs them.

Terms are built with HOL Light's constructors and never parsed. So any name stays a name, and
the script does not depend on the notation in force.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from prooftrace.hol.kernel import Sequent
from prooftrace.hol.limits import any_depth
from prooftrace.hol.printer import sorted_sequent
from prooftrace.hol.steps import Operand, Rule, Substitution, TypeSubstitution
from prooftrace.hol.substitution import body_at, unused_variable
from prooftrace.hol.terms import Abs, Comb, Const, Term, Var
from prooftrace.hol.types import Type, TypeApplication, TypeVariable

FIRST_LINE = "(* Proofs that prooftrace found. In HOL Light, load this file with loadt. *)\n"

_MODULE = "Prooftrace_export"
_UNQUOTED_SYMBOLS = "!#$&'()*+,/:;<=>?@[]^{|}"
_UNESCAPED_BYTES = frozenset(range(32, 127)) - frozenset(b'"\\')


def _ocaml_string(text: str) -> str:
    codes = text.encode(errors="surrogateescape")
    parts = [chr(code) if code in _UNESCAPED_BYTES else f"\\{code:03}" for code in codes]
    return '"' + "".join(parts) + '"'


def _name(text: str) -> str:
    """Quote a name as one word, with nothing in it that OCaml or the script would act on."""
    return ":" + quote(text, safe=_UNQUOTED_SYMBOLS, errors="surrogateescape")


class Script:
    """Builds the text of a script.

    A method that makes a theorem returns the label by which later lines refer to it.
    `constructors` maps a constant whose name HOL Light invents to the one that is defined as it.
    """

    def __init__(self, constructors: Mapping[str, str]) -> None:
        self._constructors = constructors
        self._phrases: list[str] = []
        self._lines: list[str] = []
        self._made: dict[Type | Term, str] = {}
        self._counts = Counter[str]()

    def text(self, files: Sequence[str]) -> str:
        """Return the whole script, which loads `files` first."""
        self._end_phrase()
        loads = [f"let () = {_MODULE}.load {_ocaml_string(file)};;" for file in files]
        module = Path(__file__).with_suffix(".ml").read_text(encoding="utf-8")
        last = f"let () = {_MODULE}.finish ();;\n"
        return "\n".join([FIRST_LINE, module, *loads, *self._phrases, last])

    def section(self, title: str) -> None:
        """Add a comment. The title must be our own words, as OCaml looks for quotes inside it."""
        self._end_phrase()
        self._phrases.append(f"(* {title} *)")

    def taken(self, expression: str, sequent: Sequent) -> str:
        """Take the value of an OCaml expression as a theorem, which must state this sequent."""
        return self._assign("th", "taken", self._take(expression), *self._stated(sequent))

    def declared(self, conclusion: Term) -> str:
        """Take an axiom or a constant's definition, which HOL Light must have already."""
        return self._assign("th", "declared", self._node(conclusion))

    def bijection(self, conclusion: Term, type_name: str, pair: str | None, second: bool) -> str:
        """Take one of the two theorems that define a type.

        They come from the OCaml `pair`, or else from the list that `new_type_definition` keeps.
        """
        both = pair or f"({_MODULE}.of_type {_ocaml_string(type_name)})"
        half = self._take(f"({'snd' if second else 'fst'} {both})")
        return self._assign("th", "bijection", half, self._node(conclusion))

    def step(self, rule: Rule, parents: Sequence[str], operand: Operand | None) -> str:
        """Apply a primitive rule to the theorems with the labels `parents`."""
        nodes: list[Type | Term]
        if isinstance(operand, Substitution | TypeSubstitution):
            nodes = [node for old, new in operand.items() for node in (new, old)]
        elif rule is Rule.BETA:  # HOL Light wants the bound variable to be the argument, by name.
            assert type(operand) is Comb
            assert type(operand.function) is Abs
            nodes = [operand.argument, body_at(operand.function, operand.argument)]
        else:
            nodes = [] if operand is None else [operand]
        return self._assign("th", rule.name, *parents, *map(self._node, nodes))

    def check(self, name: str, sequent: Sequent, theorem: str) -> None:
        """Check that the labelled theorem states the sequent, and count it."""
        self._lines.append(" ".join(["check", _name(name), theorem, *self._stated(sequent)]))

    def _take(self, expression: str) -> str:
        """Label an OCaml value. Its phrase goes before the waiting lines, so they stay together."""
        label = self._label("th")
        self._phrases.append(f'let () = {_MODULE}.take "{label}" {expression};;')
        return label

    def _stated(self, sequent: Sequent) -> list[str]:
        hypotheses, conclusion = sorted_sequent(sequent)
        return [self._node(term) for term in (conclusion, *hypotheses)]

    @any_depth
    def _node(self, node: Type | Term) -> str:
        return self._make(node)

    def _make(self, node: Type | Term) -> str:
        if node not in self._made:
            table = "ty" if isinstance(node, Type) else "tm"
            self._made[node] = self._assign(table, *self._construction(node))
        return self._made[node]

    def _construction(self, node: Type | Term) -> list[str]:
        match node:
            case Comb():
                return ["mk_comb", self._make(node.function), self._make(node.argument)]
            case Abs():
                variable = unused_variable(node)
                return ["mk_abs", self._make(variable), self._make(body_at(node, variable))]
            case Var():
                return ["mk_var", _name(node.name), self._make(node.type)]
            case Const() if constructor := self._constructors.get(node.constant.name):
                return ["behind", _name(constructor), self._make(node.type)]
            case Const():
                return ["mk_mconst", _name(node.constant.name), self._make(node.type)]
            case TypeApplication():
                arguments = [self._make(argument) for argument in node.arguments]
                return ["mk_type", _name(node.operator.name), *arguments]
        assert isinstance(node, TypeVariable)
        return ["mk_vartype", _name(node.name)]

    def _label(self, table: str) -> str:
        self._counts[table] += 1
        return f"{table}{self._counts[table]}"

    def _assign(self, table: str, *words: str) -> str:
        label = self._label(table)
        self._lines.append(" ".join([label, "=", *words]))
        return label

    def _end_phrase(self) -> None:
        if self._lines:
            self._phrases.append("\n".join([f'let () = {_MODULE}.run "', *self._lines, '";;\n']))
            self._lines = []
