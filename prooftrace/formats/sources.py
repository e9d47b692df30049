"""Opens a corpus, a ProofTrace dump or an OpenTheory article, and tells them apart by path."""

from pathlib import Path

from prooftrace.formats.dump import read_dump
from prooftrace.formats.dump.files import PARTS, DumpFile, dump_folder
from prooftrace.formats.library import Library, OnProgress, load_library
from prooftrace.formats.opentheory import read_article
from utils.errors import InputError

_ARTICLE_SUFFIXES = (".art", ".art.gz")


def open_library(path: Path, on_progress: OnProgress = lambda _: None) -> Library:
    """Replay all of a corpus, a ProofTrace dump or an OpenTheory article in the kernel."""
    if folder := dump_folder(path):
        return read_dump(folder, on_progress)
    (file,) = files_of(path)
    if is_article(file):
        return read_article(file, on_progress)
    return load_library(file, on_progress=on_progress)


def is_article(path: Path) -> bool:
    return path.name.lower().endswith(_ARTICLE_SUFFIXES)


def is_corpus(path: Path) -> bool:
    return not (path.is_dir() or is_article(path) or dump_folder(path))


def files_of(path: Path) -> list[Path]:
    """Return the files that `open_library` reads."""
    if folder := dump_folder(path):
        return [DumpFile(folder, part).path for part in PARTS]
    if path.is_dir():
        raise InputError(
            f"{path}: a folder with no prooftrace.proofs; "
            "name a corpus, one OpenTheory article, or the folder of a ProofTrace dump"
        )
    return [path]


def sources_in(path: Path) -> list[Path]:
    """Return each article of a folder of articles, or else the path itself."""
    if path.is_dir() and not dump_folder(path):
        return sorted(filter(is_article, path.rglob("*"))) or [path]
    return [path]
