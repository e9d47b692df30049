import json
import logging
import sys
from dataclasses import replace

import pytest

from tests.support.learning import Squares, config_of, run_of
from utils.commands.entry import iota_train
from utils.config import Config
from utils.config.watcher import ConfigWatcher
from utils.credentials import without_credentials
from utils.errors import InputError
from utils.log import also_log_to, log, say
from utils.sync.directory import SyncDirectory
from utils.train.bundle import load_bundle
from utils.train.checkpoint import Checkpoint
from utils.train.fitting import fit
from utils.train.run import Limits, schema_of

URLS = {
    "memory://id:SECRET@bucket/runs": "memory://bucket/runs",
    "memory://id:SECRET/SECRET@bucket/runs": "memory://bucket/runs",
    "memory://id:/SECRET@SECRET?#@bucket": "memory://bucket",
    "memory://id:123/SECRET@bucket": "memory://bucket",
    "memory://me@example.org:SECRET SECRET@bucket": "memory://bucket",
    "memory://:" + "SECRET" * 30 + "@bucket": "memory://bucket",
    "simplecache::memory://id:SECRET@bucket": "simplecache::memory://bucket",
    "dir://runs::memory://id:SECRET@bucket": "dir://runs::memory://bucket",
    "memory://bucket/runs?sv=2024-05-04&sig=SECRET%3D&sp=rw": "memory://bucket/runs",
    "memory://bucket?X-Amz-Signature=SECRET": "memory://bucket",
    "https://SECRET@localhost/runs": "https://localhost/runs",
    "memory:/id:SECRET@bucket": "memory:/bucket",
}


@pytest.mark.parametrize("url", URLS)
def test_a_url_with_a_secret_is_refused_and_not_shown(url, tmp_path, said, capsys):
    schema, path = schema_of(Squares), tmp_path / "config.json"
    path.write_text("{}")
    config = Config.load(schema, path)
    watcher = ConfigWatcher(config)
    for keys in {"task_mirror": url}, {"task_train_files": [url]}, {"task_batch_size": url}:
        path.write_text(json.dumps(keys))
        for source in (path, None), (None, keys):
            with pytest.raises(InputError, match="in the environment") as refusal:
                Config.load(schema, *source)
            assert "SECRET" not in str(refusal.value)
        assert watcher.edited(config) is None
    assert len(said) == 3
    assert "SECRET" not in repr([said, watcher.warnings, watcher.stated])

    path.write_text(json.dumps({"sat_solver_mirror": url}))
    assert "SECRET" not in Config.load(schema, path).to_json()
    assert "SECRET" not in capsys.readouterr().err  # An earlier test may have sent the log there.
    say(f"cannot reach {url} today")
    assert capsys.readouterr().err == f"cannot reach {URLS[url]} today\n"


@pytest.mark.parametrize(
    "text",
    [
        "sftp://me@localhost:22/runs",
        "abfs://container@account/runs",
        "dir://runs::sftp://me@localhost/runs",
        "file:///runs/12:30@night",
        "https://localhost/data.zip?download=1&keyword=a",
        "sftp://localhost:22/runs: no entry for me@localhost",
        "s3://bucket: no entry for me@localhost",
    ],
)
def test_a_url_without_a_secret_is_left_alone(text):
    assert without_credentials(text) == text


@pytest.mark.parametrize("flag", ["--mirror=", "--bundle=", "--steps=", "--set=", "--mistyped="])
def test_no_flag_takes_a_url_with_a_secret(flag, monkeypatch, capsys):
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(sys, "argv", ["iota_train", "--json", flag + "memory://id:SECRET/@bucket"])
    assert iota_train() == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: argument 2: ")
    assert "SECRET" not in line


def test_a_log_file_leaves_out_the_secret_in_a_librarys_error(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "handlers", [])
    also_log_to(tmp_path / "log")
    log.log(logging.ERROR, "no answer from %s", "http://id:SECRET@localhost/bucket")
    log.handlers[0].close()
    assert (tmp_path / "log").read_text().endswith("no answer from http://localhost/bucket\n")


def test_a_secret_that_a_run_has_stored_is_neither_copied_nor_shown(tmp_path):
    keys = {"task_mirror": "memory://id:SECRET/@bucket"}
    fit(run := run_of(tmp_path), Limits(steps=2))
    for path in (old := list(run.checkpoints.folder.glob("*.safetensors"))):
        checkpoint = Checkpoint.read(path)
        replace(checkpoint, config=checkpoint.config | keys).write(path)
    assert "SECRET" not in repr(Checkpoint.read(old[0]))
    assert load_bundle(Squares, run.folder).name == "squares"
    assert fit(run_of(tmp_path), Limits(steps=3))["resumed_from"] == 2
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert {path for path in files if b"SECRET" in path.read_bytes()} <= set(old)

    directory = SyncDirectory(tmp_path)
    directory.status_file.write_text(json.dumps({"config": config_of(tmp_path).values | keys}))
    assert directory.status().config["task_mirror"] == "memory://bucket"
