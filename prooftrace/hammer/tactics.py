"""A tactic with its lemmas, and the table of tactic kinds with their hand-set priors and costs.

Effort is the measure of work throughout the hammer. A unit is about a second of HOL Light's or of
Z3's, but it is counted in allocations and solver steps, so it is the same in every run.
"""

from collections.abc import Callable
from typing import NamedTuple

from prooftrace.hammer.theories import INT, INT_DIVISIBILITY, NUM, NUM_DIVISIBILITY, REAL, SETS
from prooftrace.hol.terms import Term

Quote = Callable[[Term], str]
"""A function that writes a term as a HOL Light quotation."""

# Pieces of templates.
INSTANCES = "MAP_EVERY MP_TAC [{lemmas}]"
STRIP_THEN = "REPEAT STRIP_TAC THEN "
THEN_TIDY = " THEN ASM_REWRITE_TAC[]"
THEN_SIMPLIFY = " THEN ASM_SIMP_TAC[{lemmas}]"
SPLIT_AND_TIDY = f"REPEAT(COND_CASES_TAC{THEN_TIDY})"
SPLIT_AND_SIMPLIFY = f"REPEAT(COND_CASES_TAC{THEN_SIMPLIFY})"
UNDISCHARGE_ALL = "REPEAT(POP_ASSUM MP_TAC) THEN "  # goes before a tactic that ignores assumptions


class TacticKind(NamedTuple):
    """What the search assumes about one family of tactics before it has tried any."""

    prior: float  # the probability that the first one proposed is part of a proof
    cost: float  # the effort that it is expected to take
    effort_limit: float  # for its first attempt
    closes: bool = False  # It settles the subgoal or fails, so a higher limit may help.
    since: str = ""  # the core's first theorem after the tactic is defined
    knows: frozenset[str] | None = None  # the constants that a decision procedure interprets


# The first theorems after the core's ARITH_TAC, after its integers, and after its sums.
_AFTER_ARITH = "BINARY_INDUCT"
_AFTER_INTEGERS = "EXTENSION"
_AFTER_SUMS = "dimindex"

# Trained weights refer to the kinds by these names.
KINDS = {
    # Decision procedures
    "arith": TacticKind(
        prior=0.5, cost=0.005, effort_limit=0.05, closes=True, since="BINARY_INDUCT", knows=NUM
    ),
    "int_arith": TacticKind(
        prior=0.5, cost=0.005, effort_limit=0.1, closes=True, since="INT_SUB", knows=INT
    ),
    "real_arith": TacticKind(
        prior=0.5, cost=0.005, effort_limit=0.05, closes=True, since="integer", knows=REAL
    ),
    "number": TacticKind(
        prior=0.6,
        cost=0.012,
        effort_limit=0.25,
        closes=True,
        since="COPRIME_LMOD",
        knows=NUM | NUM_DIVISIBILITY | {"==", ","},
    ),
    "integer": TacticKind(
        prior=0.6,
        cost=0.006,
        effort_limit=0.25,
        closes=True,
        since="num_of_int",
        knows=INT | INT_DIVISIBILITY | {"==", ","},
    ),
    "num_ring": TacticKind(
        prior=0.15, cost=0.01, effort_limit=0.1, closes=True, since="sum_INDUCT", knows=NUM
    ),
    "int_ring": TacticKind(
        prior=0.15, cost=0.008, effort_limit=0.1, closes=True, since="cong", knows=INT
    ),
    "real_ring": TacticKind(
        prior=0.15, cost=0.008, effort_limit=0.1, closes=True, since="integer", knows=REAL
    ),
    "field": TacticKind(
        prior=0.3, cost=0.04, effort_limit=0.2, closes=True, since="integer", knows=REAL
    ),
    "set": TacticKind(
        prior=0.4, cost=0.04, effort_limit=0.08, closes=True, since="NOT_EQUAL_SETS", knows=SETS
    ),
    "set_with": TacticKind(
        prior=0.08, cost=0.06, effort_limit=0.08, closes=True, since="NOT_EQUAL_SETS"
    ),
    # Questions to Z3, and the tactics that rebuild its proofs
    "sift": TacticKind(prior=0.45, cost=0.02, effort_limit=0.012, closes=True),
    "sift_arithmetic": TacticKind(
        prior=0.2, cost=0.02, effort_limit=0.012, closes=True, since="BINARY_INDUCT"
    ),
    "sift_few": TacticKind(prior=0.07, cost=0.01, effort_limit=0.006, closes=True),
    "meson_sifted": TacticKind(prior=0.9, cost=0.02, effort_limit=0.08, closes=True),
    "metis_sifted": TacticKind(prior=0.2, cost=0.15, effort_limit=0.25, closes=True),
    "instances": TacticKind(prior=0.8, cost=0.003, effort_limit=0.03),
    "simplify_sifted": TacticKind(prior=0.8, cost=0.005, effort_limit=0.04),
    # Other tactics that close a subgoal
    "meson": TacticKind(prior=0.05, cost=0.06, effort_limit=0.06, closes=True),
    "as_sibling": TacticKind(prior=0.5, cost=0.02, effort_limit=0.04),
    # Stripping
    "open": TacticKind(prior=0.9, cost=0.001, effort_limit=0.03),
    "strip": TacticKind(prior=0.8, cost=0.001, effort_limit=0.03),
    "both_ways": TacticKind(prior=0.5, cost=0.001, effort_limit=0.03),
    # Simplifying and rewriting
    "tidy": TacticKind(prior=0.15, cost=0.003, effort_limit=0.03),
    "simplify": TacticKind(prior=0.5, cost=0.015, effort_limit=0.05),
    "simplify_unfolding": TacticKind(prior=0.2, cost=0.015, effort_limit=0.05),
    "shrink": TacticKind(prior=0.5, cost=0.02, effort_limit=0.06),
    "shrink_all": TacticKind(prior=0.2, cost=0.02, effort_limit=0.06),
    "simplify_fitting": TacticKind(prior=0.15, cost=0.01, effort_limit=0.04),
    "unfold_all": TacticKind(prior=0.7, cost=0.003, effort_limit=0.03),
    "unfold": TacticKind(prior=0.4, cost=0.002, effort_limit=0.03),
    "members": TacticKind(prior=0.3, cost=0.004, effort_limit=0.05),
    "casts": TacticKind(prior=0.15, cost=0.002, effort_limit=0.03),
    "extensionality": TacticKind(prior=0.3, cost=0.002, effort_limit=0.03),
    "congruence": TacticKind(prior=0.2, cost=0.001, effort_limit=0.02),
    "rewrite": TacticKind(prior=0.2, cost=0.003, effort_limit=0.03),
    "reverse": TacticKind(prior=0.08, cost=0.002, effort_limit=0.03),
    "conditional": TacticKind(prior=0.15, cost=0.015, effort_limit=0.04),
    # Using one lemma or assumption
    "apply": TacticKind(prior=0.4, cost=0.002, effort_limit=0.02),
    "apply_assumption": TacticKind(prior=0.4, cost=0.002, effort_limit=0.02),
    "discharge": TacticKind(prior=0.6, cost=0.003, effort_limit=0.03),
    "instance": TacticKind(prior=0.1, cost=0.002, effort_limit=0.02),
    "specialize": TacticKind(prior=0.1, cost=0.002, effort_limit=0.02),
    # Witnesses, cases and induction
    "witness": TacticKind(prior=0.3, cost=0.002, effort_limit=0.02),
    "function": TacticKind(prior=0.8, cost=0.002, effort_limit=0.02),
    "choice": TacticKind(prior=0.5, cost=0.002, effort_limit=0.02, since="UNIQUE_SKOLEM_ALT"),
    "refute": TacticKind(prior=0.7, cost=0.002, effort_limit=0.02),
    "cases": TacticKind(prior=0.15, cost=0.003, effort_limit=0.03),
    "conditional_cases": TacticKind(prior=0.4, cost=0.002, effort_limit=0.03),
    "substitute": TacticKind(prior=0.3, cost=0.001, effort_limit=0.02),
    "induct": TacticKind(prior=0.7, cost=0.005, effort_limit=0.05),
    "induct_guarded": TacticKind(prior=0.8, cost=0.015, effort_limit=0.08),
    "generalize": TacticKind(prior=0.4, cost=0.002, effort_limit=0.03),
    # What definitions give
    "simplify_own": TacticKind(prior=0.9, cost=0.008, effort_limit=0.06),
    "simplify_cases": TacticKind(prior=1.0, cost=0.01, effort_limit=0.08),
    "rule_induct": TacticKind(prior=1.0, cost=0.008, effort_limit=0.08),
    "invert": TacticKind(prior=0.5, cost=0.004, effort_limit=0.06, since="list_INDUCT"),
    "recursion": TacticKind(prior=0.8, cost=0.005, effort_limit=0.05, since=_AFTER_ARITH),
    "unfold_call": TacticKind(prior=0.5, cost=0.003, effort_limit=0.03),
    "datatype_cases": TacticKind(prior=0.3, cost=0.008, effort_limit=0.06),
    "successors": TacticKind(prior=0.8, cost=0.02, effort_limit=0.08, since=_AFTER_ARITH),
    "eliminate": TacticKind(prior=0.9, cost=0.002, effort_limit=0.03),
    "instantiate": TacticKind(prior=0.5, cost=0.002, effort_limit=0.02),
    # Computation
    "evaluate": TacticKind(
        prior=0.95, cost=0.005, effort_limit=1.0, closes=True, since=_AFTER_SUMS
    ),
    "evaluate_long": TacticKind(
        prior=0.9, cost=0.02, effort_limit=5.0, closes=True, since=_AFTER_SUMS
    ),
    "reduce": TacticKind(prior=0.8, cost=0.01, effort_limit=0.3, since=_AFTER_SUMS),
    "computed_witness": TacticKind(prior=1.0, cost=0.002, effort_limit=0.02),
    "listing": TacticKind(prior=1.0, cost=0.005, effort_limit=0.1, since=_AFTER_SUMS),
    "enumerate": TacticKind(prior=0.9, cost=0.005, effort_limit=0.1, since=_AFTER_SUMS),
    "remainders": TacticKind(prior=0.5, cost=0.002, effort_limit=0.03, since=_AFTER_INTEGERS),
    "transfer": TacticKind(prior=0.6, cost=0.003, effort_limit=0.04, since=_AFTER_INTEGERS),
    # Nonlinear arithmetic
    "certificate": TacticKind(
        prior=0.4, cost=0.04, effort_limit=0.4, closes=True, since=_AFTER_INTEGERS
    ),
    "antisymmetry": TacticKind(prior=0.4, cost=0.001, effort_limit=0.02, since=_AFTER_INTEGERS),
    "roots": TacticKind(prior=0.9, cost=0.01, effort_limit=0.1, since=_AFTER_INTEGERS),
    "inverses": TacticKind(prior=0.4, cost=0.01, effort_limit=0.1, since=_AFTER_INTEGERS),
    "clear": TacticKind(prior=0.8, cost=0.002, effort_limit=0.03, since=_AFTER_INTEGERS),
    # Guesses from matching the best lemmas
    "condition_cases": TacticKind(prior=0.1, cost=0.003, effort_limit=0.03),
    "compare": TacticKind(prior=0.03, cost=0.003, effort_limit=0.03),
    "claim": TacticKind(prior=0.04, cost=0.002, effort_limit=0.02),
    "forward": TacticKind(prior=0.1, cost=0.003, effort_limit=0.03),
    "chain": TacticKind(prior=0.3, cost=0.003, effort_limit=0.03),
    "matched_witness": TacticKind(prior=0.5, cost=0.003, effort_limit=0.03),
    "rewrite_side": TacticKind(prior=0.03, cost=0.002, effort_limit=0.02),
    # The learned ranker's best lemmas, whatever their shape
    "meson_top": TacticKind(prior=0.08, cost=0.02, effort_limit=0.02, closes=True),
    "rewrite_top": TacticKind(prior=0.2, cost=0.004, effort_limit=0.02),
    "simplify_top": TacticKind(prior=0.2, cost=0.01, effort_limit=0.04),
    # What earlier proofs did on similar goals
    "recalled": TacticKind(prior=0.9, cost=0.003, effort_limit=0.02),
    "recalled_guess": TacticKind(prior=0.9, cost=0.003, effort_limit=0.02),
    "recalled_closer": TacticKind(prior=0.6, cost=0.004, effort_limit=0.02, closes=True),
    "recalled_proof": TacticKind(prior=0.6, cost=0.01, effort_limit=0.04, closes=True),
    "recalled_outline": TacticKind(prior=0.6, cost=0.006, effort_limit=0.03),
    # What the user has asked for
    "steered": TacticKind(prior=0.9, cost=0.01, effort_limit=0.08, closes=True),
    "procedure": TacticKind(prior=1.0, cost=0.02, effort_limit=0.2, closes=True),
    "registered": TacticKind(prior=0.9, cost=0.01, effort_limit=0.1, closes=True),
    "proposed": TacticKind(prior=1.0, cost=0.02, effort_limit=0.1, closes=True),
}

SIMPLIFYING = frozenset(kind for kind in KINDS if kind.startswith(("simplify", "shrink", "tidy")))
REWRITING = SIMPLIFYING | {"unfold", "unfold_all", "members", "casts", "rewrite", "reverse"}
ARITHMETIC = frozenset(name for name, kind in KINDS.items() if kind.knows) - {"set"}
LINEAR_PROCEDURES = frozenset(["arith", "int_arith", "real_arith"])
INDUCTIONS = frozenset(["induct", "induct_guarded", "rule_induct", "recursion"])
COMPUTED = frozenset(["listing", "enumerate", "computed_witness"])
"""These leave subgoals that computation is likely to settle."""

MAY_OVERSHOOT = INDUCTIONS | {
    *("apply", "apply_assumption", "conditional", "congruence", "discharge", "generalize"),
    *("witness", "specialize", "instantiate", "inverses", "roots", "clear", "enumerate"),
    *("proposed", "claim", "chain", "matched_witness", "recalled_guess", "recalled_proof"),
    "recalled_outline",
}
"""These may leave a false subgoal of a true goal."""

Z3_KINDS = frozenset(["sift", "sift_few", "sift_arithmetic"])
"""These run no tactic. They ask Z3 which of their lemmas the subgoal follows from."""


class Citation(NamedTuple):
    """A theorem as a script writes it.

    It is the theorem `name`, or what the rule `name`, such as ASSUME, makes of `term`. The name
    may be an expression, such as `injectivity "tree"`.
    """

    name: str
    arguments: tuple[Term, ...] = ()  # values for its leading quantifiers
    term: Term | None = None
    conjunct: tuple[int, int] | None = None  # to cite one conjunct: its index, and their count
    rule: str = ""  # to apply last, such as GSYM

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.term, *self.arguments) if self.term else self.arguments

    def text(self, quote: Quote) -> str:
        theorem = f"{self.name} {quote(self.term)}" if self.term else self.name
        match self.conjunct:
            case (index, 2):
                theorem = f"CONJUNCT{index + 1} {as_operand(theorem)}"
            case (index, _):
                theorem = f"el {index} (CONJUNCTS {as_operand(theorem)})"
        if self.arguments:
            theorem = f"ISPECL [{'; '.join(map(quote, self.arguments))}] {as_operand(theorem)}"
        return f"{self.rule} {as_operand(theorem)}" if self.rule else theorem


def as_operand(text: str) -> str:
    """Brackets the text of a theorem, unless it is one word."""
    return f"({text})" if " " in text else text


def as_template(text: str) -> str:
    """Returns the template that stands for this very text, whatever braces it has."""
    return text.replace("{", "{{").replace("}", "}}")


class Tactic(NamedTuple):
    """One step of a proof: a template of HOL Light code, and the lemmas and terms that fill it."""

    kind: str  # a key of KINDS
    template: str  # with `{lemmas}` for the lemmas, and `{0}`, `{1}`... for the terms
    lemmas: tuple[Citation, ...] = ()
    terms: tuple[Term, ...] = ()
    weight: float = 1.0  # a factor on its kind's prior
    recorded_effort: float = 0.0  # that it took in the proof from which it is recalled

    def text(self, quote: Quote) -> str:
        lemmas = "; ".join(lemma.text(quote) for lemma in self.lemmas)
        if " {lemmas}" in self.template:
            lemmas = as_operand(lemmas)
        return self.template.format(*map(quote, self.terms), lemmas=lemmas)
