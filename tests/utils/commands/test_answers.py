import json

import pytest
import torch
from PIL import Image

from utils.commands.answers import AnswerFiles, as_json, wrong_ones
from utils.errors import InputError


def test_answers_of_any_name_get_files_of_their_own_inside_the_folder(tmp_path):
    files, image = AnswerFiles(tmp_path, "task"), Image.new("RGB", (3, 2))
    for number, name in enumerate(["a/x.png", "../b/x.jpg", "x-2.png", "/", "é" * 300]):
        files.write({"name": name, "number": torch.tensor(number), "seen": image})
    files.write("seven")
    stems = ["x", "x-2", "x-2-3", "-4", "é" * 75]
    for number, stem in enumerate(stems):
        answer = json.loads((tmp_path / f"{stem}.task.json").read_text())
        assert (answer["number"], Image.open(tmp_path / answer["seen"]).size) == (number, (3, 2))
    assert (tmp_path / "6.task.json").read_text() == '"seven"'
    assert len(list(tmp_path.iterdir())) == 11


def test_a_line_of_json_leaves_images_out():
    assert as_json({"a": 1, "seen": Image.new("L", (1, 1))}) == '{"a": 1}'


def test_wrong_answers_come_worst_first():
    assert wrong_ones({"errors": n} for n in (1, 0, 3)) == [{"errors": 3}, {"errors": 1}]
    with pytest.raises(InputError, match='does not count its errors: "7"'):
        wrong_ones(["7"])


def test_a_image_replaces_only_one_that_an_earlier_answer_wrote(tmp_path):
    answer = {"name": "x.jpg", "seen": Image.new("RGB", (3, 2))}
    for _ in range(2):
        AnswerFiles(tmp_path, "task").write(answer)
    (tmp_path / "y.seen.png").write_text("the user's own labels")
    with pytest.raises(InputError, match=r"y\.seen\.png: exists and is no image of an earlier"):
        AnswerFiles(tmp_path, "task").write(answer | {"name": "y.jpg"})
    assert (tmp_path / "y.seen.png").read_text() == "the user's own labels"
