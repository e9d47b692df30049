import pickle

import pytest

from utils.errors import InputError
from utils.loading import load_class


def test_a_file_may_import_its_neighbours_but_they_hide_nothing(tmp_path):
    (tmp_path / "beside_the_task.py").write_text("WIDTH = 7")
    (tmp_path / "tabnanny.py").write_text("raise SystemExit")
    (tmp_path / "own.py").write_text(
        "import tabnanny\nclass Own: from beside_the_task import WIDTH"
    )
    assert load_class(f"{tmp_path}/own.py:Own", object).WIDTH == 7


def test_a_batch_can_leave_a_loaders_worker_after_its_file_is_named_again(tmp_path):
    (tmp_path / "own.py").write_text("class Batch: pass\nclass Callback: pass")
    batch, _ = (load_class(f"{tmp_path}/own.py:{n}", object) for n in ("Batch", "Callback"))
    assert type(pickle.loads(pickle.dumps(batch()))) is batch


def test_an_edited_file_is_read_anew(tmp_path):
    (path := tmp_path / "own.py").write_text("class Own: pass")
    load_class(f"{path}:Own", object)
    path.write_text("class Own: pass\nclass")
    with pytest.raises(InputError, match=r"own\.py: line 2: "):
        load_class(f"{path}:Own", object)


@pytest.mark.parametrize("spec", ["own", ":Own", "own.py:", "./own:Own", ".own:Own"])
def test_what_names_neither_a_file_nor_a_module_is_refused(spec):
    with pytest.raises(InputError, match=r"name a class as FILE\.py:CLASS"):
        load_class(spec, object)


def test_a_package_that_a_file_lacks_is_named_in_one_line(tmp_path):
    (path := tmp_path / "own.py").write_text("import not_installed")
    with pytest.raises(InputError, match=r"own\.py: no module named 'not_installed'"):
        load_class(f"{path}:Own", object)
