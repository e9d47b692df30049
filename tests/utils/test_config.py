import json
from pathlib import Path

import pytest

from tests.support.toy import Line, LineSettings
from utils.config import Config, Schema
from utils.config.watcher import ConfigWatcher
from utils.errors import InputError
from utils.train.run import schema_of

SCHEMA = schema_of(Line)
CLEAN = '{\n "task_learning_rate": 0.001,\n "task_batch_size": 64,\n "run_dir": "é"\n}\n'


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "config.json"
    path.write_text(CLEAN, encoding="utf-8")
    return path


def test_a_mounted_section_takes_the_tasks_prefix_and_defaults():
    settings = Config.load(SCHEMA, None, {"task_batch_size": 5, "run_dir": "~/x"}).section(
        LineSettings
    )
    assert (settings.train.learning_rate, settings.train.batch_size) == (0.05, 5)
    assert settings.run.run_dir == Path.home() / "x"
    assert SCHEMA.keys["task_iota_min_update_count"].kind == "live"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.001", "1e-3").replace("64", "64.0").encode(),
        CLEAN.replace("{", '{"th2vec_anything": [1], "sat_x": 2, "prooftrace_y": 3,').encode(),
    ],
)
def test_files_as_people_save_them_mean_the_same(path, content):
    expected = Config.load(SCHEMA, path).values
    path.write_bytes(content)
    assert json.dumps(Config.load(SCHEMA, path).values) == json.dumps(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("[1]", "one JSON object"),
        ('{\n"seed": 1,\n}', "line 2: JSON allows no comma before"),
        ('{\n// why\n"seed": 1}', "line 2: JSON has no comments"),
        ('{"seed": 1', "ends too early"),
        ('{"seed": 1, "seed": 2}', '"seed" is given twice'),
        ('{"task_scale": NaN}', "finite"),
        ('{"task_scale": 1e999}', "finite"),
        ('{"task_scale": [[1, NaN]]}', '"task_scale" should be a finite'),
        ('{"task_scale": "NaN"}', "task_scale should be a number"),
        ('{"task_scale": 13}', "scale is unlucky"),
        ('{"seed": true}', "seed should be a number, not true"),
        ('{"task_learning_rate_milestones": [5, true]}', "should be a number, not [5, true]"),
        ('{"task_learning_rate_milestones": ["5"]}', "milestones should be a number"),
        ('{"seed": 1.5}', "seed should be a valid integer"),
        ('{"task_batch_size": 0}', "task_batch_size should be greater than or equal to 1"),
        ('{"device": "CUDA"}', "device should match"),
        ("```json\n{}\n```", "line 1: the ``` is Markdown"),
        ('{"run_dir": 7}', "run_dir should be a path"),
        ('{"run_dir": "C:\\work"}', "backslash"),
        ('{"task_lerning_rate": 1}', "did you mean task_learning_rate?"),
        ('{"batch_size": 1}', "did you mean task_batch_size?"),
        ('{"rate": 1}', "did you mean task_learning_rate?"),
        ('{"how_many_threads_to_use_here": 1}', "the nearest is threads"),
        pytest.param("[" * 100_000, "nested more than", id="deep"),
        pytest.param(" " * 2**21, "larger than", id="large"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(path, text, cause):
    path.write_text(text)
    with pytest.raises(InputError) as refusal:
        Config.load(SCHEMA, path)
    assert str(refusal.value).startswith(f"{path}: ")
    assert cause in str(refusal.value)


def test_an_edit_wins_over_set_but_only_for_its_own_key(path):
    config = Config.load(SCHEMA, path, {"task_learning_rate": 0.5, "task_batch_size": 2})
    watcher = ConfigWatcher(config)
    assert watcher.edited(config) is None
    path.write_text(CLEAN.replace("64", "32"))
    edited = watcher.edited(config).values
    assert (edited["task_learning_rate"], edited["task_batch_size"]) == (0.5, 32)


def test_writing_the_default_into_the_file_is_an_edit_and_so_is_taking_a_key_out(path):
    config = Config.load(SCHEMA, path, {"task_scale": 5})
    watcher = ConfigWatcher(config)
    path.write_text('{"task_scale": 1, "run_dir": "é"}', encoding="utf-8")
    edited = watcher.edited(config).values
    assert (edited["task_scale"], edited["task_learning_rate"]) == (1, 0.05)


def test_a_file_is_checked_again_only_when_its_content_changes(path, monkeypatch):
    config = Config.load(SCHEMA, path)
    watcher = ConfigWatcher(config)
    watcher.edited(config)
    monkeypatch.setattr(Schema, "clean", lambda *_: pytest.fail("checked again"))
    path.write_text(CLEAN, encoding="utf-8")
    assert watcher.edited(config) is None


def test_a_config_travels_to_another_process_without_its_file(path):
    config = Config.load(SCHEMA, path, {"task_scale": 5})
    path.unlink()
    assert Config.from_json(SCHEMA, config.to_json()) == config


def test_a_bad_or_fixed_edit_changes_nothing_and_warns_once(path, caplog):
    config = Config.load(SCHEMA, path)
    watcher = ConfigWatcher(config)
    for text in (CLEAN[:30], '{"task_scale": 13}', CLEAN.replace("{", '{"task_width": 9,')):
        path.write_text(text)
        assert [watcher.edited(config) for _ in range(3)] == [None] * 3
    broken, invalid, fixed = caplog.messages
    assert "unlucky" in invalid
    assert "the last good config stays" in broken
    assert "task_width: 3 -> 9 needs a new run" in fixed


def test_a_key_declared_again_is_refused_rather_than_its_default_ignored():
    class Again(LineSettings):
        momentum: float = 0.999

    with pytest.raises(InputError, match="Again: the key task_momentum exists already"):
        Schema("task", Again)
