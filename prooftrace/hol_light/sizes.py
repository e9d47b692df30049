"""The corpora that have names. One ships with the package; the others are recorded when needed."""

from pathlib import Path
from typing import Literal

from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.library import to_corpus
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.recorder import record
from utils.errors import InputError
from utils.files import locked, user_cache
from utils.log import Progress, log

Size = Literal["bundled", "medium", "core"]

_LAST_FILES: dict[Size, str | None] = {"medium": "sets.ml", "core": None}


def path_of(size: Size, folder: Path | None) -> Path:
    """Return where a size is kept. Recording takes minutes, so by default all runs share it."""
    if size == "bundled":
        return BUNDLED
    return (folder or user_cache()) / f"{size}.corpus"


def provide(size: Size, folder: Path | None) -> Path:
    """Return the path of a size's corpus, after recording it if it is not there yet."""
    path = path_of(size, folder)
    if path.exists():
        return path
    try:
        Installation.find()
    except InputError as error:
        raise InputError(f"the dataset size {size} is not recorded yet: {error}") from None
    with locked(path.with_name(f".{size}.lock"), f"another process to record {path}"):
        if not path.exists():
            log.info(f"recording {path} with HOL Light (once; this takes a few minutes)")
            with Progress("starting HOL Light") as progress:
                to_corpus(record([], _LAST_FILES[size], progress.show)).write(path)
    return path
