import random

import pytest
import torch

from tests.support.learning import Squares, run_of
from utils.errors import InputError, describe
from utils.metrics import Metrics, per_class
from utils.train.loops import evaluate
from utils.train.settings import TaskSettings
from utils.train.sources import read_csv
from utils.train.task import Shard
from utils.train.weights import weights_of


@pytest.fixture
def files(tmp_path):
    for name, numbers in {"a": range(30), "b": range(30, 50), "c": range(50, 60)}.items():
        (tmp_path / name).write_text("".join(f"{number}\n" for number in numbers))
    return {name: str(tmp_path / name) for name in "abc"}


def served(task, split, shard=Shard(), position=0):  # noqa: B008
    return [batch[:, 0].tolist() for batch in task.batches(split, 1, shard, position)]


def numbers(task, split):
    return sorted(number for batch in served(task, split) for number in batch)


def test_validation_comes_from_its_own_files(tmp_path, files):
    keys = {"train_files": [files["a"], files["b"]], "validation_files": [files["c"]]}
    task = run_of(tmp_path, **keys).task
    assert (numbers(task, "train"), numbers(task, "validation")) == ([*range(50)], [*range(50, 60)])
    assert served(task, "test") == []


@pytest.mark.parametrize(("share", "held_out"), [(0.2, 10), (0.001, 1), (0.999, 49), (0, 0)])
def test_validation_is_a_share_of_train_whatever_the_seed(tmp_path, files, share, held_out):
    keys = {"train_files": [files["a"], files["b"]], "validation_share": share}
    task, other = (run_of(tmp_path, seed=seed, **keys).task for seed in (0, 1))
    assert len(numbers(task, "validation")) == held_out
    assert sorted(numbers(task, "validation") + numbers(other, "train")) == [*range(50)]


def test_a_cap_takes_a_sample_and_not_the_first_lines(tmp_path, files):
    keys = {"train_files": [files["a"], files["b"]], "test_files": [files["c"]]}
    caps = {"max_train_examples": 20, "max_validation_examples": 2, "max_test_examples": 99}
    task = run_of(tmp_path, **keys, **caps).task
    assert [len(numbers(task, split)) for split in ("train", "validation", "test")] == [20, 2, 10]
    assert max(numbers(task, "train")) >= 30


@pytest.mark.parametrize(("preload", "reads"), [(True, 1), (False, 3)])
def test_preloading_reads_each_example_once(tmp_path, preload, reads):
    asked = []

    class OnDemand(torch.utils.data.Dataset):
        def __len__(self):
            return 10

        def __getitem__(self, index):
            asked.append(index)
            return float(index)

    class Lazy(Squares):
        def read(self, source):
            return OnDemand()

    task = run_of(tmp_path, Lazy, preload=preload, validation_share=0).task
    assert [numbers(task, "train") for _ in range(3)] == [[*range(10)]] * 3
    assert len(asked) == 10 * reads


def test_workers_serve_the_same_batches(tmp_path):
    alone, helped = (run_of(tmp_path, loader_workers=count).task for count in (0, 2))
    assert served(helped, "train", position=2) == served(alone, "train")[2:]


def test_bad_input_in_a_worker_is_still_one_line(tmp_path):
    class Picky(Squares):
        def collate(self, examples):
            raise InputError("a bad example")

    with pytest.raises(InputError, match=r"^a bad example$"):
        served(run_of(tmp_path, Picky, loader_workers=1).task, "train")


def test_a_file_that_a_worker_cannot_read_is_named_in_one_line(tmp_path):
    class Reading(Squares):
        def collate(self, examples):
            return (tmp_path / "gone").read_bytes()

    with pytest.raises(FileNotFoundError) as caught:
        served(run_of(tmp_path, Reading, loader_workers=1).task, "train")
    assert describe(caught.value) == f"{tmp_path / 'gone'}: no such file or directory"


def test_shards_divide_each_batch_without_padding(tmp_path):
    task = run_of(tmp_path).task
    whole, parts = served(task, "train"), [served(task, "train", Shard(n, 3)) for n in range(3)]
    assert [len(part) for part in parts] == [7, 6, 6]
    for step, batch in enumerate(whole):
        assert sorted(x for part in parts if step < len(part) for x in part[step]) == sorted(batch)


def test_the_fingerprint_follows_content_and_not_the_path(tmp_path, files):
    def fingerprint(name):
        return run_of(tmp_path, train_files=[str(tmp_path / name)]).task.fingerprint()

    (tmp_path / "copy").write_text((tmp_path / "a").read_text())
    assert fingerprint("a") == fingerprint("copy") != fingerprint("b")
    with pytest.raises(InputError, match="missing: no such file"):
        fingerprint("missing")


@pytest.mark.parametrize(
    ("encoding", "mark"), [("utf-8", ","), ("utf-8-sig", ";"), ("utf-16", "\t")]
)
def test_csv_as_spreadsheets_save_it(tmp_path, encoding, mark):
    text = 'b|2|\r\n|\r\n\r\n"é|x"| 1e-1'.replace("|", mark)
    (path := tmp_path / "rows.csv").write_bytes(text.encode(encoding))
    assert read_csv(path, [str, float]) == [("b", 2.0), (f"é{mark}x", 0.1)]


@pytest.mark.parametrize("row", ["a;1", "a,one", "a,nan", '"a,1', "a,1,2"])
def test_a_bad_row_is_named_by_its_line(tmp_path, row):
    (path := tmp_path / "rows.csv").write_text(f"a,1\n\n{row}")
    with pytest.raises(InputError, match=r"rows\.csv: line 3: "):
        read_csv(path, [str, float])


def test_metrics_per_class_add_up_across_batches():
    metrics = Metrics()
    metrics.add(per_class([0, 0, 1], [0, 1, 1], "abc"))
    metrics.add(per_class(torch.tensor([0, 0, 1]), torch.tensor([0, 2, -1]), "abc"))
    assert metrics.values_now() == pytest.approx(
        {"precision/a": 2 / 4, "recall/a": 1, "f1/a": 2 / 3}
        | {"precision/b": 1 / 2, "recall/b": 1 / 2, "f1/b": 1 / 2}
        | {"recall/c": 0, "f1/c": 0}
    )


def test_made_sources_differ_by_split_and_leave_the_first_weights_alone(tmp_path):
    class Drawn(Squares):
        def make_source(self, split, path):
            path.write_text("".join(f"{random.random()}\n" for _ in range(9)))

        def build(self):
            self.examples("train")
            return super().build()

    task, later = (run_of(tmp_path, Drawn).task for _ in range(2))
    evaluate(task, "test")
    assert not set(numbers(task, "train")) & set(numbers(task, "test"))
    torch.testing.assert_close(weights_of(task), weights_of(later))


def test_settings_that_name_no_sources_are_refused(tmp_path):
    class Plain(Squares):
        settings_class = TaskSettings

    with pytest.raises(InputError, match="must subclass DatasetSettings"):
        run_of(tmp_path, Plain)
