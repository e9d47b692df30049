"""Writing a Task's predictions: as lines of JSON, and as files beside their images."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from utils.errors import InputError
from utils.files import read_json, require_writable, strict_json, write_atomically
from utils.outputs import require_replaceable
from utils.train.summaries.images import image_summary, is_pillow_image, png_in

_LONGEST_QUOTE = 200
_LONGEST_STEM = 150  # bytes; a file's name may have 255


def as_json(answer: Any) -> str:
    """Encode an answer as one line of JSON, without its images."""
    if images := _images_in(answer):
        answer = {key: value for key, value in answer.items() if key not in images}
    return strict_json(answer)


def wrong_ones(answers: Iterable[Any]) -> list[Any]:
    """Return the answers whose `errors` are above 0, the worst first."""
    wrong = []
    for answer in answers:
        if not isinstance(answer, Mapping) or "errors" not in answer:
            raise InputError(
                f"this answer does not count its errors: {as_json(answer)[:_LONGEST_QUOTE]}"
            )
        if answer["errors"] > 0:
            wrong.append(answer)
    return sorted(wrong, key=lambda answer: -answer["errors"])


class AnswerFiles:
    """Writes each answer to STEM.TASK.json, and its images to STEM.KEY.png.

    The stem is that of the answer's `name`, or else its number.
    """

    def __init__(self, folder: Path, task_name: str) -> None:
        require_writable(folder)
        self._folder = folder
        self._task_name = task_name
        self._stems: set[str] = set()

    def write(self, answer: Any) -> Any:
        """Write an answer's files, and return it with each image replaced by its file's name."""
        stem = self._new_stem(answer.get("name") if isinstance(answer, Mapping) else None)
        record = self._folder / f"{stem}.{self._task_name}.json"
        images = _images_in(answer)
        for key in images:
            answer = {**answer, key: f"{stem}.{key}.png"}
            if (path := self._folder / answer[key]).exists():
                require_replaceable(path, "image of an earlier --out", partial(_lists, record))
        # The record goes first, so that no image of ours is ever without one.
        write_atomically(record, as_json(answer).encode())
        for key, image in images.items():
            write_atomically(self._folder / answer[key], png_in(image_summary(key, image)))
        return answer

    def _new_stem(self, name: object) -> str:
        number = len(self._stems) + 1
        stem = PurePath(str(name or number)).stem.encode(errors="replace")[:_LONGEST_STEM]
        unique = stem.decode(errors="ignore")
        while not unique or unique in self._stems:
            unique += f"-{number}"
        self._stems.add(unique)
        return unique


def _lists(record: Path, image: Path) -> bool:
    return record.is_file() and image.name in read_json(record).values()


def _images_in(answer: Any) -> dict[str, Any]:
    parts = answer.items() if isinstance(answer, Mapping) else ()
    return {key: value for key, value in parts if is_pillow_image(value)}
