"""However many WRKs there are, and however they are scheduled, no rollout is too old."""

import random
from contextlib import closing

import numpy as np
import pytest
import torch
from torch import nn

from tests.support.cast import Cast, crash, newest, rounds
from tests.support.toy import make_run
from utils.iota import orders
from utils.iota.orders import Orders, claim_order
from utils.iota.syn import Syn
from utils.iota.workers import Ack, Wrk
from utils.metrics import Metrics
from utils.ppo.episodes import Episode
from utils.ppo.settings import PpoSettings
from utils.ppo.task import Outputs, PpoTask
from utils.train.fitting import fit
from utils.train.rollouts import Record, RolloutStore, UseOnce
from utils.train.run import Limits

KEYS = {"task_round_size": 16, "task_batch_size": 8, "task_iota_heartbeat_timeout": 1000}


class Bandit(PpoTask):
    """A round has four rollouts. It notes the lag of each, and the steps that it drops."""

    name, settings_class = "bandit", PpoSettings

    def build(self):
        self.lags, self.dropped = [], 0
        return {"net": nn.Linear(1, 3)}

    def play(self, generator):
        seen = {"version": np.array(self.weights_version)}
        actions = generator.integers(2, size=4)
        return [Episode(seen, actions, np.full(4, np.log(0.5)), 1.0 * actions, True)], Metrics()

    def outputs(self, picks):
        outputs = self.modules["net"](torch.ones(sum(len(rows) for _, rows in picks), 1))
        return Outputs(outputs[:, :2], None, outputs[:, 2])

    def round(self, episodes, generator):
        self.lags += [self.weights_version - int(each.seen["version"]) for each in episodes]
        return super().round(episodes, generator)

    def loss(self, batch):
        self.dropped += batch.env_metrics["env_steps_dropped"].total
        return super().loss(batch)


@pytest.fixture
def cast(tmp_path):
    with closing(Cast(tmp_path)) as cast:
        yield cast


@pytest.mark.parametrize(
    ("wrk_count", "max_lag", "passes", "max_pending"),
    [(1, 0, 3, 1), (8, 0, 3, 2), (8, 3, 3, 1), (8, 5, 1, 2)],
)
def test_eager_wrks_make_only_what_is_used_in_time(cast, wrk_count, max_lag, passes, max_pending):
    keys = {"task_max_lag": max_lag, "task_passes": passes, "task_iota_max_pending": max_pending}
    syn, ack, *wrks = (cast(role, Bandit, **KEYS | keys) for role in [Syn, Ack, *[Wrk] * wrk_count])
    generator = random.Random(0)
    while syn.version < 20:
        generator.choice([syn, ack]).step()
        rounds(1, *wrks)
    task = ack.run.task
    assert (max(task.lags) > 0) == (max_lag > 0)
    assert max(task.lags) <= max_lag
    assert task.dropped == 0
    assert sum(wrk.made for wrk in wrks) == len(task.lags) + task.store.waiting()


def test_a_rollout_that_comes_too_late_is_dropped_and_counted(cast):
    syn, ack, wrk = (cast(role, Bandit, **KEYS, task_max_lag=2) for role in (Syn, Ack, Wrk))
    late = wrk.run.task.rollout(0).records
    while syn.version < 4:
        rounds(1, wrk, ack, syn)
    wrk.run.task.store.put(late, version=0)
    while syn.version < 16:
        rounds(1, wrk, ack, syn)
    assert (ack.run.task.dropped, newest(syn).counters.env_steps) == (4, 32)
    assert max(ack.run.task.lags) <= 2


def test_two_acks_share_the_wrks_and_no_update_is_stale(cast):
    syn, *workers = (cast(role, Bandit, **KEYS) for role in (Syn, Ack, Ack, Wrk, Wrk))
    while syn.version < 40:
        for worker in workers:
            rounds(1, worker, syn)
    assert min(ack.made for ack in workers[:2]) > 10
    assert not newest(syn).counters.rejected


def test_the_order_of_a_wrk_that_died_goes_to_another(cast):
    syn, ack, dying, other = (cast(role, Bandit, **KEYS) for role in (Syn, Ack, Wrk, Wrk))
    ack.step()
    assert claim_order(syn.run.directory.orders, dying.run.process_id)
    rounds(3, other, ack)
    assert other.made == 0
    crash(dying)
    while syn.version == 0:  # Until SYN's next sweep.
        rounds(1, other, ack, syn)
    assert other.made >= 4


def test_the_learner_makes_no_rollout_ahead_that_it_would_drop(tmp_path):
    run = make_run(tmp_path, Bandit, **KEYS, task_rollout_interval=1, task_max_lag=2)
    fit(run, Limits(steps=30))
    assert (max(run.task.lags), run.task.dropped) == (2, 0)


def test_orders_follow_the_need_and_an_overdue_one_is_placed_again(tmp_path, monkeypatch):
    def open_after(count, now):
        monkeypatch.setattr(orders, "running_seconds", lambda: now)
        own.keep_at(count, store)
        return len([path for path in tmp_path.glob("ack-*") if not path.suffix])

    store = RolloutStore(tmp_path / "store", UseOnce())
    own = Orders(tmp_path, "ack", patience=10)
    assert open_after(4, now=0) == 4
    store.put([Record(None)], version=0)
    claim = claim_order(tmp_path, "wrk")
    assert [open_after(4, now=0), open_after(2, now=9), open_after(2, now=30)] == [2, 0, 1]
    claim.unlink()  # So a rollout may take 30 seconds.
    assert claim_order(tmp_path, "wrk")
    assert [open_after(2, now=31), open_after(2, now=61), open_after(2, now=99)] == [0, 0, 1]
