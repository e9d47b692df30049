import io

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.learning import Shaken, run_of
from utils.errors import InputError
from utils.train.callbacks import EveryBatches
from utils.train.fitting import fit
from utils.train.run import Limits
from utils.train.summaries.images import image_summary, png_in

RED = np.tile(np.array([255, 0, 0], dtype=np.uint8), (2, 5, 1))


class Drawing(Shaken):
    def preview(self, batch):
        return {
            "../noise": torch.rand(4, 6),
            "said": f"{len(batch)} inputs\n<b>{self.predict(batch)[0]}",
        }


def test_previews_are_files_and_in_tensorboard_and_leave_training_alone(tmp_path):
    run = run_of(tmp_path, Drawing, preview_interval=4, noise=0.2)
    results = fit(run, Limits(steps=6))
    plain = fit(
        off := run_of(tmp_path / "off", Drawing, preview_interval=0, noise=0.2), Limits(steps=6)
    )
    assert results["weights_sha256"] == plain["weights_sha256"]
    assert not (off.folder / "previews").exists()
    assert {path.name for path in (run.folder / "previews").iterdir()} == {
        f"{step:09}-{split}-{name}"
        for step in (1, 4, 6)
        for split in ("train", "validation")
        for name in ("..%2Fnoise.png", "said.txt")
    }
    assert (
        (run.folder / "previews/000000004-validation-said.txt").read_text().startswith("5 inputs")
    )
    events = EventAccumulator(str(run.tensorboard)).Reload()
    last = events.Images("previews/train/../noise")[-1]
    assert (last.step, last.height, last.width) == (6, 4, 6)
    assert (
        last.encoded_image_string
        == (run.folder / "previews/000000006-train-..%2Fnoise.png").read_bytes()
    )
    text = events.Tensors("previews/train/said/text_summary")[0].tensor_proto.string_val[0]
    assert text.startswith(b"    8 inputs\n    <b>")
    run_of(tmp_path, Drawing).move_aside()
    assert not (run.folder / "previews").exists()


def test_a_preview_that_cannot_be_written_does_not_stop_the_run(tmp_path, said):
    run = run_of(tmp_path, Drawing, validation_share=0)
    block = EveryBatches(1, lambda _: (run.folder / "previews").touch())
    assert fit(run, Limits(steps=2), [block])["outcome"] == "finished"
    assert any("this preview is not kept" in line for line in said)


@pytest.mark.parametrize(
    "image",
    [
        RED,
        RED / 255,
        torch.tensor(RED).permute(2, 0, 1),
        torch.tensor(RED / 255).permute(2, 0, 1).bfloat16(),
        Image.fromarray(RED).convert("P"),
    ],
)
def test_each_kind_of_image_keeps_its_colours(image):
    np.testing.assert_array_equal(Image.open(io.BytesIO(png_in(image_summary("x", image)))), RED)


@pytest.mark.parametrize("image", [3, torch.zeros(5), torch.zeros(7, 4, 9), np.zeros((0, 4))])
def test_what_is_no_image_is_named(image):
    with pytest.raises(InputError, match="the image x should have"):
        image_summary("x", image)
