"""Improves a script by greedy local search: an edit is kept if the script still works."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from prooftrace.hammer.scripts.script import Branches, Script, ScriptStep, branched, parsed

Check = Callable[[Script], bool]
"""A function that says whether a whole script does what the original did."""

Edit = Callable[[Script], Iterable[Script]]
"""A function that yields plainer variants of a script, the boldest first."""

_MAX_ROUNDS = 3  # Fewer lemmas can make a tactic needless, and the other way round.


def improved(script: Script, edits: Sequence[Edit], works: Check) -> Script:
    """Makes the edits in turn, in the script and in all its branches, until none works."""
    for _ in range(_MAX_ROUNDS):
        before = script
        for edit in edits:
            script = _swept(script, edit, works)
        if script == before:
            break
    return script


def _swept(script: Script, edit: Edit, works: Check) -> Script:
    """Goes once through an edit's variants. After a success, it goes on from the same place."""
    seen = {script}
    tried = 0
    while True:
        for variant in itertools.islice(_variants(script, edit), tried, None):
            if variant not in seen and works(variant):
                seen.add(variant)
                script = variant
                break
            tried += 1
        else:
            return script


def _variants(script: Script, edit: Edit) -> Iterator[Script]:
    """Yields the variants of the script itself, and then those that differ in one branch."""
    yield from edit(script)
    for before, branches, after in branchings(script):
        for number, branch in enumerate(branches):
            for variant in _variants(branch, edit):
                changed = [*branches[:number], variant, *branches[number + 1 :]]
                if len(changed) == 1:  # It stands for the branches of several goals.
                    changed *= 2
                yield before + branched(changed) + after


def branchings(script: Script) -> Iterator[tuple[Script, list[Script], Script]]:
    """Yields the branches of each THENL that is in no other, between what stands around them."""
    for position, part in enumerate(script):
        if isinstance(part, Branches):
            yield script[:position], list(part.scripts), script[position + 1 :]


def of_each_step(rewrite: Callable[[str], Iterable[str]], more_effort: float = 0.0) -> Edit:
    """Returns the edit that puts one of the texts that `rewrite` yields in place of a step."""

    def edit(script: Script) -> Iterator[Script]:
        for position, part in enumerate(script):
            if isinstance(part, ScriptStep):
                for text in rewrite(part.text):
                    rewritten = parsed(text, part.effort + more_effort)
                    yield script[:position] + rewritten + script[position + 1 :]

    return edit


def of_each_pair(merge: Callable[[str, str], Iterable[str]]) -> Edit:
    """Returns the edit that puts one of the texts that `merge` yields in place of two steps."""

    def edit(script: Script) -> Iterator[Script]:
        for position, (first, second) in enumerate(itertools.pairwise(script)):
            if isinstance(first, ScriptStep) and isinstance(second, ScriptStep):
                for text in merge(first.text, second.text):
                    merged = parsed(text, first.effort + second.effort)
                    yield script[:position] + merged + script[position + 2 :]

    return edit
