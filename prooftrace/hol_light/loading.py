"""Starts HOL Light under loading.ml, and follows what it prints as it loads."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from prooftrace.hol_light.failures import LoadError, load_error
from prooftrace.hol_light.installation import LOADERS, Installation
from utils.errors import InputError

ML_FOLDER = Path(__file__).parent
_REPORT = re.compile(r"prooftrace (loading|failed|writing|done) (.*)\n")
_QUOTED_LINES = 40


def command_of(hol_light: Installation) -> list[str]:
    """Return the command of a quiet toplevel, which reads `script_of` from its standard input."""
    quiet = ["-noprompt", "-w", "-a", "-alert", "-all", "-error-style", "short"]
    return [*hol_light.command(), "-noinit", *quiet]


def script_of(*files: str) -> str:
    """Return the OCaml text of loading.ml, followed by these .ml files of this package."""
    names = "libraries.ml", "loading.ml", *files
    return "\n".join((ML_FOLDER / name).read_text() for name in names)


def variables_of(hol_light: Installation, **arguments: object) -> dict[str, str]:
    """Return the environment variables that a script reads. Each argument is PROOFTRACE_NAME.

    The core loads with no load path, since a resident shares it among commands with any.
    """
    values = {"ML": ML_FOLDER, **arguments}
    prefixed = {f"PROOFTRACE_{name}": str(value) for name, value in values.items()}
    return {**hol_light.variables(), "HOLLIGHT_LOAD_PATH": "$", **prefixed}


def load_path() -> str:
    """Return the user's further folders in which to look for files, with colons between them."""
    return os.environ.get("HOLLIGHT_LOAD_PATH", "")


def find_file(file: Path, hol_light: Installation) -> Path:
    """Look for a file as `needs` does: here, in HOL Light's folder, then in the load path's."""
    further = [_expanded(entry, hol_light) for entry in load_path().split(":") if entry]
    folders = [hol_light.folder, *further]
    for path in [file, *(folder / file for folder in folders)]:
        if path.is_file():
            return path.absolute()
    raise InputError(f"{file}: no such file, here or in {' or '.join(map(str, folders))}")


def _expanded(entry: str, hol_light: Installation) -> Path:
    """In a load path, a leading $ is HOL Light's folder, and $$ is a plain $."""
    if entry == "$" or entry.startswith("$/"):
        return hol_light.folder / entry[2:]
    return Path(entry.removeprefix("$") if entry.startswith("$$") else entry)


def relative_path(path: Path, folder: Path) -> Path | None:
    """Return the path relative to the folder, or None if it lies outside."""
    return path.absolute().relative_to(folder) if path.absolute().is_relative_to(folder) else None


def short_name(path: Path, hol_light: Installation) -> str:
    """Name a file relative to HOL Light's folder or the current one, or else by its last part."""
    relative = relative_path(path, hol_light.folder) or relative_path(path, Path.cwd())
    return str(relative or path.name)


class LoadLog:
    """Tracks which file HOL Light is loading, and what it has printed since it began that file."""

    def __init__(self, hol_light: Installation) -> None:
        self.file = "hol.ml"
        self._hol_light = hol_light
        self._path = hol_light.folder / self.file
        self._failed_phrase: int | None = None  # the offset at which it starts
        self._last_lines: deque[str] = deque(maxlen=_QUOTED_LINES)

    def reports(self, lines: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """Read HOL Light's output, and yield the kind and the path of each report of ours."""
        for line in lines:
            report = _REPORT.fullmatch(line)
            if report is None:
                self._keep(line)
                continue
            kind, path = report.groups()
            if kind == "failed":
                offset, _, path = path.partition(" ")
                self._failed_phrase = None if offset == "-1" else int(offset)
            if kind != "failed" or self._failed_phrase is not None:
                self._last_lines.clear()  # A syntax error alone is printed before its report.
            if kind == "failed" or (path and Path(path).name not in LOADERS):
                self._path = Path(path)
                self.file = short_name(self._path, self._hol_light)
            yield kind, Path(path)

    def failure(self, if_silent: str) -> LoadError:
        """Return an error that quotes HOL Light, or gives `if_silent` if it printed nothing."""
        printed = "".join(self._last_lines) or if_silent
        return load_error(self._path, self.file, self._failed_phrase, printed)

    def _keep(self, line: str) -> None:
        if "already loaded" in line:
            return
        if line.startswith(("File ", "Exception")):  # An error message starts here.
            self._last_lines.clear()
        if line.strip(" ^\n"):
            self._last_lines.append(line)
