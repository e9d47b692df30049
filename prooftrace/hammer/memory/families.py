"""Sorts the text of a tactic into families, such as rewriting or a case split, by its words."""

import functools
import re

from prooftrace.hammer.scripts.source import masked

_WORDS = {
    "strip": r"(X_)?GEN_TAC|STRIP_TAC|DISCH_TAC|CONJ_TAC|X_CHOOSE\w+|INTRO_TAC",
    "both ways": r"EQ_TAC",
    "rewrite": r"(PURE_)?(ASM_)?REWRITE_TAC",
    "simplify": r"(ASM_)?SIMP_TAC",
    "rewrite once": r"\w*ONCE_\w*REWRITE_TAC|GEN_REWRITE_TAC",
    "first order": r"(ASM_)?(MESON|METIS|ITAUT)_TAC|TAUT",
    "sets": r"SET_TAC|SET_RULE",
    "arithmetic": r"\w*ARITH_TAC|\w*ARITH(?<=_ARITH)|ARITH_RULE",
    "algebra": r"\w+_RING|REAL_FIELD|(NUMBER|INTEGER)_(TAC|RULE)",
    "conversion": r"CONV_TAC",
    "apply": r"MATCH_MP_TAC|MATCH_ACCEPT_TAC|IMP_REWRITE_TAC",
    "instance": r"MP_TAC|I?SPECL?",
    "forward": r"MATCH_MP|ANTE_RES_THEN",
    "assumption": r"FIRST_(X_)?ASSUM|POP_ASSUM|UNDISCH_T\w+|RULE_ASSUM_TAC|DISCH_THEN|ANTS_TAC",
    "witness": r"EXISTS_TAC|DISJ[12]_TAC",
    "cases": r"\w*CASES_T(AC|HEN)\w*",
    "claim": r"SUBGOAL_T(HEN|AC)|ABBREV_TAC",
    "transitivity": r"TRANS_TAC|\w+_TRANS",
    "induction": r"\w*INDUCT\w*|num_WF",
    "congruence": r"AP_TERM_TAC|AP_THM_TAC|BINOP_TAC|ABS_TAC|MK_COMB_TAC",
    "substitution": r"SUBST\w+_TAC|EXPAND_TAC",
}
FAMILIES = tuple(_WORDS)
_PATTERNS = [re.compile(pattern) for pattern in _WORDS.values()]


def bit_of(*families: str) -> int:
    return sum(1 << FAMILIES.index(family) for family in families)


def words_of(text: str) -> list[str]:
    """Returns the names in a tactic's text, outside its quotations."""
    return re.findall(r"[A-Za-z_][\w']*", masked(text))


def families_of(text: str) -> int:
    """Returns a bit for each of the FAMILIES that has a word in the text."""
    bits = 0
    for word in words_of(text):
        bits |= _families_of_word(word)
    return bits


def main_family(text: str) -> str:
    """Returns the most specific family of a tactic, which is the last in FAMILIES, or "other"."""
    bits = families_of(text)
    return FAMILIES[bits.bit_length() - 1] if bits else "other"


@functools.cache
def _families_of_word(word: str) -> int:
    return sum(1 << bit for bit, pattern in enumerate(_PATTERNS) if pattern.fullmatch(word))
