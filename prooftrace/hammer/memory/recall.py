"""Proposes the tactics that earlier proofs used on the most similar goals, adapted to this one."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prooftrace.hammer.api.expressions import ExpressionError, compacted
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.memory.analogy import Analogy, Parts, analogous_lemma, with_names
from prooftrace.hammer.memory.families import bit_of, words_of
from prooftrace.hammer.scripts.script import parsed
from prooftrace.hammer.shapes import constants_of
from prooftrace.hammer.tactics import Citation, Tactic, as_template
from prooftrace.hol.terms import free_variables
from prooftrace.hol_light.described import Goal

_ALIGNED_STEPS = 14  # So many of the nearest are adapted; of the others, only plain ones are taken.
_MAX_TACTICS = 28
_WHOLE_PROOFS = 4
_MAX_PROOF_STEPS = 60
_LEAST_PROOF_FIT = 0.5
_LEAST_FIT_FOR_ANALOGUES = 0.4
_MAX_CHARACTERS = 600  # of one step's text
_STRIPPING = {"REPEAT", "MAP_EVERY", "GEN_TAC", "X_GEN_TAC", "STRIP_TAC", "DISCH_TAC", "CONJ_TAC"}
_GUESSES = bit_of("apply", "witness", "claim", "transitivity", "induction", "congruence")
_NOTHING = "ALL_TAC"

Span = tuple[int, ...]
"""A step, and some of those under it, in preorder."""


class Evidence(NamedTuple):
    """Why a recalled tactic may work. Trained weights depend on the order of these features."""

    cosine: float = 0.0  # of the goal that it was used on
    relative_cosine: float = 0.0  # over that of the nearest step
    votes: float = 0.0  # the share of the nearest steps that give the same text
    fit: float = 0.0  # of the analogy
    claim_fit: float = 0.0
    is_followed: bool = False  # It came next in the proof from which the last tactic is.
    has_new_terms: bool = False
    has_new_lemmas: bool = False
    closed: bool = False
    log_size: float = 0.0  # of the rest of its proof, in steps
    log_age: float = 0.0  # in proofs


class Recalled(NamedTuple):
    """An adapted tactic, and the steps that came after the original."""

    tactic: Tactic
    evidence: Evidence
    children: Sequence[int]


class Recall:
    """Adapts recorded steps for the subgoals of one search."""

    def __init__(self, index: LemmaIndex) -> None:
        self._index = index
        self._steps = index.steps
        self._quote = functools.cache(index.quote)
        self._analogue = functools.cache(functools.partial(analogous_lemma, index=index))
        self._text = functools.cache(self._usable_text)
        self._script = functools.cache(self._script_of)

    def tactics(
        self, goal: Goal, cosines: dict[int, float], followed: Sequence[int]
    ) -> list[Recalled]:
        """Returns distinct tactics. `cosines` has the `followed` steps first, then the nearest."""
        parts = Parts.of(goal.terms)
        names = {each.name for each in free_variables(*goal.terms)}
        constants = set(constants_of(goal.terms))
        nearest = max(cosines.values(), default=0.0) + 1e-6
        total = sum(cosine**2 for cosine in cosines.values()) + 1e-6
        found: dict[str, Recalled] = {}
        proofs_left = _WHOLE_PROOFS
        for rank, (step, cosine) in enumerate(cosines.items()):
            first = self._through_stripping(step)
            text = self._script(first)
            if text is None or (rank >= _ALIGNED_STEPS and "`" in text):
                continue
            analogy = Analogy(self._steps.goal(step), parts) if rank < _ALIGNED_STEPS else None
            evidence = self._evidence(step, analogy)._replace(
                cosine=cosine,
                relative_cosine=cosine / nearest,
                votes=cosine**2 / total,
                is_followed=step in followed,
            )
            spans = {}
            if step in followed or not self._only_strips(first[-1]):
                spans[self._kind_of(first[-1])] = first
            is_close = proofs_left and evidence.fit >= _LEAST_PROOF_FIT
            if is_close and (longer := self._longer_spans(first)):
                proofs_left -= 1
                spans |= longer
            for kind, span in spans.items():
                for each in self._adapted(kind, span, analogy, evidence, names, constants):
                    _add(each, found)
        return list(found.values())

    def _only_strips(self, step: int) -> bool:
        return _STRIPPING.issuperset(words_of(self._text(step) or "none"))

    def _through_stripping(self, step: int) -> Span:
        """Joins a step that only strips to the next. Alone, it would give the same goal again."""
        last = step
        while self._only_strips(last) and len(self._steps.children(last)) == 1:
            last += 1
        return tuple(range(step, last + 1))

    def _kind_of(self, step: int) -> str:
        if not self._steps.children(step):
            return "recalled_closer"
        return "recalled_guess" if self._steps.rows["families"][step] & _GUESSES else "recalled"

    def _longer_spans(self, first: Span) -> dict[str, Span]:
        """Returns the whole rest of a proof, and its outline, which leaves out the last steps."""
        whole = tuple(self._steps.subtree(first[0]))
        if not len(first) < len(whole) <= _MAX_PROOF_STEPS:
            return {}
        outline = tuple(step for step in whole if self._steps.children(step))
        spans = {"recalled_proof": whole, "recalled_outline": outline}
        return {x: span for x, span in spans.items() if span != first and self._script(span)}

    def _evidence(self, step: int, analogy: Analogy | None) -> Evidence:
        size = len(self._steps.subtree(step))
        age = self._index.visible_proofs - self._steps.owners[step]
        return Evidence(
            fit=analogy.fit if analogy else 0.0,
            claim_fit=analogy.claim_fit if analogy else 0.0,
            log_size=math.log(size) / 2,
            log_age=math.log(age) / 4,
        )

    def _adapted(
        self,
        kind: str,
        span: Span,
        analogy: Analogy | None,
        evidence: Evidence,
        names: set[str],
        constants: set[str],
    ) -> Iterator[Recalled]:
        """Yields the steps of the span as one tactic, unless they cannot be adapted."""
        original = self._script(span)
        assert original
        text = analogy.with_terms(original, names, self._quote) if analogy else original
        if text is None:
            return
        cited = dict.fromkeys(name for step in span for name in self._steps.tactic(step).cited)
        analogues = self._analogues(list(cited), analogy, constants) if analogy else {}
        tactic = Tactic(
            kind,
            as_template(with_names(text, analogues)),
            lemmas=tuple(Citation(analogues.get(name, name)) for name in cited),
            weight=max(0.02, evidence.cosine**2, evidence.fit * evidence.is_followed),
            recorded_effort=float(self._steps.rows["effort"][list(span)].sum()),
        )
        evidence = evidence._replace(
            has_new_terms=text != original,
            has_new_lemmas=bool(analogues),
            closed=kind == "recalled_closer",
        )
        below = {child for step in span for child in self._steps.children(step)}
        yield Recalled(tactic, evidence, sorted(below.difference(span)))

    def _analogues(self, cited: list[str], analogy: Analogy, constants: set[str]) -> dict[str, str]:
        """Finds other lemmas for those about a constant that another has replaced."""
        replaced = {old: new for old, new in analogy.constants.items() if old not in constants}
        if not replaced or analogy.fit < _LEAST_FIT_FOR_ANALOGUES:
            return {}
        analogues = {}
        for name in cited:
            own = [each for each in self._index[name].constants if each in replaced]
            if own:
                analogues[name] = self._analogue(name, frozenset((x, replaced[x]) for x in own))
        return {old: new for old, new in analogues.items() if old != new}

    def _usable_text(self, step: int) -> str | None:
        """Returns a step's text on one line, or None if it cannot stand in another proof."""
        tactic = self._steps.tactic(step)
        text = tactic.text
        if tactic.needs_locals or "HAMMER_" in text or not text.isascii():
            return None
        if len(text) > _MAX_CHARACTERS or not all(name in self._index for name in tactic.cited):
            return None
        try:
            return " ".join((compacted(text) if "(*" in text or "//" in text else text).split())
        except ExpressionError:
            return None

    def _script_of(self, span: Span) -> str | None:
        """Returns the steps as one tactic, or None if any of them is not usable."""
        if not all(map(self._text, span)):
            return None
        return self._text(span[0]) if len(span) == 1 else self._script_below(span[0], span)

    def _script_below(self, step: int, span: Span) -> str:
        if step not in span:
            return _NOTHING
        text = _bracketed(self._text(step) or "")
        branches = [self._script_below(child, span) for child in self._steps.children(step)]
        if set(branches) <= {_NOTHING}:
            return text
        if len(branches) == 1 or (len(set(branches)) == 1 and "THENL" not in branches[0]):
            return f"{text} THEN {branches[0]}"
        return f"{text} THENL [{'; '.join(branches)}]"


def _bracketed(text: str) -> str:
    """Brackets one step's text, if it would not stay whole beside a THEN."""
    if not any(word in text for word in ("THEN", "ORELSE", "fun ", "let ")):
        return text
    is_one_step = [getattr(part, "text", None) for part in parsed(text)] == [text]
    return text if is_one_step else f"({text})"


def _add(recalled: Recalled, found: dict[str, Recalled]) -> None:
    """Keeps a new text. One that is known already gets the vote."""
    key = recalled.tactic.template.replace(" ", "")
    if known := found.get(key):
        votes = known.evidence.votes + recalled.evidence.votes
        found[key] = known._replace(evidence=known.evidence._replace(votes=votes))
    elif len(found) < _MAX_TACTICS:
        found[key] = recalled
