import multiprocessing
import random

import numpy as np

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


def test_arrays_are_stored_raw_and_come_back_to_their_own_records(tmp_path):
    arrays = {
        "pixels": np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8),
        "seen/strided": np.arange(12, dtype=np.float16).reshape(3, 4).T,
        "flags": np.array([True, False]),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 4), np.int64),
    }
    given = {"name": "first", **arrays}
    store = RolloutStore(tmp_path, UseOnce())
    store.put([Record(given), Record([1]), Record({"flags": np.array([7])})], version=1)
    assert given.keys() == {"name", *arrays}
    (path,) = tmp_path.iterdir()
    assert arrays["pixels"].tobytes() in path.read_bytes()
    first, second, third = (record.data for record in store.take())
    assert (first.pop("name"), first.keys()) == ("first", arrays.keys())
    for name, array in arrays.items():
        np.testing.assert_array_equal(first[name], array, strict=True)
    assert (second, third["flags"].tolist()) == ([1], [7])


def test_a_store_has_the_keys_that_were_put(tmp_path):
    store = RolloutStore(tmp_path, KeepBest())
    assert not store.has("a")
    store.put([Record(None, "a")], version=0)
    assert (store.has("a"), store.has("b")) == (True, False)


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
