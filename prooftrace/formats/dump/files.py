"""The three files of a ProofTrace dump: lines of JSON, plain or gzipped, read one at a time."""

import codecs
import json
import mmap
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

from prooftrace.formats.lines import Lines, MalformedError
from utils.errors import DamagedFileError, InputError

MAX_LINE = 2**28
"""The most characters in a line, which holds a whole theorem with nothing shared."""

PARTS = {"proofs": "pr", "theorems": "th", "names": "nm"}
"""Each file's suffix, and the key that its lines have beside `id`."""

_TRAILING_BYTES = 1024  # of white space, that may follow the last line
_OCAML_ESCAPE = re.compile(r"((?:\\[01]\d\d|\\2[0-4]\d|\\25[0-5])+)|\\.")


def dump_folder(path: Path) -> Path | None:
    """Return the dump's folder if the path is such a folder or one of its files, or else None."""
    names = [f"prooftrace.{part}{packed}" for part in PARTS for packed in ("", ".gz")]
    if path.name in names and path.is_file():
        return path.parent
    return path if any((path / name).is_file() for name in names) else None


class DumpFile(Lines):
    """One of a dump's three files. `part` is its suffix."""

    def __init__(self, folder: Path, part: str) -> None:
        plain = folder / f"prooftrace.{part}"
        packed = folder / f"prooftrace.{part}.gz"
        if not plain.is_file() and not packed.is_file():
            raise InputError(f"{plain}: no such file, plain or gzipped; a dump has three")
        super().__init__(plain if plain.is_file() else packed, MAX_LINE)
        self._key = PARTS[part]

    def entries(self) -> Generator[tuple[int, Any], None, None]:
        """Yield each line's id and content."""
        entry = None
        try:
            for line in self.read():
                entry = self._entry(line)
                yield entry
        except MalformedError as error:
            raise self.damaged(error) from None
        if entry is None:
            raise DamagedFileError(f"{self.path}: it is empty")

    def last_id(self) -> int | None:
        """Return the last line's id without reading the rest, or None unless it is plain UTF-8."""
        with self.path.open("rb") as file:
            if not file.read(5).removeprefix(codecs.BOM_UTF8).startswith(b'{"'):
                return None
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                end = max(0, len(text) - _TRAILING_BYTES) + len(text[-_TRAILING_BYTES:].rstrip())
                floor = max(0, end - MAX_LINE)
                start = max(floor, text.rfind(b"\n", floor, end))
                last = text[start:end].rpartition(b"\r")[2].strip()
        try:
            return self._entry(last.decode("utf-8-sig"))[0] if last else None
        except (MalformedError, UnicodeError):
            raise DamagedFileError(
                f"{self.path}: its last line is cut short, or is no line of a ProofTrace dump"
            ) from None

    def _entry(self, line: str) -> tuple[int, Any]:
        try:
            try:
                entry = json.loads(line)
            except json.JSONDecodeError:
                entry = json.loads(_OCAML_ESCAPE.sub(_as_json, line))
            number, content = entry["id"], entry[self._key]
            if type(number) is int and 0 <= number < 2**63:
                return number, content
        except (ValueError, RecursionError, TypeError, KeyError):
            pass
        raise MalformedError(f'it is not a whole JSON object with an "id" and a "{self._key}"')


def _as_json(escape: re.Match[str]) -> str:
    r"""Turn OCaml's escapes of bytes beyond ASCII, such as \195, into JSON's."""
    if escape[1] is None:
        return escape[0]
    name = bytes(map(int, escape[1].split("\\")[1:])).decode(errors="backslashreplace")
    return json.dumps(name)[1:-1]
