"""The hammer as a Task. WRK reads authors' proofs and then searches, and ACK learns from both."""

import gc
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from prooftrace.formats.statements import core_statements
from prooftrace.hammer.guide import HammerTuning
from prooftrace.hammer.learning.examples import (
    HammerBatch,
    ReplayBuffer,
    joined,
    losses,
    search_examples,
)
from prooftrace.hammer.learning.networks import NETWORKS, LearnedPolicy, shipped_policy
from prooftrace.hammer.learning.problems import RECALL_AT, AuthorsProof, ProofSplit
from prooftrace.hammer.policy import HammerPolicy, weight_shapes
from prooftrace.hammer.prover import StatedGoal
from prooftrace.hammer.settings import HammerSettings
from prooftrace.hammer.workers import HammerBudget
from prooftrace.learn.prover_task import rollout_metrics
from utils.errors import InputError
from utils.log import Throttle
from utils.metrics import Metric, Metrics
from utils.train.rollouts import KeepBest, Record
from utils.train.task import Evaluation, Loss, NoDataError, Rollout, Shard, Task

_RANDOM_WEIGHTS = ("first", "first_of_tokens", "second")  # The others start at zero.
_ROWS = {"lemmas": 16, "tactics": 10, "subgoals": 2}  # in a batch, for each unit of `batch_size`
_POLL_SECONDS = 2.0  # between ACK's looks for new rollouts
_PROOFS_A_READING = 4

# The shares of the problems that are as a user's may be: with no recorded proofs, as under
# HAMMER_TAC, or with few theorems about their constants.
_WITHOUT_PROOFS = 0.1
_WITH_SETBACK = 0.125


class HammerTask(Task[HammerSettings, HammerBatch]):
    """Learns the three networks of a `LearnedPolicy`, by imitation and from its own searches."""

    name = "hammer"
    prefix = "prooftrace_hammer"
    settings_class = HammerSettings
    retention = KeepBest()

    def __init__(self, settings: HammerSettings) -> None:
        super().__init__(settings)
        self._splits: dict[str, ProofSplit] = {}
        self._unread: list[list[AuthorsProof]] | None = None
        self._corrected_kinds: list[str] | None = None  # of a stored HammerPolicy

    def prepare(self) -> None:
        files = {theorem.file for theorem in core_statements().theorems.values()}
        if unknown := sorted(set(self.settings.files) - files):
            raise InputError(f"{self.prefix}_files: the core has no theorems from {unknown[0]}")

    def assets(self) -> dict[str, Any]:
        return {"kinds": self._corrected_kinds} if self._corrected_kinds else {}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        self._corrected_kinds = assets.get("kinds")

    def build(self) -> Mapping[str, nn.Module]:
        if self._corrected_kinds:
            shapes = weight_shapes(self.settings.width, len(self._corrected_kinds))
            return {"policy": nn.ParameterDict({x: torch.zeros(shapes[x]) for x in shapes})}
        return {name: nn.ParameterDict(self._first_weights(name)) for name in NETWORKS}

    def _first_weights(self, network: str) -> dict[str, torch.Tensor]:
        if self.settings.load:
            return {
                x: torch.tensor(array) for x, array in shipped_policy().weights[network].items()
            }
        return {
            name: torch.randn(shape) / shape[0] ** 0.5
            if name in _RANDOM_WEIGHTS
            else torch.zeros(shape)
            for name, shape in NETWORKS[network].shapes(self.settings.width).items()
        }

    def groups(self) -> Mapping[str, Sequence[nn.Parameter]]:
        if self._corrected_kinds:
            return super().groups()
        return {name: list(module.parameters()) for name, module in self.modules.items()}

    def batches(
        self, split: str, seed: int, shard: Shard, position: int
    ) -> Iterator[HammerBatch | None]:
        """Samples the stored examples. Each new rollout earns `batches_per_rollout` batches."""
        self._require_networks()
        rng = np.random.default_rng([seed, *shard, position])
        is_due = Throttle(_POLL_SECONDS)
        buffer = ReplayBuffer()
        seen: dict[str, list[str]] = {}
        earned = 0.0
        while True:
            if self.repeatable or is_due():
                is_resuming = not seen
                records = [record for record, *_ in self.store.changes(seen)]
                for record in sorted(records, key=lambda record: record.version):
                    buffer.add(record.data)
                # What was stored before this process started has been paid for, with its steps.
                paid = max((x.version for x in records if is_resuming), default=0)
                owed = len(records) * self.settings.batches_per_rollout - paid
                earned += max(owed, 0) / shard.of
            if earned < 1 or not buffer:
                yield None
                continue
            earned -= 1
            counts = {name: rows * self.settings.train.batch_size for name, rows in _ROWS.items()}
            yield buffer.sample(counts, self.settings.recency, rng, self.device)

    def loss(self, batch: HammerBatch) -> Mapping[str, Loss]:
        return losses({x: dict(self.modules[x].named_parameters()) for x in NETWORKS}, batch)

    def rollout(self, seed: int) -> Rollout:
        """Reads a few proofs that no one has read yet, or else searches for one."""
        self._require_networks()
        generator = random.Random(seed)
        if self._unread is None:
            proofs = self._split("train").proofs
            starts = range(0, len(proofs), _PROOFS_A_READING)
            self._unread = [proofs[start : start + _PROOFS_A_READING] for start in starts]
            generator.shuffle(self._unread)
        while self._unread:
            proofs = self._unread.pop()
            key = f"read {proofs[0].label}"
            if not self.store.has(key):
                return self._reading(key, proofs, seed)
        return self._search(self._split("train").draw(generator), generator)

    def _reading(self, key: str, proofs: Sequence[AuthorsProof], seed: int) -> Rollout:
        rng = np.random.default_rng(seed)
        examples = []
        for proof in proofs:
            index = proof.index()
            if rng.random() < _WITHOUT_PROOFS:
                index = index.without_proofs()
            examples.append(proof.lemma_examples(index, rng))
        return Rollout([Record(joined(examples), key)], {"proofs_read": Metric(len(proofs))})

    def _search(self, proof: AuthorsProof, generator: random.Random) -> Rollout:
        step = proof.draw_step(generator)
        index = proof.index()
        variant = generator.random()
        if variant < _WITHOUT_PROOFS:
            index = index.without_proofs()
        elif variant < _WITHOUT_PROOFS + _WITH_SETBACK:
            index = proof.index_with_setback(self.settings.setback, generator)
        tuning = HammerTuning(noise=self.settings.noise)
        hammer = replace(proof.hammer, index=index, policy=self._networks(), tuning=tuning)
        goals = proof.goals()
        budget = HammerBudget(effort=self.settings.effort, pruning=False, refuting=False)
        result = hammer.prove(StatedGoal(goals[step], None), budget, generator.getrandbits(32))
        below = {goals[each].terms for each in index.steps.subtree(step)[1:]}
        key = f"search {proof.label} {step - proof.steps[0]} {generator.getrandbits(2)}"
        parts = list(result.proof.parts()) if result.proof else None
        metrics = {**rollout_metrics(parts), "search_seconds": Metric(result.seconds)}
        return Rollout([Record(search_examples(result.search, below), key)], metrics)

    def evaluate(self, split: str) -> Evaluation:
        proofs = self._split(split).proofs
        drawn = random.Random(0).sample(proofs, len(proofs))[: self.settings.test_theorems]
        policy = self._corrections() if self._corrected_kinds else self._networks()
        budget = HammerBudget(effort=self.settings.test_effort, pruning=False, refuting=False)
        own = Metrics()
        for proof in drawn[: self.batch_limit][self.ranks.rank :: self.ranks.world_size]:
            hammer = replace(proof.hammer, index=proof.index(), policy=policy)
            result = hammer.prove(StatedGoal(proof.goals()[proof.steps[0]], None), budget)
            own.add({"proved": Metric(bool(result.proof), 1), "seconds": Metric(result.seconds, 1)})
            recall = (
                proof.recall(hammer.index, policy) if isinstance(policy, LearnedPolicy) else None
            )
            if recall is not None:
                own.add({f"recall_at_{RECALL_AT}": Metric(recall, 1)})
        return Evaluation(self.ranks.sum_metrics(own).values_now(), score="proved")

    def _arrays(self, module: str) -> dict[str, np.ndarray]:
        parameters = self.modules[module].named_parameters()
        return {name: value.detach().float().cpu().numpy() for name, value in parameters}

    def _networks(self) -> LearnedPolicy:
        return LearnedPolicy({name: self._arrays(name) for name in NETWORKS})

    def _corrections(self) -> HammerPolicy:
        return HammerPolicy.of(self._arrays("policy"), self._corrected_kinds or [])

    def _require_networks(self) -> None:
        if self._corrected_kinds:
            raise InputError(
                f"{self.folder}: these weights only correct the hand-set priors. They still prove, "
                "but cannot be trained further; --fresh moves the run aside and starts a new one"
            )

    def _split(self, name: str) -> ProofSplit:
        """Connects to HOL Light on first use, since only WRK and TST need it."""
        if name not in self._splits:
            settings = self.settings
            files = () if settings.load else settings.files
            groups = [settings.load] if settings.load else settings.libraries
            is_known = name in ("train", "validation")
            found = ProofSplit(name, files, groups, LearnedPolicy({})) if is_known else None
            if not found or not found.proofs:
                raise NoDataError(f"the Task {self.name} has no {name} theorems with tactic proofs")
            self._splits[name] = found
            gc.freeze()  # Or the collector would go through the indexes again and again.
        return self._splits[name]
