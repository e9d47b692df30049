"""Starts HOL Light under loading.ml, and follows what it prints as it loads."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from prooftrace.hol_light.installation import Installation
from utils.errors import InputError

_ML_FOLDER = Path(__file__).parent
_REPORT = re.compile(r"prooftrace (loading|failed|writing|done) (.*)\n")
_QUOTED_LINES = 12
_QUOTED_CHARACTERS = 600


def command_of(hol_light: Installation) -> list[str]:
    """Return the command of a quiet toplevel, which reads `script_of` from its standard input."""
    return [str(hol_light.toplevel), "-noinit", "-noprompt", "-w", "-a", "-alert", "-all"]


def script_of(*files: str) -> str:
    """Return the OCaml text of loading.ml, followed by these .ml files of this package."""
    sources = [(_ML_FOLDER / file).read_text() for file in ("loading.ml", *files)]
    return "\n".join(['#directory "+compiler-libs";;', '#load "unix.cma";;', *sources])


def variables_of(hol_light: Installation, scratch: Path, **arguments: object) -> dict[str, str]:
    """Return the environment variables that a script reads. Each argument is PROOFTRACE_NAME."""
    values = {"ML": _ML_FOLDER, "SCRATCH": scratch, **arguments}
    prefixed = {f"PROOFTRACE_{name}": str(value) for name, value in values.items()}
    return {"HOLLIGHT_DIR": str(hol_light.folder), **prefixed}


def find_file(file: Path, hol_light: Installation) -> Path:
    """Look for a file as HOL Light's `needs` does: in the current folder, then in HOL Light's."""
    for path in (file.absolute(), hol_light.folder / file):
        if path.is_file():
            return path
    raise InputError(f"{file}: no such file, here or in {hol_light.folder}")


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
        self._last_lines: deque[str] = deque(maxlen=_QUOTED_LINES)

    def reports(self, lines: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """Read HOL Light's output, and yield the kind and the path of each report of ours."""
        for line in lines:
            report = _REPORT.fullmatch(line)
            if report is None:
                self._keep(line)
                continue
            kind, path = report.groups()
            if kind != "failed":  # A syntax error is printed before that.
                self._last_lines.clear()
            if path and Path(path).name != "hol.ml":
                self.file = short_name(Path(path), self._hol_light)
            yield kind, Path(path)

    def failure(self, if_silent: str) -> InputError:
        """Return an error that quotes HOL Light, or gives `if_silent` if it printed nothing."""
        quoted = " ".join(" ".join(self._last_lines).split())[-_QUOTED_CHARACTERS:]
        return InputError(f"{self.file}: HOL Light could not load it: {quoted or if_silent}")

    def _keep(self, line: str) -> None:
        if "already loaded" in line:
            return
        if line.startswith(("File ", "Exception")):  # An error message starts here.
            self._last_lines.clear()
        if line.strip(" ^\n"):
            self._last_lines.append(line)
