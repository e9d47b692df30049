"""A Task's answers, as the user gets them: in lines of JSON, and in files beside their pictures."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from utils.errors import InputError
from utils.files import read_json, require_writable, strict_json, write_atomically
from utils.outputs import require_replaceable
from utils.train.summaries.images import image_summary, is_pillow_image, png_in

_LONGEST_STEM = 150  # bytes; a file's name may have 255


def as_json(answer: Any) -> str:
    """Without its pictures."""
    if pictures := _pictures_in(answer):
        answer = {key: value for key, value in answer.items() if key not in pictures}
    return strict_json(answer)


def wrong_ones(answers: Iterable[Any]) -> list[Any]:
    """Those whose `errors` are above 0, the worst first."""
    wrong = []
    for answer in answers:
        if not isinstance(answer, Mapping) or "errors" not in answer:
            raise InputError(f"this answer does not count its errors: {as_json(answer)[:200]}")
        wrong += [answer] * (answer["errors"] > 0)
    return sorted(wrong, key=lambda answer: -answer["errors"])


class AnswerFiles:
    """STEM.TASK.json and STEM.KEY.png, by the stem of an answer's `name`, or else its number."""

    def __init__(self, folder: Path, task_name: str) -> None:
        require_writable(folder)
        self._folder, self._task_name = folder, task_name
        self._stems: set[str] = set()

    def write(self, answer: Any) -> Any:
        """Returns the answer with each picture's file in its place."""
        stem = self._new_stem(answer.get("name") if isinstance(answer, Mapping) else None)
        record = self._folder / f"{stem}.{self._task_name}.json"
        pictures = _pictures_in(answer)
        for key in pictures:
            answer = {**answer, key: f"{stem}.{key}.png"}
            if (path := self._folder / answer[key]).exists():
                require_replaceable(path, "picture of an earlier --out", partial(_lists, record))
        # The record goes first, so that no picture of ours is ever without one.
        write_atomically(record, as_json(answer).encode())
        for key, picture in pictures.items():
            write_atomically(self._folder / answer[key], png_in(image_summary(key, picture)))
        return answer

    def _new_stem(self, name: object) -> str:
        number = len(self._stems) + 1
        stem = PurePath(str(name or number)).stem.encode(errors="replace")[:_LONGEST_STEM]
        unique = stem.decode(errors="ignore")
        while not unique or unique in self._stems:
            unique += f"-{number}"
        self._stems.add(unique)
        return unique


def _lists(record: Path, picture: Path) -> bool:
    return record.is_file() and picture.name in read_json(record).values()


def _pictures_in(answer: Any) -> dict[str, Any]:
    parts = answer.items() if isinstance(answer, Mapping) else ()
    return {key: value for key, value in parts if is_pillow_image(value)}
