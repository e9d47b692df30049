"""Turns the lines that rules.ml writes into a library, through the kernel."""

from collections.abc import Iterable
from typing import Any

from prooftrace.formats.corpus import GIVEN
from prooftrace.formats.library import Library, Named
from prooftrace.formats.nodes import declared
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.limits import LogicError
from prooftrace.hol.notation import Alias, Infix
from prooftrace.hol.steps import NONE, Step, Substitution, TypeSubstitution, effective
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import mk_comb, mk_const, mk_var
from prooftrace.hol.types import mk_type, mk_vartype


@no_cycle_collection()
def read_trace(lines: Iterable[str], source: str) -> Library:
    """Replay a trace. Each theorem's `file` is the path by which HOL Light loaded it."""
    reader = _TraceReader(Library(source))
    try:
        for line in lines:
            tag, *numbers = line.split()
            getattr(reader, f"on_{tag}")(*map(int, numbers))
    except LogicError as error:
        last = reader.library.named[-1].name if reader.library.named else "the start"
        raise LogicError(f"in {reader.file}, after {last}: {error}") from None
    return reader.library


class _Uses:
    """Tracks which named theorems each step rests on, looking no further back than a name.

    A set of theorems is an integer with a bit for each. Most steps share theirs with others.
    """

    def __init__(self) -> None:
        self._sets: list[int] = []  # for each step of the trace
        self._distinct: dict[int, int] = {}
        self._named: set[int] = set()

    def add(self, left: int, right: int) -> None:
        """Add the next step, which has these parents."""
        used = 0 if left == NONE else self._sets[left]
        if right != NONE and (both := used | self._sets[right]) != used:
            used = self._distinct.setdefault(both, both)
        self._sets.append(used)

    def name(self, step: int, index: int) -> None:
        """From now on, count a use of this step as one of that theorem. A first name stays."""
        if step not in self._named:
            self._named.add(step)
            self._sets[step] = 1 << index

    def of(self, step: int) -> list[int]:
        """Return the indexes of the named theorems that a step uses."""
        bits = reversed(f"{self._sets[step]:b}")
        return [index for index, bit in enumerate(bits) if bit == "1"]


class _TraceReader:
    """Has a method `on_TAG` for each kind of line, which takes the numbers after the tag.

    Strings, nodes and steps are each numbered from 0, in the order of their lines.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self._strings: list[str] = []
        self._nodes: list[Any] = []
        self._positions: list[int] = []  # for each step of the trace, its position in the library
        self._bindings: dict[str, int] = {}  # for each name, its latest index in `library.named`
        self._uses = _Uses()
        self.file = ""
        self._binder_names: list[str] = []

    def on_string(self, *codes: int) -> None:
        self._strings.append(bytes(codes).decode(errors="backslashreplace"))

    def on_tyvar(self, name: int) -> None:
        self._nodes.append(mk_vartype(self._strings[name]))

    def on_tyapp(self, name: int, *arguments: int) -> None:
        operator = declared("type", self._strings[name], self.library.theory.types)
        self._nodes.append(mk_type(operator, *[self._nodes[node] for node in arguments]))

    def on_var(self, name: int, ty: int) -> None:
        self._nodes.append(mk_var(self._strings[name], self._nodes[ty]))

    def on_const(self, name: int, ty: int) -> None:
        constant = declared("constant", self._strings[name], self.library.theory.constants)
        self._nodes.append(mk_const(constant, self._nodes[ty]))

    def on_comb(self, function: int, argument: int) -> None:
        self._nodes.append(mk_comb(self._nodes[function], self._nodes[argument]))

    def on_abs(self, variable: int, body: int) -> None:
        self._nodes.append(mk_abs(self._nodes[variable], self._nodes[body]))

    def on_terms(self, *pairs: int) -> None:
        self._nodes.append(Substitution(self._replacements(pairs)))

    def on_types(self, *pairs: int) -> None:
        self._nodes.append(TypeSubstitution(self._replacements(pairs)))

    def _replacements(self, pairs: tuple[int, ...]) -> list[tuple[Any, Any]]:
        nodes = [self._nodes[number] for number in pairs]
        return effective(zip(nodes[::2], nodes[1::2], strict=True))

    def on_step(self, rule: int, left: int, right: int, number: int) -> None:
        self._uses.add(left, right)
        left = NONE if left == NONE else self._positions[left]
        right = NONE if right == NONE else self._positions[right]
        operand = None if number == NONE or rule == GIVEN else self._nodes[number]
        self._positions.append(self.library.record(Step(rule, left, right, number), operand))

    def on_type(self, name: int, arity: int) -> None:
        self.library.declare("type", [self._strings[name]], arity)

    def on_constant(self, name: int, ty: int) -> None:
        self.library.declare("constant", [self._strings[name]], self._nodes[ty])

    def on_axiom(self, term: int) -> None:
        self.library.declare("axiom", [], self._nodes[term])

    def on_definition(self, name: int, value: int) -> None:
        self.library.declare("definition", [self._strings[name]], self._nodes[value])

    def on_type_definition(self, step: int, *names: int) -> None:
        spelled = [self._strings[name] for name in names]
        self.library.declare("type_definition", spelled, self._positions[step])

    def on_file(self, path: int) -> None:
        self.file = self._strings[path]

    def on_binders(self, *names: int) -> None:
        self._binder_names = [self._strings[name] for name in names]

    def on_name(self, name: int, step: int, conclusion: int, *hypotheses: int) -> None:
        spelled = self._strings[name]
        position = self._positions[step]
        named = self.library.named
        if spelled not in self._bindings or named[self._bindings[spelled]].step != position:
            self._bindings[spelled] = len(named)
            stated = frozenset(self._nodes[term] for term in hypotheses), self._nodes[conclusion]
            uses = self._uses.of(step)
            theorem = Named(spelled, self.file, position, stated, self._binder_names, uses=uses)
            self.library.name(theorem)
        self._uses.name(step, self._bindings[spelled])

    def on_hidden(self, name: int) -> None:
        self.library.named = [
            named._replace(hidden=True) if named.name == self._strings[name] else named
            for named in self.library.named
        ]

    def on_binder(self, name: int) -> None:
        self.library.notation.binders.append(self._strings[name])

    def on_prefix(self, name: int) -> None:
        self.library.notation.prefixes.append(self._strings[name])

    def on_infix(self, name: int, precedence: int, side: int) -> None:
        infix = Infix(precedence, self._strings[side] == "right")
        self.library.notation.infixes[self._strings[name]] = infix

    def on_interface(self, symbol: int, name: int, ty: int) -> None:
        alias = Alias(self._strings[symbol], self._strings[name], self._nodes[ty])
        self.library.notation.aliases.append(alias)

    def on_overload(self, symbol: int, ty: int) -> None:
        self.library.notation.overloads[self._strings[symbol]] = self._nodes[ty]
