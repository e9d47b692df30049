import json

import pytest

from prooftrace.commands import compare
from tests.support.reports import save
from tests.support.toy import make_run
from utils.errors import InputError
from utils.train.fitting import fit
from utils.train.run import Limits

ALL = {f"T{number}/1": True for number in range(50)}
SOME = {name: name < "T2" for name in ALL}


@pytest.fixture
def compared(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert compare.main.__wrapped__([*arguments, "--json"]) == 0
        *lines, last = capsys.readouterr().out.splitlines()
        return [" ".join(line.split()) for line in lines], json.loads(last)

    return run


def test_two_runs_are_shown_side_by_side(compared, tmp_path):
    shared = {"seed": 0, "prooftrace_torso": "mlp"}
    origin = {"weights": "w", "training_cpu_seconds": 1234.5}
    save(tmp_path / "a/lm/evaluations/1.json", SOME | {"U/1": True}, config=shared, **origin)
    changed = shared | {"prooftrace_torso": "lstm", "new": 3}
    save(tmp_path / "b/lm/evaluations/1.json", ALL | {"T0/1": False}, weights="v", config=changed)
    lines, result = compared("a", "b/lm")
    assert result["config"] == {"new": [None, 3], "prooftrace_torso": ["mlp", "lstm"]}
    assert (result["problems"], result["difference"]) == (50, 0.74)
    assert 0.55 < result["interval"][0] < 0.74 < result["interval"][1] < 0.9
    assert result["a"]["proved_only_here"] == ["T0/1"]
    assert {
        'prooftrace_torso "mlp" "lstm"',
        "proved 12 of 50 (24.0%) 49 of 50 (98.0%)",
        "CPU seconds of search 12.5 12.5",
        "CPU seconds of training 1,234.5 unknown",
        "B proves more.",
        "T0/1",
        "Proved only by B: 38",
    } <= set(lines)


def test_searches_that_time_cut_are_counted_in_old_evaluations_too(compared, tmp_path):
    new = json.loads(save(tmp_path / "a.json", dict.fromkeys(ALL, False)).read_text())
    for outcome in new["outcomes"][:3]:
        outcome["seconds"] = 10.01
    new["outcomes"][0]["timed_out"] = True
    (tmp_path / "a.json").write_text(json.dumps(new))
    for outcome in new["outcomes"]:
        del outcome["timed_out"]
    (tmp_path / "b.json").write_text(json.dumps(new | {"version": 1}))
    lines, result = compared("a.json", "b.json")
    assert "searches cut by the time limit 1 3" in lines
    assert (result["a"]["timed_out_count"], result["b"]["timed_out_count"]) == (1, 3)


def test_a_long_list_is_cut_short_unless_all_is_asked_for(compared, tmp_path):
    save(tmp_path / "a.json", ALL)
    save(tmp_path / "b.json", dict.fromkeys(ALL, False))
    assert "and 10 more; --all lists them" in compared("a.json", "b.json")[0]
    assert set(ALL) <= set(" ".join(compared("a.json", "b.json", "--all")[0]).split())


def test_a_run_stands_for_its_newest_evaluation_that_fits_the_other(compared, tmp_path):
    for name in ("1", "2"):
        save(tmp_path / f"a/lm/evaluations/{name}.json", SOME)
    save(tmp_path / "a/lm/evaluations/3.json", SOME, hinted=False)
    save(tmp_path / "a/lm/evaluations/4.json", SOME, data="256-0")
    save(tmp_path / "a/lm/evaluations/5.json", {"OTHER/1": True})
    save(tmp_path / "a/evaluations/6.json", SOME)
    save(tmp_path / "b.json", SOME)
    (tmp_path / "config.json").write_text('{"run_dir": "a"}', encoding="utf-8-sig")
    lines, result = compared("config.json", "b.json")
    assert result["a"]["evaluation"] == "a/lm/evaluations/2.json"
    assert "These problems do not tell the two apart." in lines


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": "evaluation", "version": 4}', "newer than this program"),
        ('{"format": "evaluation", "version": 1}', "not a readable evaluation: benchmark"),
        ('{"format": "evalu', "b.json: line 1"),
        ("{}", "runs: no saved evaluation"),
    ],
)
def test_a_file_that_is_no_evaluation_is_refused(compared, tmp_path, content, cause):
    save(tmp_path / "a.json", SOME)
    (tmp_path / "b.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        compared("a.json", "b.json")


def test_runs_that_cannot_be_paired_get_one_line(processes):
    save(processes.folder / "a.json", SOME)
    save(processes.folder / "b.json", SOME, data="256-0")
    assert "no problems in common" in processes.refuses("prooftrace_compare", "a.json", "b.json")
    assert "absent: no such file" in processes.refuses("prooftrace_compare", "a.json", "absent")


def test_an_edited_key_is_not_shown_as_if_it_had_always_held(compared, tmp_path):
    edit = {"step": 40, "key": "rate", "old": 0.1, "new": 0.2}
    save(tmp_path / "a.json", SOME, config={"rate": 0.2})
    save(tmp_path / "b.json", SOME, config={"rate": 0.2}, edits=[edit])
    lines, result = compared("a.json", "b.json")
    assert "rate 0.2 0.1, then 0.2 from step 40" in lines
    assert (result["a"]["edits"], result["b"]["edits"]) == ([], [edit])


def test_many_evaluations_are_joined_by_seed_on_the_problems_that_all_tried(compared, tmp_path):
    save(tmp_path / "a.json", SOME | {"U/1": True}, config={"seed": 0, "torso": "mlp"})
    save(tmp_path / "b.json", ALL, config={"seed": 1, "torso": "mlp"})
    save(tmp_path / "c.json", ALL, config={"seed": 0, "torso": "lstm"})
    lines, result = compared("a.json", "b.json", "c.json")
    scores = [(setting["config"], setting["scores"]) for setting in result["settings"]]
    assert scores == [({"torso": "mlp"}, [0.24, 1.0]), ({"torso": "lstm"}, [1.0])]
    assert result["settings"][0]["score"] == "test/proved"
    assert "on the 50 problems that all tried" in lines[0]


def test_runs_of_any_task_are_compared_by_their_training(compared, tmp_path):
    runs = [make_run(tmp_path / str(seed), seed=seed) for seed in (0, 1)]
    scores = [fit(run, Limits(steps=2))["best"]["score"] for run in runs]
    assert compared("0", "1")[1]["settings"][0]["scores"] == scores
