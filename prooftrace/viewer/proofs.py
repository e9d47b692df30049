"""The Proofs page: the corpus's problems, each with its recorded proof and one found now."""

from collections.abc import Mapping
from pathlib import Path

from prooftrace.learn.trained import prover_of
from prooftrace.problems.benchmarks import SECONDS, STEP_FACTOR
from prooftrace.problems.dataset.extraction import cached_path
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.search.contract import Budget
from prooftrace.search.settings import SEARCHES
from prooftrace.viewer.helper import extract_elsewhere
from prooftrace.viewer.jobs import Jobs, Lanes
from prooftrace.viewer.places import Places, pick
from prooftrace.viewer.walk import Json, Walker
from prooftrace.viewer.weights import SHIPPED_POLICY, Shelf, Weights, listed
from utils.errors import InputError
from utils.files import user_cache


class Proofs:
    def __init__(
        self, places: Places, shelf: Shelf, algorithms: Mapping[str, str], lanes: Lanes
    ) -> None:
        self._settings, self._shelf, self._algorithms = places.settings, shelf, algorithms
        self._lanes = lanes
        self._searches = dict.fromkeys([places.settings.search.type, *SEARCHES])
        self._paths, self._sets, self._pages = Jobs[Path](1), Jobs[ProblemSet](1), Jobs[Json](16)

    def listing(self) -> Json:
        entries = self._problems().entries.values()
        return {
            "problems": [(entry.name, entry.split, entry.length) for entry in entries],
            "searches": list(self._searches),
        }

    def weights(self) -> Json:
        return listed(self._offers())

    def proof(self, problem: str, weights: str, version: str, search: str) -> Json:
        """`version` is the one that the page was told of. It gets those weights, or newer ones."""
        problems, offer = self._problems(), pick("set of weights", weights, self._offers())
        pick("problem", problem, problems.entries)
        pick("search", search, self._searches)
        return self._pages.result(
            (problem, weights, version, search),
            self._lanes.logic,
            "Searching for a proof",
            lambda: self._page(problems, problem, offer, search),
        )

    def _offers(self) -> dict[str, Weights]:
        return self._shelf.offers(self._algorithms) | {"shipped": SHIPPED_POLICY}

    def _page(self, problems: ProblemSet, name: str, offer: Weights, search: str) -> Json:
        path, checkpoint = offer.read()
        problem, prover = problems[name], prover_of(self._algorithms, path, checkpoint)
        settings = self._settings.search.model_copy(update={"type": search})
        budget = Budget(STEP_FACTOR * len(problem.proof), SECONDS)
        result = settings.seeded(self._settings.run.seed)(problem, prover.follow, budget)
        page = Walker(problem, problems.notation, prover).page(
            result, result.proof or result.applied
        )
        return page | {"training_steps": checkpoint.steps}

    def _problems(self) -> ProblemSet:
        doing = "Cutting the corpus's proofs into problems. This is done once"
        path = self._paths.result("", self._lanes.files, doing, self._extracted)
        return self._sets.result(
            "", self._lanes.logic, "Reading the problems", lambda: ProblemSet(path)
        )

    def _extracted(self) -> Path:
        """The run's own file if it has one. Else one in the user's cache: a run is only read."""
        data = self._settings.data
        corpus, cut = data.corpus_path, (data.sequence_length, data.test_filter)
        if not corpus.exists():
            raise InputError(f"{corpus}: not recorded yet; prooftrace_extract does that")
        path = cached_path(corpus, data.cache(self._settings.run.run_dir), *cut)
        if not path.exists():
            path = user_cache() / "problems" / path.name
            if not path.exists():
                extract_elsewhere(corpus, path.parent, *cut)
        return path
