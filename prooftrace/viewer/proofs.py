"""The API of the Proofs page, which sets a problem's recorded proof beside one found now."""

from collections.abc import Mapping
from pathlib import Path

from prooftrace.learn.trained import prover_of
from prooftrace.problems.benchmarks import SECONDS, STEP_FACTOR
from prooftrace.problems.dataset.extraction import cached_path
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.search.contract import Budget
from prooftrace.search.settings import SEARCHES
from prooftrace.viewer.absence import why_absent
from prooftrace.viewer.finder import RunFinder, pick
from prooftrace.viewer.jobs import Jobs, ThreadPools
from prooftrace.viewer.scorings import RecordingPolicy
from prooftrace.viewer.subprocesses import extract_in_subprocess
from prooftrace.viewer.walk import Json, Walker
from prooftrace.viewer.weights import SHIPPED_POLICY, WeightCatalog, WeightsEntry, choices_json
from utils.errors import InputError
from utils.files import user_cache

_MAX_NAME_LENGTH = 500


class ProofsApi:
    """Lists the corpus's problems and the available weights, and searches for proofs."""

    def __init__(
        self,
        finder: RunFinder,
        catalog: WeightCatalog,
        algorithms: Mapping[str, str],
        pools: ThreadPools,
    ) -> None:
        self._config = finder.config
        self._settings = finder.settings
        self._catalog = catalog
        self._algorithms = algorithms
        self._pools = pools
        self._searches = dict.fromkeys([finder.settings.search.type, *SEARCHES])
        self._paths = Jobs[Path](capacity=1)
        self._sets = Jobs[ProblemSet](capacity=1)
        self._pages = Jobs[Json](capacity=16)

    def listing(self) -> Json:
        entries = self._problems().entries.values()
        return {
            "problems": [(entry.name, entry.split, entry.length) for entry in entries],
            "searches": list(self._searches),
        }

    def absence(self, problem: str) -> Json:
        """Returns the reason why there is no problem of this name, or None if there is one."""
        names = self._problems().entries
        if problem in names:
            return {"reason": None}
        corpus = self._settings.data.corpus_path
        return {"reason": why_absent(problem[:_MAX_NAME_LENGTH], names, corpus)}

    def weights(self) -> Json:
        return choices_json(self._choices())

    def proof(self, problem: str, weights: str, version: str, search: str) -> Json:
        """Searches for a proof, with the weights of the listed `version` or with newer ones."""
        problems = self._problems()
        choice = pick("set of weights", weights, self._choices())
        pick("problem", problem, problems.entries)
        pick("search", search, self._searches)
        return self._pages.result(
            (problem, weights, version, search),
            self._pools.logic,
            "Searching for a proof",
            lambda: self._page(problems, problem, choice, search),
        )

    def _choices(self) -> dict[str, WeightsEntry]:
        return self._catalog.choices(self._algorithms) | {"shipped": SHIPPED_POLICY}

    def _page(self, problems: ProblemSet, name: str, choice: WeightsEntry, search: str) -> Json:
        path, checkpoint = choice.read()
        problem = problems[name]
        prover = prover_of(self._algorithms, path, checkpoint, config=self._config)
        settings = self._settings.search.model_copy(update={"type": search})
        budget = Budget(STEP_FACTOR * len(problem.proof), SECONDS)
        policy = RecordingPolicy(prover)
        result = settings.seeded(self._settings.run.seed)(problem, policy, budget)
        page = Walker(problem, problems.notation, prover).page(result, policy)
        return page | {"training_steps": checkpoint.steps}

    def _problems(self) -> ProblemSet:
        doing = "Cutting the corpus's proofs into problems. This is done once"
        path = self._paths.result("", self._pools.files, doing, self._extracted)
        return self._sets.result(
            "", self._pools.logic, "Reading the problems", lambda: ProblemSet(path)
        )

    def _extracted(self) -> Path:
        """Returns the run's file of problems, or else one in the user's cache."""
        data = self._settings.data
        corpus = data.corpus_path
        options = data.sequence_length, data.test_filter
        if not corpus.exists():
            raise InputError(f"{corpus}: not recorded yet; prooftrace_extract does that")
        path = cached_path(corpus, data.cache(self._settings.run.run_dir), *options)
        if not path.exists():
            path = user_cache() / "problems" / path.name  # The viewer never writes into a run.
            if not path.exists():
                extract_in_subprocess(corpus, path.parent, *options)
        return path
