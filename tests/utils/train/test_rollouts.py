import multiprocessing
import random

from utils.train.rollouts import KeepBest, Record, RolloutStore, UseOnce


def in_processes(function, arguments):
    with multiprocessing.get_context("fork").Pool(len(arguments)) as pool:
        return pool.map(function, arguments)


def test_a_queue_is_stamped_ordered_and_bounded(tmp_path):
    store = RolloutStore(tmp_path, UseOnce(capacity=2))
    store.put([Record("new")], version=10)
    assert not store.is_full()
    store.put([Record("old"), Record("too")], version=9)
    assert store.is_full()
    assert store.take() == [Record("old", version=9), Record("too", version=9)]
    assert (store.take(), store.take()) == ([Record("new", version=10)], [])


def test_a_damaged_rollout_is_dropped_with_a_warning(tmp_path, caplog):
    store = RolloutStore(tmp_path, UseOnce())
    store.put([Record("good")], version=1)
    (tmp_path / "0.rollout").write_bytes(b"junk")
    assert store.take() == [Record("good", version=1)]
    assert "0.rollout" in caplog.text
    assert not list(tmp_path.iterdir())


def drain(folder):
    store = RolloutStore(folder, UseOnce())
    return [record.data for records in iter(store.take, []) for record in records]


def test_competing_readers_use_each_record_once(tmp_path):
    store = RolloutStore(tmp_path, UseOnce())
    for number in range(300):
        store.put([Record(number)], version=0)
    taken = [number for share in in_processes(drain, [tmp_path] * 3) for number in share]
    assert sorted(taken) == list(range(300))


def fill(job):
    folder, scores = job
    store = RolloutStore(folder, KeepBest(per_key=2))
    for score in scores:
        store.put([Record(None, f"../problem {score % 2}", score)], version=0)


def test_competing_writers_leave_the_best_of_each_key(tmp_path):
    scores = random.Random(0).sample(range(120), 120)
    in_processes(fill, [(tmp_path, scores[start::3]) for start in range(3)])
    store = RolloutStore(tmp_path, KeepBest(per_key=2))
    assert [record.score for record in store.best("../problem 0")] == [118, 116]
    assert {store.sample(random.Random(seed))[0].score for seed in range(20)} == {118, 119}
    assert len(list(tmp_path.glob("*/*"))) == 4
