"""A short version of examples/lanes.py."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.learning import run_of
from utils.errors import InputError
from utils.train.fitting import fit
from utils.train.loops import evaluate
from utils.train.run import Limits

EXAMPLE = "lanes.py:Lanes"
STEPS = 200
MAP = {
    "strips": [
        {"kind": "road", "points": [[50, 0], [50, 200]], "width": 6},
        {"kind": "yellow", "points": [[48, 0], [48, 200]]},
        {"kind": "solid", "points": [[52, 0], [52, 200]]},
    ],
    "cameras": [{"x": 50, "y": 20, "heading": 90}],
}


@pytest.fixture(scope="module")
def run(example, tmp_path_factory):
    keys = {"drawn": 150, "batch_size": 4, "learning_rate_ramp_up": 20, "validation_epochs": 0}
    run = run_of(tmp_path_factory.mktemp("lanes"), example[1], **keys, learning_rate_period=STEPS)
    fit(run, Limits(steps=STEPS))
    return run


@pytest.fixture(scope="module")
def task(example, tmp_path_factory):
    """An untrained Task, for the tests of its data and its scores."""
    return run_of(tmp_path_factory.mktemp("untrained"), example[1], drawn=12).task


def views(task, folder, road):
    (folder / "map.json").write_text(road if isinstance(road, str) else json.dumps(road), "utf-16")
    return task.read(folder / "map.json")


@pytest.mark.slow
def test_it_learns_on_unseen_maps(run):
    metrics = evaluate(run.task, "test").metrics
    assert min(metrics["f1/solid"], metrics["f1/yellow"]) > 0.6, metrics
    assert metrics["least_f1"] == metrics["f1/dashed"] > 0.1
    assert Image.open(run.folder / f"previews/{STEPS:09}-train-lanes.png").width == 3 * 160


def test_labels_lie_where_a_pinhole_camera_sees_the_map(task, tmp_path):
    level = MAP | {"cameras": [{**MAP["cameras"][0], "pitch": 0, "height": 2, "field_of_view": 90}]}
    image, classes = views(task, tmp_path, level)[0].load()
    for row in 64, 76, 90:  # As far to the side as below the horizon, since both are 2 m.
        for kind, side in (3, -1), (1, 1):
            column = 80 + side * (row + 0.5 - 48)
            assert np.flatnonzero(classes[row] == kind).mean() + 0.5 == pytest.approx(column, abs=1)
    assert not classes[: math.floor(48 + 80 * 2 / 25)].any()
    red, _, blue = image.getpixel((80 - 43, 90))
    assert red > blue + 30


def test_f1_counts_pixels(task, tmp_path):
    batch = task.collate(views(task, tmp_path, MAP))
    found = batch.classes[0].numpy().clip(max=1)  # Yellow is taken for solid.
    solid, yellow = (int((batch.classes == kind).sum()) for kind in (1, 3))
    metrics = task.grade(batch, [{"mask": found}]).values_now()
    assert metrics["f1/solid"] == pytest.approx(2 * solid / (2 * solid + yellow))
    assert (metrics["f1/none"], metrics["f1/yellow"], metrics["recall/solid"]) == (1, 0, 1)


@pytest.mark.slow
def test_the_bundle_takes_an_image_and_writes_lanes_beside_an_overlay(
    example, run, tmp_path, processes
):
    image, classes = views(run.task, tmp_path, MAP)[0].load()
    image.resize((640, 384)).save(tmp_path / "road.jpg")
    shutil.copy(run.folder / "model.bundle", tmp_path)
    arguments = (
        f"--task={example[0]}",
        "--load_dir=model.bundle",
        "--predict",
        "road.jpg",
        "--out=.",
    )
    printed = processes.run("iota_train", *arguments).json
    assert json.loads((tmp_path / "road.lanes.json").read_text()) == printed
    assert [lane["kind"] for lane in printed["lanes"]] == ["yellow", "solid"]
    for lane, kind in zip(printed["lanes"], (3, 1), strict=True):
        x, y = map(int, lane["points"][len(lane["points"]) // 2])
        assert classes[y // 4, x // 4] == kind
    overlay, plain = (Image.open(tmp_path / name) for name in (printed["overlay"], "road.jpg"))
    assert overlay.getpixel((x, y)) != plain.getpixel((x, y))
    assert overlay.getpixel((5, 5)) == plain.getpixel((5, 5))
    assert not (tmp_path / "runs").exists()
    assert [Path(view.name).name for view in run.task.read(tmp_path)] == ["map.json", "road.jpg"]


@pytest.mark.parametrize(
    ("road", "cause"),
    [
        ("{", "not a map: Invalid JSON"),
        ("[" * 9999, "not a map: Invalid JSON"),
        (MAP | {"cameras": []}, "cameras: List should have at least 1"),
        (MAP | {"strips": [{"kind": "dotted", "points": []}]}, "strips.0.kind: Input should be"),
        (MAP | {"strips": [{"kind": "road", "points": [[0, 0], [1e6, 0]]}]}, "1 to 5000 m long"),
    ],
    ids=["cut", "deep", "no camera", "kind", "long"],
)
def test_a_bad_map_is_named(task, tmp_path, road, cause):
    with pytest.raises(InputError, match=f"map.json: .*{cause}"):
        views(task, tmp_path, road)
