"""The work of `prooftrace_scenario` for a whole theorem, which needs HOL Light."""

from dataclasses import replace
from pathlib import Path

from prooftrace.commands.weights import ChosenPolicy
from prooftrace.hammer.prover import GoalError, Hammer
from prooftrace.hammer.traces.saved import SavedSearch
from prooftrace.hammer.traces.saving import saved_with_author
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of
from prooftrace.viewer.spec import Spec
from utils.errors import InputError
from utils.files import expand_home


def search_for_theorem(spec: Spec, path: Path, weights: Path | None, seed: int) -> SavedSearch:
    """Searches on one core for the spec's goal, or for its theorem from what comes before it."""
    policy = ChosenPolicy.of(weights).policy
    resident = Resident(sources_of([expand_home(file) for file in spec.load], None))
    hammer = Hammer.on(resident.connect, policy)
    if spec.theorem is None:
        try:
            stated = hammer.parse(spec.goal or "")
        except GoalError as error:
            raise InputError(f"{path}: goal: {error}") from None
    else:
        earlier = hammer.index.before(spec.theorem)
        stated = hammer.restate(spec.theorem)
        hammer = replace(hammer, index=earlier)
    result = hammer.prove(stated, HammerBudget(spec.budget.seconds), seed)
    search = saved_with_author(hammer, result, spec.theorem)
    search.name = search.name or spec.theorem or path.stem
    return search
