"""What the algorithms share: the problems, the model, WRK's search and TST's score."""

import math
from collections.abc import Iterator, Mapping, Sized
from copy import deepcopy
from functools import cached_property
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from prooftrace.hol.steps import Rule
from prooftrace.learn.examples import rules_chosen
from prooftrace.learn.settings import ProverSettings
from prooftrace.models.prover import Prover
from prooftrace.models.term_graph import vocabulary_of
from prooftrace.problems.benchmarks import sample
from prooftrace.problems.problem import Problem
from prooftrace.search.best_first import best_first
from prooftrace.search.contract import Budget, SearchResult
from utils.errors import InputError
from utils.metrics import Metric, Metrics, per_class
from utils.train.task import Batch, Evaluation, NoDataError, Task
from utils.train.weights import snapshot, weights_sha256

OwnSettings = TypeVar("OwnSettings", bound=ProverSettings)

_PROOFS_FOR_RULE_METRICS = 20


class ProverTask(Task[OwnSettings, Batch]):
    """The base of the Tasks that train a Prover.

    All name their modules alike, so each can start from any other's checkpoint.
    """

    prover: Prover  # what learns
    _average: AveragedModel | None = None
    _initial_hash: str | None = None

    def prepare(self) -> None:
        self.problems = self.settings.problems()
        self.training = self.problems.names("train")
        for split in ("train", "validation"):
            if not self.problems.names(split):
                corpus = self.settings.data.corpus_path
                raise InputError(f"{corpus}: no problem falls in the {split} split")
        has_names = self.settings.model.embedder == "treelstm"
        self.vocabulary = vocabulary_of(self.problems.theory) if has_names else []

    def fingerprint(self) -> str:
        return self.problems.fingerprint

    def assets(self) -> dict[str, Any]:
        assets = {"vocabulary": self.vocabulary, "network": self.network_owner()}
        return {name: asset for name, asset in assets.items() if asset}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        self.vocabulary = assets.get("vocabulary", [])

    def vocabularies(self) -> dict[str, list[str]]:
        tables = [name for name in self.modules.state_dict() if name.endswith("labels.weight")]
        return dict.fromkeys(tables, self.vocabulary)

    @classmethod
    def network_owner(cls) -> str | None:
        """Returns the name of the subclass that defines its own network, if there is one."""
        methods = {"build", "make_prover"}
        owner = next(base for base in cls.__mro__ if methods & vars(base).keys())
        return None if owner is ProverTask else owner.__name__

    def make_prover(self) -> Prover:
        """Returns the network. A subclass may change its modules, or return a subclass of it."""
        return Prover(self.settings.model, self.vocabulary)

    def build(self) -> dict[str, nn.Module]:
        self.prover = self.make_prover()
        self._initial_hash = self._weights_hash()
        modules = dict(self.prover.named_children())
        if decay := self.settings.average_decay:
            average = AveragedModel(self.prover, multi_avg_fn=get_ema_multi_avg_fn(decay))
            modules["average"] = self._average = average.requires_grad_(False)
        return modules

    @cached_property
    def actor(self) -> Prover:
        """The network that searches: `prover`, with the running average's weights if it has one.

        It is copied only now, since a subclass's `build` may change `prover` after the average.
        """
        if self._average is None:
            return self.prover
        own = self.prover.state_dict(keep_vars=True)
        averaged = self._average.module.state_dict(keep_vars=True)
        if _shapes(own) != _shapes(averaged):
            raise InputError(
                f"the Task {self.name}: its network has weights that the running average lacks; "
                "change the network in make_prover, not in build"
            )
        # With this memo, deepcopy puts the average's own tensors in place of copies.
        memo = {id(own[name]): averaged[name] for name in own}
        return deepcopy(self.prover, memo).eval()

    def is_trained(self) -> bool:
        """Returns whether the weights have changed since they were drawn at random."""
        return self._weights_hash() != self._initial_hash

    def _weights_hash(self) -> str:
        return weights_sha256(snapshot(self.prover.state_dict()))

    def after_step(self) -> None:
        if self._average is not None:
            self._average.update_parameters(self.prover)

    def evaluate(self, split: str) -> Evaluation:
        """Returns the share proved, and metrics for each rule along a few recorded proofs."""
        settings = self.settings.evaluation
        metrics = Metrics()
        seconds = math.inf if self.repeatable else settings.seconds
        for number, problem in self.held_out(split):
            budget = Budget(math.ceil(settings.step_factor * len(problem.proof)), seconds)
            result = best_first(problem, self.actor.follow, budget)
            metrics.add(
                {"proved": Metric(result.proved, 1), "steps_applied": Metric(result.steps, 1)}
            )
            metrics.add({"timed_out": Metric(result.timed_out)})
            if number < _PROOFS_FOR_RULE_METRICS:
                metrics.add(
                    per_class(*rules_chosen(problem, self.actor), [rule.name for rule in Rule])
                )
        return Evaluation(self.ranks.sum_metrics(metrics).values_now(), score="proved")

    def held_out(self, split: str) -> Iterator[tuple[int, Problem]]:
        """Yields this process's part of the fixed sample that is scored, with each one's index."""
        names = sample(self.problems.names(split), self.settings.evaluation.problem_count)
        if not names:
            raise NoDataError(f"the Task {self.name} has no {split} data")
        numbered = list(enumerate(names[: self.batch_limit]))
        for number, name in numbered[self.ranks.rank :: self.ranks.world_size]:
            yield number, self.problems[name]

    def search(self, problem: Problem, seed: int) -> SearchResult:
        """Searches with WRK's strategy and budget."""
        search = self.settings.search
        return search.seeded(seed)(problem, self.actor.follow, Budget(search.steps_for(problem)))


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: weight.shape for name, weight in weights.items()}


def rollout_metrics(proof: Sized | None) -> dict[str, Metric]:
    """Returns the metrics that WRK reports for one attempt. `proof` is None if it failed."""
    proved = proof is not None
    return {
        "rll_cnt": Metric(1),
        "pos_cnt": Metric(proved),
        "neg_cnt": Metric(not proved),
        "demo_len": Metric(len(proof or ()), proved),
        "proved": Metric(proved, 1),
    }
