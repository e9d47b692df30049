"""Writes and reads scenarios' folders. Showing one needs no corpus and no weights."""

from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel

from prooftrace.viewer.finder import pick
from prooftrace.viewer.walk import Json
from utils.errors import InputError
from utils.files import moment_label, names_in, read_json, write_json
from utils.storage.documents import document_of

_VERSION = 1
_SUMMARY = "scenario.json"
_SEARCH = "search.json"


class Summary(BaseModel):
    """The content of scenario.json: what was searched, and whether the expectation held."""

    format: Literal["scenario"] = "scenario"
    version: int = _VERSION
    name: str
    time: AwareDatetime
    spec: dict[str, Any]
    search: dict[str, Any]  # the search's keys as they were in force, with the seed and the budget
    weights: str  # a path, or "shipped"
    expected: str
    held: bool
    proved: bool
    steps: int


class Scenarios:
    """The scenarios under one `run_dir`."""

    def __init__(self, run_dir: Path) -> None:
        self.folder = run_dir / "scenarios"

    def write(self, summary: Summary, page: Json) -> Path:
        folder = self.folder / f"{summary.name[:50].lstrip('.')}-{moment_label(summary.time)}"
        folder.mkdir(parents=True)
        write_json(folder / _SEARCH, page, indent=None)
        write_json(folder / _SUMMARY, summary.model_dump(mode="json"))  # Last: this lists it.
        return folder

    def listing(self) -> Json:
        """Lists the scenarios, newest first. Unreadable ones come last, with the cause."""
        readable = []
        unreadable = []
        for name, folder in self._folders().items():
            try:
                readable.append((_summary(folder), name))
            except InputError as error:
                unreadable.append({"id": name, "error": str(error)})
        readable.sort(key=lambda pair: pair[0].time, reverse=True)
        rows = [summary.model_dump(mode="json") | {"id": name} for summary, name in readable]
        return {"folder": str(self.folder), "scenarios": rows + unreadable}

    def search(self, name: str) -> Json:
        """Returns a scenario's stored search, after checking that its version can be read."""
        folder = pick("scenario", name, self._folders())
        _summary(folder)
        return read_json(folder / _SEARCH)

    def _folders(self) -> dict[str, Path]:
        folders = (self.folder / name for name in names_in(self.folder))
        return {folder.name: folder for folder in folders if (folder / _SUMMARY).is_file()}


def _summary(folder: Path) -> Summary:
    path = folder / _SUMMARY
    return document_of(Summary, read_json(path), path, "scenario", _VERSION)
