"""CSV files as people and spreadsheets save them, and the labels of the digits example."""

from pathlib import Path

import pytest

from tests.support.learning import run_of
from utils.errors import InputError
from utils.train.assembly import load_task_class
from utils.train.loops import evaluate
from utils.train.sources import read_csv

Digits = load_task_class(f"{Path(__file__).parents[3]}/examples/digits.py:Digits")
COLUMNS = [str, int, float, float]


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\na;7;0.5;1\nb;8;1;2\n",
        "sep=,\na,7.0,0.5,1\nb,8.00,1,2\n",
    ],
)
def test_a_saved_csv_reads_as_the_clean_one(tmp_path, text):
    (path := tmp_path / "rows.csv").write_text(text)
    assert read_csv(path, COLUMNS) == [("a", 7, 0.5, 1), ("b", 8, 1, 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Readings, May\n\na,7,0.5,1\n", "line 1: .* a title"),
        ("Readings;;;\na;7;0.5;1\n", "line 1: .* a title"),
        ("a;7;0,5;1,5\nb;8;1,5;2,5\n", "line 1: 0,5 has a decimal comma"),
        ("a;7;0,5;1\nb;8;1;2\n", "line 1: 0,5 has a decimal comma"),
        ('a,7,1,2\nb,7,"1,234",1\n', "line 2: 1,234 has a decimal comma or a thousands mark"),
        ("0,1,2,3\na,7,0.5,1\n", "line 1: .* header"),
        ("a,NA,NA,NA\nb,8,1,2\n", "line 1: .*'NA'"),
        ("a,7.5,1,1\n", r"line 1: .*'7\.5'"),
        ("label,count,width (cm),höhe\na,7,0.5,1\n", "line 1: .* header"),
        ("sep=;\nlabel;count;width, in cm;height\na;7;0.5;1\n", "line 2: .* header"),
        ("sep=;\n", "empty"),
        ("a,7,0.5,1\nb,8,,2\n", r"line 2: a number is missing \(column 3\)"),
        ("a,7,0.333,1\nb,8,1,2\nTotal,15,1.33,3\n\n", "the last row holds the totals"),
    ],
)
def test_a_csv_that_leaves_a_doubt_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "rows.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_csv(path, COLUMNS)


def test_total_is_a_label_like_any_other_unless_its_row_adds_up(tmp_path):
    (path := tmp_path / "rows.csv").write_text("date,1\nprice,2\ntotal,9\n")
    assert read_csv(path, [str, int])[-1] == ("total", 9)


def test_a_decimal_comma_is_not_taken_for_the_delimiter(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a;0,5\nb;1,5\n")
    with pytest.raises(InputError, match="decimal comma"):
        read_csv(path, [str, float])


def digits(folder, train, test):
    files = {}
    for split, labels in ("train", train), ("test", test):
        (folder / split).write_text("".join(f"{label},1,1,1,0,0,0,0\n" for label in labels))
        files[f"{split}_files"] = [str(folder / split)]
    return run_of(folder, Digits, **files).task


@pytest.mark.parametrize("train", [["1", "7"], ["1.0", "7.0"], ["1", "7", "7.0"]])
def test_a_label_saved_as_a_float_is_the_same_label(tmp_path, train):
    task = digits(tmp_path, train * 5, ["7", "7.0", "1.00"])
    assert len(task.labels) == 2
    assert task.collate(list(task.examples("test")))[0].tolist() == [1, 1, 0]


def test_a_label_that_the_model_lacks_is_not_scored(tmp_path):
    with pytest.raises(InputError, match="test data has the label 'seven'; the model has 1, 7"):
        evaluate(digits(tmp_path, ["1", "7"] * 5, ["7", "seven"]), "test")


def test_a_missing_label_does_not_become_a_class(tmp_path):
    with pytest.raises(InputError, match="a row with no label"):
        digits(tmp_path, ["1", "7", ""] * 5, ["7"])


def test_a_rare_label_that_is_held_out_counts_as_wrong(tmp_path):
    assert evaluate(digits(tmp_path, "0123456789", "0"), "validation").metrics["accuracy"] == 0
