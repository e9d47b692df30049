"""A short version of examples/lines.py: few characters, in one font."""

import io
import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.learning import run_of
from utils.errors import InputError
from utils.train.bundle import load_bundle
from utils.train.ensemble import evaluate_ensemble
from utils.train.fitting import fit
from utils.train.loops import evaluate, predict
from utils.train.run import Limits

pytestmark = pytest.mark.slow  # All need the trained model.

EXAMPLE = "lines.py:Lines"
SHORT = {"alphabet": "bdkx47", "fonts": ["DejaVuSans"], "drawn": 160, "batch_size": 4}


@pytest.fixture(scope="module")
def run(example, tmp_path_factory):
    run = run_of(tmp_path_factory.mktemp("lines"), example[1], **SHORT, validation_epochs=0)
    fit(run, Limits(steps=130))
    return run


@pytest.fixture
def folder(run, tmp_path):
    """Unseen lines, as files."""
    shutil.unpack_archive(run.task.sources("test")[0], tmp_path / "scans")
    return tmp_path / "scans"


def answers(task, *sources):
    return list(predict(task, task.batches_from(sources)))


def test_it_learns_to_read_unseen_lines(run):
    seen, unseen = ({line.text for line in run.task.examples(split)} for split in ("train", "test"))
    assert not seen & unseen
    assert evaluate(run.task, "test").value < 0.05
    assert (run.folder / "previews/000000130-validation-lines.png").exists()


def test_the_error_rate_is_edits_over_characters(run):
    batch = run.task.collate(list(run.task.examples("test"))[:2])._replace(texts=["kitten", "ab"])
    answers_of = sys.modules[type(run.task).__module__].answers_of
    metrics = run.task.grade(batch, answers_of(batch, ["sitting", "ab"]))
    assert metrics == {"cer": (3, 8), "wrong_lines": (1, 2)}


def test_the_command_lists_the_wrong_lines_of_a_folder(example, run, folder, processes):
    truth = (folder / "00003.gt.txt").read_text().strip()
    (folder / "00003.gt.txt").write_bytes(f"{truth}  e\u0301????\r\n".encode("utf-8-sig"))
    (folder / "00003.png").rename(folder / "00003.bin.png")
    weights = f"--load_dir={run.folder / 'model.bundle'}"
    listed = processes.run(
        "iota_train", f"--task={example[0]}", weights, "--predict", "scans", "--wrong"
    )
    wrong = [json.loads(line) for line in listed.stdout.splitlines()]
    assert (wrong[0]["name"], wrong[0]["truth"]) == ("scans/00003.bin.png", f"{truth} é????")
    assert len(wrong) == sum(a["text"] != a["truth"] for a in answers(run.task, folder))


def test_a_warm_start_onto_a_larger_alphabet_still_reads_the_old_one(
    example, run, folder, tmp_path
):
    keys = SHORT | {"alphabet": "Abdkx47é", "drawn": 24, "load_dir": str(run.folder)}
    fit(warm := run_of(tmp_path, example[1], **keys), Limits(steps=0))
    assert set(warm.task.tokens) - set(run.task.tokens) == {"A", "é"}
    errors = [sum(a["errors"] for a in answers(task, folder)) for task in (warm.task, run.task)]
    assert errors[0] <= errors[1] + 5


def test_two_who_can_read_outvote_one_who_cannot(example, run, tmp_path):
    members = [
        run_of(tmp_path, example[1], **SHORT).task,
        run.task,
        load_bundle(example[1], run.folder),
    ]
    assert evaluate(members[0], "test").value > 0.5
    assert evaluate_ensemble(members, "test")["cer"] == pytest.approx(
        evaluate(run.task, "test").value, abs=0.01
    )


def transparent(image):
    (ink := Image.new("RGBA", image.size)).putalpha(ImageOps.invert(ImageOps.autocontrast(image)))
    return ink


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("colour.JPG", lambda image: ImageOps.colorize(image, "navy", "ivory")),
        ("negative.png", ImageOps.invert),
        ("large.tif", lambda image: image.resize((3 * image.width, 3 * image.height))),
        ("deep.png", lambda image: Image.fromarray(np.asarray(image).astype(np.uint16) * 257)),
        ("clear.png", transparent),
    ],
)
def test_a_line_reads_the_same_however_it_was_saved(run, folder, name, change):
    change(Image.open(folder / "00000.png")).save(folder / name)
    changed, plain = answers(run.task, folder / name, folder / "00000.png")
    assert changed["text"] == plain["text"] != ""
    assert ("truth" in changed, "truth" in plain) == (False, True)


def test_bad_lines_are_named(example, run, folder, tmp_path):
    Image.new("L", (4000, 4)).save(thin := io.BytesIO(), "PNG")
    for content, cause in (
        (b"text", "not an image"),
        ((folder / "00000.png").read_bytes()[:200], "not a readable image"),
        (thin.getvalue(), "over 315 times as wide"),
    ):
        (folder / "bad.png").write_bytes(content)
        with pytest.raises(InputError, match=f"bad.png: {cause}"):
            answers(run.task, folder / "bad.png")
    with pytest.raises(InputError, match=r"bad\.png: has no \.gt\.txt"):
        run_of(tmp_path, example[1], train_files=[folder])
