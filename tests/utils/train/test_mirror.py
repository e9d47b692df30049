"""The mirror on a local folder, where any single operation can be made to fail."""

import itertools
import json
import shutil
import threading

import pytest
from fsspec.implementations.local import LocalFileSystem

from tests.support import learning
from tests.support.learning import Squares, SquaresSettings, config_of, run_of
from tests.support.processes import eventually
from utils.archives import members_in
from utils.errors import InputError
from utils.train.callbacks import EveryBatches
from utils.train.fitting import fit
from utils.train.mirroring import fetch
from utils.train.run import Limits
from utils.train.trials import smoke


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "mirror/squares"


@pytest.fixture
def train(tmp_path, copy):
    """On the machine of that name, as the command does."""

    def start(machine, steps, *callbacks, fresh=False, **keys):
        keys = {"mirror": copy.parent.as_uri(), "noise": 0.2} | keys
        if not fresh:
            fetch(config_of(tmp_path / machine, **keys).section(SquaresSettings), Squares.name)
        return fit(run_of(tmp_path / machine, **keys), Limits(steps=steps), callbacks, fresh)

    return start


def contents(folder):
    files = members_in(folder) if folder.exists() else []
    return {str(file.path.relative_to(folder)): file.read() for file in files}


def manifest(copy):
    return json.loads((copy / "mirror.json").read_text())


def test_a_run_that_moves_between_machines_equals_one_that_stays(train, tmp_path, copy):
    results = [train(machine, steps) for machine, steps in zip("aba", (5, 10, 16), strict=True)]
    assert [(r["resumed_from"], r["mirrored"]) for r in results] == [
        (0, True),
        (5, True),
        (10, True),
    ]
    assert results[-1]["weights_sha256"] == train("c", 16, mirror=None)["weights_sha256"]
    there = contents(copy)
    del there["mirror.json"]
    assert there == contents(tmp_path / "a/squares")
    assert len(list(tmp_path.glob("a/squares-*/model.bundle"))) == 1


def test_a_crashed_run_goes_on_from_its_last_upload(train, copy):
    def crash(learner):
        eventually(lambda: (copy / "mirror.json").exists() and manifest(copy)["files"], "an upload")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train("a", 9, EveryBatches(3, crash))
    assert train("b", 4)["resumed_from"] == 1


def test_only_what_has_changed_is_sent_also_after_restoring(train, copy):
    train("a", 3)
    before = (copy / "data/train").stat().st_mtime_ns
    train("b", 5)
    assert (copy / "data/train").stat().st_mtime_ns == before


def test_an_upload_that_breaks_anywhere_harms_neither_the_run_nor_the_mirror(
    train, tmp_path, copy, monkeypatch
):
    expected = train("unbroken", 9, mirror=None)["weights_sha256"]
    train("first", 8)
    shutil.copytree(copy, tmp_path / "kept")
    for works in itertools.count():
        calls, machine = itertools.count(), f"machine-{works}"
        shutil.rmtree(copy)
        shutil.copytree(tmp_path / "kept", copy)
        with monkeypatch.context() as patch:
            for owner, name in (
                (shutil, "copyfileobj"),
                (LocalFileSystem, "mv"),
                (LocalFileSystem, "rm_file"),
            ):
                patch.setattr(owner, name, failing(getattr(owner, name), calls, works))
            results = train(machine, 9)
        assert results["weights_sha256"] == expected
        after = train(f"after-{machine}", 9)
        assert (after["weights_sha256"], after["resumed_from"] >= 8) == (expected, True)
        if results["mirrored"]:
            break
    assert works > 8


def failing(function, calls, works):
    def instead(*arguments):
        if next(calls) >= works:
            raise ConnectionResetError
        return function(*arguments)

    return instead


def test_a_mirror_that_hangs_holds_nothing_up_and_catches_up_later(train, copy, monkeypatch, said):
    train("a", 2)
    before, released = set(threading.enumerate()), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(LocalFileSystem, "cat_file", lambda *_: released.wait())
        results = train("a", 6, mirror_timeout=0.05, checkpoint_seconds=1e-9)
        with pytest.raises(InputError, match=r"no answer in time; --fresh"):
            train("b", 6, mirror_timeout=0.05)
    released.set()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert (results["steps"], results["mirrored"], manifest(copy)["steps"]) == (6, False, 2)
    assert sum("cannot update the mirror" in line for line in said) == 1
    assert (train("a", 6)["mirrored"], manifest(copy)["steps"]) == (True, 6)


def test_another_runs_mirror_is_left_alone_or_by_fresh_moved_aside(train, copy, said):
    train("b", 9, mirror=None)
    train("a", 3)
    before, run_id = contents(copy), manifest(copy)["run_id"]
    assert not train("b", 10)["mirrored"]
    assert any("it holds another run" in line for line in said)
    assert contents(copy) == before
    assert train("a", 2, fresh=True)["mirrored"]
    assert contents(copy.with_name(f"squares-{run_id}")) == before
    assert train("c", 2)["resumed_from"] == 2


def test_a_fresh_run_that_could_not_upload_replaces_the_mirror_when_resumed(train, monkeypatch):
    train("a", 5)
    with monkeypatch.context() as patch:
        patch.setattr(LocalFileSystem, "cat_file", lambda *_: 1 / 0)
        assert not train("a", 2, fresh=True)["mirrored"]
    assert train("a", 3)["mirrored"]
    assert train("b", 3)["resumed_from"] == 3


def test_a_folder_that_is_no_mirror_is_not_written_to(train, copy):
    train("mirror", 2, mirror=None)
    before = contents(copy)
    assert not train("a", 3)["mirrored"]
    assert contents(copy) == before


def test_a_machine_that_has_been_overtaken_does_not_set_the_mirror_back(train, tmp_path, copy):
    train("a", 2)
    train("b", 9)
    late = run_of(tmp_path / "a", mirror=str(copy.parent), noise=0.2)
    assert (fit(late, Limits(steps=3))["mirrored"], manifest(copy)["steps"]) == (False, 9)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"version": 2}, "mirror format 2 is newer"),
        ({"files": {"../outside": [1, 1]}}, "mirror.json is damaged"),
        ({"files": {"metrics.csv": [1, 1], "gone": [1, 1]}}, "no readable checkpoint"),
    ],
)
def test_a_bad_mirror_is_not_restored(train, tmp_path, copy, edit, cause):
    train("a", 2)
    (copy / "mirror.json").write_text(json.dumps(manifest(copy) | edit))
    with pytest.raises(InputError, match=cause):
        train("b", 3)
    assert contents(tmp_path / "b") == {}


def test_a_mirror_that_could_never_work_is_refused(tmp_path):
    for keys, cause in (
        ({"mirror": "nosuch://a"}, "Protocol not known"),
        ({"mirror": "nosuch://me:secret@a"}, "put its password or token in the environment"),
        ({"mirror": "nosuch://a?code=secret"}, "can have no query"),
        ({"mirror": str(tmp_path)}, "must lie outside the run"),
        ({"mirror": str(tmp_path / "squares/copy")}, "must lie outside the run"),
        ({"mirror": str(tmp_path / "copy"), "save_dir": "elsewhere"}, "save_dir"),
    ):
        with pytest.raises(InputError, match=cause):
            run_of(tmp_path, **keys)


def test_a_trial_is_not_mirrored(tmp_path, copy):
    smoke(run_of(tmp_path / "a", mirror=str(copy.parent)), 3)
    assert not copy.exists()


def test_the_command_exits_1_if_any_folds_last_upload_fails(processes, tmp_path):
    (tmp_path / "copy/squares-fold-1").mkdir(parents=True)
    (tmp_path / "copy/squares-fold-1/notes.txt").touch()
    flags = f"--task={learning.__file__}:Squares", "--folds=2", "--steps=2", "--mirror=copy"
    results = processes.run("iota_train", *flags, "--json", code=1).json
    assert [each["mirrored"] for each in (*results["folds"], results)] == [False, True, False]


def test_a_run_that_took_no_step_has_nothing_to_mirror(train):
    assert train("a", 0)["mirrored"]
