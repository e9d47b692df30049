"""Read a line of text from its image, with CTC. By default it trains on lines that it draws."""

import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from images import conv_block
from line_images import FONTS, HEIGHT, Line, read_lines, require_text, write_lines
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn
from torch.nn import functional

from utils.config import fixed
from utils.metrics import Metric
from utils.train.dataset import DatasetTask
from utils.train.seeds import seed_of
from utils.train.settings import DatasetSettings, TrainSettings
from utils.train.task import Loss

STRIDE = 4  # pixels from one frame to the next
RECEPTIVE_RADIUS = 24  # pixels that a frame sees to either side
WIDTH_MULTIPLE = 32  # A batch's width is rounded up to this.
PREVIEW_LINES = 16


class LinesSettings(DatasetSettings):
    """The line reader's training defaults, and what data it draws."""

    train: TrainSettings = TrainSettings(
        batch_size=16,
        learning_rate=0.004,
        learning_rate_milestones=(1000,),
        augment_until=1200,
        grad_norm_max=50,
    )
    alphabet: str = fixed(
        string.ascii_letters + string.digits + ".,:;!?()-",
        "The characters of drawn lines.",
        pattern=r"^\S+$",
    )
    fonts: tuple[str, ...] = fixed(FONTS, "Files, or names of matplotlib's.", min_length=1)
    drawn: int = fixed(8000, "Lines to draw for train; test has an eighth as many.", ge=8)


class Batch(NamedTuple):
    """Line images, padded to one width, with their texts where those are known."""

    ink: Tensor  # [lines, 1, HEIGHT, width]
    frames: list[int]  # each line's own length, without the padding
    names: list[str]
    texts: list[str | None]

    def truths(self) -> list[str]:
        return list(map(require_text, self.names, self.texts))


class Lines(DatasetTask[LinesSettings, Batch]):
    """Reads a line of text with a convolutional network, trained by CTC."""

    name = "lines"
    settings_class = LinesSettings
    score = "cer"

    def source_name(self, split: str) -> str:
        kind = seed_of(self.settings.alphabet, self.settings.fonts, self.settings.drawn)
        return f"{split}-{kind:08x}.zip"

    def make_source(self, split: str, path: Path) -> None:
        count = self.settings.drawn // (1 if split == "train" else 8)
        write_lines(path, count, self.settings.alphabet, self.settings.fonts)

    def read(self, source: Path) -> list[Line]:
        return read_lines(source)

    def prepare(self) -> None:
        lines = [*self.examples("train"), *self.examples("validation")]
        texts = [require_text(line.name, line.text) for line in lines]
        self.tokens = ["", *sorted(set("".join(texts)))]  # The first is CTC's blank.

    def assets(self) -> dict[str, Any]:
        return {"tokens": self.tokens}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        self.tokens = assets["tokens"]

    def vocabularies(self) -> dict[str, list[str]]:
        return {"head.weight": self.tokens, "head.bias": self.tokens}

    def build(self) -> dict[str, nn.Module]:
        stem = [
            conv_block(1, 16, stride=2, kernel=4),
            conv_block(16, 32, stride=2),
            conv_block(32, 48, stride=(2, 1)),
        ]
        column = conv_block(48, 128, kernel=(HEIGHT // 8, 1), padding=0)  # to a height of 1
        head = nn.Linear(128, len(self.tokens))
        context = [conv_block(128, 128, kernel=(1, 3), padding=(0, 1)) for _ in range(3)]
        return {"torso": nn.Sequential(*stem, column, *context), "head": head}

    def collate(self, examples: list[Line]) -> Batch:
        """Pads every line by more than a frame sees, so no reading depends on the batch."""
        inks = [line.ink() for line in examples]
        needed = max(ink.shape[1] for ink in inks) + RECEPTIVE_RADIUS
        width = WIDTH_MULTIPLE * (needed // WIDTH_MULTIPLE + 1)
        padded = torch.stack([functional.pad(ink, (0, width - ink.shape[1])) for ink in inks])
        frames = [ink.shape[1] // STRIDE for ink in inks]
        names = [line.name for line in examples]
        return Batch(padded[:, None], frames, names, [line.text for line in examples])

    def augment(self, batch: Batch) -> Batch:
        """Slants each line, moves and scales it in height, and makes it bolder or thinner."""
        ink = batch.ink
        slant, scale, shift, weight = 2 * torch.rand(4, len(ink), device=ink.device) - 1
        warp = torch.eye(2, 3, device=ink.device).repeat(len(ink), 1, 1)
        warp[:, 0, 1] = 0.15 * slant * HEIGHT / ink.shape[3]
        warp[:, 1, 1] = 1 + 0.1 * scale
        warp[:, 1, 2] = 0.08 * shift
        grid = functional.affine_grid(warp, list(ink.shape), align_corners=False)
        ink = functional.grid_sample(ink, grid, align_corners=False)
        return batch._replace(ink=ink.lerp(ink.square(), weight.view(-1, 1, 1, 1)))

    def log_probabilities(self, batch: Batch) -> Tensor:
        """Returns the log-probability of each token: [frames, lines, tokens]."""
        columns = self.modules["torso"](batch.ink)[:, :, 0].permute(2, 0, 1)
        return functional.log_softmax(self.modules["head"](columns).float(), dim=2)

    def ctc_losses(self, log_probs: Tensor, frames: list[int], texts: Sequence[str]) -> Tensor:
        """Returns each text's negative log-likelihood, without characters that the model lacks."""
        numbers = {token: number for number, token in enumerate(self.tokens)}
        codes = [[numbers[c] for c in text if c in numbers] for text in texts]
        flat = torch.tensor([n for code in codes for n in code], device=log_probs.device).long()
        lengths = torch.tensor(frames), torch.tensor([len(code) for code in codes])
        return functional.ctc_loss(log_probs, flat, *lengths, reduction="none", zero_infinity=True)

    def loss(self, batch: Batch) -> dict[str, Loss]:
        total = self.ctc_losses(self.log_probabilities(batch), batch.frames, batch.truths()).sum()
        return {"ctc": Loss(total, len(batch.texts))}

    def decode(self, log_probs: Tensor, frames: list[int]) -> list[str]:
        """Decodes greedily: the best token of each frame, without repeats and blanks."""
        paths = zip(log_probs.argmax(dim=2).T, frames, strict=True)
        codes = (path[:count].unique_consecutive().tolist() for path, count in paths)
        return ["".join(self.tokens[number] for number in code).strip() for code in codes]

    def predict(self, batch: Batch) -> list[dict[str, Any]]:
        return answers_of(batch, self.decode(self.log_probabilities(batch), batch.frames))

    def vote(self, members: Sequence[Self], batch: Batch) -> list[dict[str, Any]]:
        """Each member proposes a reading, and the one that is likeliest under all of them wins.

        Members may emit a character in different frames, so their frames cannot be averaged.
        """
        outputs = [(member, member.log_probabilities(batch)) for member in members]
        readings = [member.decode(log_probs, batch.frames) for member, log_probs in outputs]
        totals = []
        for texts in readings:
            losses = [member.ctc_losses(own, batch.frames, texts) for member, own in outputs]
            totals.append(torch.stack(losses).sum(dim=0))
        winners = torch.stack(totals).argmin(dim=0).tolist()
        return answers_of(batch, [readings[best][line] for line, best in enumerate(winners)])

    def grade(self, batch: Batch, answers: list[dict[str, Any]]) -> dict[str, Metric]:
        length = sum(map(len, batch.truths()))
        errors = [answer["errors"] for answer in answers]
        wrong = Metric(sum(map(bool, errors)), len(errors))
        return {"cer": Metric(sum(errors), length), "wrong_lines": wrong}

    def preview(self, batch: Batch) -> dict[str, Any]:
        answers = self.predict(batch)[:PREVIEW_LINES]
        pairs = [f"truth: {answer['truth']}\nread:  {answer['text']}\n" for answer in answers]
        return {
            "lines": 1 - batch.ink[:PREVIEW_LINES, 0].flatten(0, 1),
            "readings": "\n".join(pairs),
        }


def answers_of(batch: Batch, texts: Sequence[str]) -> list[dict[str, Any]]:
    """Returns a prediction for each line, with its edit distance if the truth is known."""
    answers: list[dict[str, Any]] = []
    for name, text, truth in zip(batch.names, texts, batch.texts, strict=True):
        answers.append({"name": name, "text": text})
        if truth is not None:
            answers[-1] |= {"truth": truth, "errors": Levenshtein.distance(text, truth)}
    return answers
