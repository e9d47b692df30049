import json

import pytest

from utils.commands import chosen_model as chosen


@pytest.fixture
def call(tmp_path, capsys, monkeypatch):
    """A command's JSON. It runs in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chosen, "tune_process", lambda _: None)

    def run(command, *arguments, **keys):
        (tmp_path / "config.json").write_text(json.dumps(keys))
        assert command.__wrapped__(["config.json", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run
