"""iota_compare, on runs with given results."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy import stats

from utils.commands import compare
from utils.errors import InputError
from utils.results.comparison import groups_of
from utils.results.runs import Results, find_runs, read_run

EDIT = {"step": 5, "key": "rate", "old": 0.1, "new": 0.2}


def save(folder, score, seed=0, curve=None, outcome="finished", edits=(), limit=10, **config):
    """Write a run of the Task `line`, whose loss falls to `score`."""
    start = {"step": 0, "command": [], "limits": {"steps": limit}, "source_hash": "a"}
    results = Results(
        version=2,
        outcome=outcome,
        steps=limit,
        best={"name": "loss", "score": score, "step": limit},
        figures={"train/loss": 2 * score},
        task="line",
        seed=seed,
        first_config={"seed": seed, "rate": 0.1} | config,
        edits=edits,
        starts=[start | {"versions": {}, "stated": {}, "overridden": []}],
    )
    Path(folder).mkdir(parents=True)
    Path(folder, "results.json").write_text(results.model_dump_json())
    rows = [f"{at},1,validation/loss,{y}\r\n" for at, y in (curve or {0: 9, limit: score}).items()]
    Path(folder, "metrics.csv").write_text("step,epoch,name,value\r\n" + "".join(rows))


@pytest.fixture
def compared(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert compare.main.__wrapped__([*arguments, "--json"]) == 0
        *lines, last = capsys.readouterr().out.splitlines()
        return [" ".join(line.split()) for line in lines], json.loads(last)["settings"]

    return run


def test_seeds_are_joined_and_an_edit_is_shown_with_its_step(compared):
    for seed, score in enumerate([1.0, 2.0, 4.0]):
        save(f"sweep/{seed}/line", score, seed)
    save("always", 3.0, rate=0.2)
    save("tuned", 5.0, edits=[EDIT])
    lines, (joined, always, tuned) = compared("sweep", "always", "tuned", "sweep/0")
    interval = stats.t.interval(0.95, 2, loc=7 / 3, scale=stats.sem([1, 2, 4]))
    assert (joined["scores"], joined["interval"]) == ([1, 2, 4], pytest.approx(interval))
    assert (always["config"], always["interval"], tuned["edits"]) == ({"rate": 0.2}, None, [EDIT])
    assert "0.1 validation/loss 3 10 2.333 -1.461 to 6.128" in lines
    assert "0.1, then 0.2 from step 5 validation/loss 1 10 5 -" in lines
    assert compared("sweep", "--metric=train/loss")[1][0]["scores"] == [2, 4, 8]


def test_runs_that_are_no_further_sample_stay_out_of_a_mean(compared):
    save("runs/a", 1.0)
    save("runs/b-copy", 1.0)
    save("runs/c-longer", 0.5, seed=1, limit=20)
    save("runs/d", 7.0, seed=2, outcome="stopped")
    save("runs/e", 8.0, seed=3, outcome="failed")
    save("runs/a-20270101-120000-77", 9.0, seed=4)
    lines, settings = compared("runs")
    assert [setting["scores"] for setting in settings] == [[1, None, None], [1], [0.5]]
    assert len({setting["name"] for setting in settings}) == 3
    assert {"Left out: runs/d (stopped)", "Left out: runs/e (failed)"} <= set(lines)


def test_curves_of_other_steps_are_interpolated_where_all_seeds_have_one(tmp_path):
    save(tmp_path / "a", 1.0, curve={0: 0, 4: 4, 6: "nan", 8: 8, 12: 12})
    save(tmp_path / "b", 1.0, seed=1, curve={2: 6, 10: 30})
    (group,) = groups_of(find_runs(tmp_path))
    means = {step: point.mean for step, point in group.curve("validation/loss").items()}
    assert means == {2: 4, 4: 8, 8: 16, 10: 20}


def test_names_stay_text_in_every_file(compared):
    names = ["=1+1", "a|b <i>*c*</i> [d](e)\nf", r"$\oops{$", "-0.5"]
    for number, name in enumerate(names):
        save(f"runs/{number}", 1.0, _name=name)
    for _ in range(2):  # Each replaces its own earlier file.
        compared("runs", "--csv=t.csv", "--markdown=t.md", "--plot=t.svg")
    with Path("t.csv").open(newline="") as file:
        assert [row["_name"] for row in csv.DictReader(file)] == ["'=1+1", *names[1:]]
    row = Path("t.md").read_text().splitlines()[3]
    assert row.startswith(r"| a\|b &lt;i&gt;\*c\*&lt;/i&gt; \[d\](e)\\nf | validation/loss | 1 |")
    drawn = {text.strip() for text in ElementTree.parse("t.svg").getroot().itertext()}
    assert {"_name==1+1", r"_name=$\oops{$", "validation/loss"} <= drawn


@pytest.mark.parametrize(("name", "start"), [("t.png", b"\x89PNG"), ("t.pdf", b"%PDF")])
def test_a_plot_is_of_the_kind_that_its_name_says(compared, name, start):
    save("a", 1.0)
    for _ in range(2):
        compared("a", f"--plot={name}")
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--csv=a/metrics.csv", "is no table of a comparison"),
        ("--markdown=paper.md", "is no table of a comparison"),
        ("--plot=photo.png", "is no plot of a comparison"),
        ("--plot=t.gif", "should end in .png"),
        ("--metric=train/los", "the nearest are train/loss"),
        ("absent", "absent: no such folder"),
    ],
)
def test_bad_input_is_refused_and_no_file_is_changed(compared, flag, cause):
    save("a", 1.0)
    compared("a", "--markdown=paper.md")
    Path("paper.md").write_text(Path("paper.md").read_text() + "\nWe conclude")
    Path("photo.png").write_text("precious")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    with pytest.raises(InputError, match=cause):
        compared("a", flag)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_metrics_that_a_spreadsheet_saved_are_read_and_damaged_ones_refused(tmp_path):
    save(tmp_path / "a", 1.0)
    run, path = read_run(tmp_path / "a"), tmp_path / "a/metrics.csv"
    path.write_text(path.read_text().rstrip(), encoding="utf-8-sig")
    assert run.curves() == {"validation/loss": {0: 9, 10: 1}}
    path.write_text("step,epoch,name,value\n1,1,loss\n")
    with pytest.raises(InputError, match="line 2: should be step,epoch,name,value"):
        run.curves()
