"""Numbers the terms that one proof attempt meets, so that tables can be indexed by term."""

from array import array

from prooftrace.hol.limits import any_depth
from prooftrace.hol.terms import Abs, Comb, Const, Term, Var


def leaf_name(term: Term) -> str:
    """Returns the name of a free variable or a constant, and "" for any other term."""
    if type(term) is Var:
        return term.name
    return term.constant.name if type(term) is Const else ""


class TermIndex:
    """Gives each term a row, and each row a shape and a set of free variables.

    Terms have one shape if they differ only in their variables, free or bound. So `f x` has the
    shape of the body of `\\y. f y`, although it is no subterm of it. Row 0 stands for no term.
    """

    def __init__(self) -> None:
        self.rows: dict[Term, int] = {}
        self.shapes = array("q", [0])
        self.variables = [0]  # a bit for each free variable
        self._shapes: dict[object, int] = {}
        self._variable_count = 0

    def row(self, term: Term) -> int:
        return self.rows.get(term) or self._add_any(term)

    def shape(self, term: Term) -> int:
        return self.shapes[self.rows.get(term) or self._add_any(term)]

    def variables_of(self, *terms: Term) -> int:
        """Returns the terms' free variables as a bit mask."""
        found = 0
        for term in terms:
            found |= self.variables[self.rows.get(term) or self._add_any(term)]
        return found

    def _add(self, term: Term) -> int:
        rows = self.rows
        shapes = self.shapes
        key: object  # equal for two terms just if they have one shape
        if type(term) is Comb:
            function = rows.get(term.function) or self._add(term.function)
            argument = rows.get(term.argument) or self._add(term.argument)
            key = shapes[function], shapes[argument]
            variables = self.variables[function] | self.variables[argument]
        elif type(term) is Abs:
            body = rows.get(term.body) or self._add(term.body)
            key = term.domain, shapes[body]
            variables = self.variables[body]
        elif type(term) is Var:
            key = term.type
            variables = 1 << self._variable_count
            self._variable_count += 1
        else:
            key = term if type(term) is Const else term.type
            variables = 0
        row = rows[term] = len(shapes)
        shapes.append(self._shapes.setdefault(key, len(self._shapes) + 1))
        self.variables.append(variables)
        return row

    _add_any = any_depth(_add)
