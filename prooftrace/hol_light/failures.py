"""Says where a file failed to load: at which line, and in which theorem."""

import re
from pathlib import Path

from utils.errors import InputError

_QUOTED_CHARACTERS = 600
_LOCATION = re.compile(r'File "(.*)", lines? (\d+)(?:-\d+)?, characters (\d+)-\d+:\s*')
_PREAMBLE = re.compile(r"^(?:Error|Exception): ")
_BINDING = re.compile(rb"(?:let\s+(?:rec\s+)?|module\s+)[\[(\s]*([A-Za-z_][\w']*)")
_LIKELY_PHRASE = re.compile(rb"(?:^|;;\s*|\xef\xbb\xbf)(?=let\s|module\s)", re.MULTILINE)
_LOADING = re.compile(rb'(?:needs|loadt|loads)\s*"([^"]*)"')


class LoadError(InputError):
    """HOL Light could not load a file. `line` and `theorem` are None where they are unknown."""

    def __init__(
        self, file: str, cause: str, line: int | None = None, theorem: str | None = None
    ) -> None:
        self.file = file
        self.cause = cause
        self.line = line
        self.theorem = theorem
        place = file if line is None else f"{file}: line {line}"
        if theorem:
            place += f", in {theorem}"
        super().__init__(f"{place}: HOL Light could not load it: {cause}")

    def __reduce__(self) -> tuple[type["LoadError"], tuple[object, ...]]:
        return LoadError, (self.file, self.cause, self.line, self.theorem)


def load_error(path: Path, name: str, phrase: int | None, printed: str) -> LoadError:
    """Make the error of a file, which it calls `name`, from what HOL Light has printed.

    `phrase` is the offset of the top-level phrase that failed. A syntax error has none.
    """
    text = path.read_bytes() if path.is_file() else b""
    line = None if phrase is None else text.count(b"\n", 0, phrase) + 1
    if location := _LOCATION.match(printed):
        printed = printed[location.end() :]
        if Path(location[1]).name == path.name:
            # An error within a quoted term may be placed at the top of the file.
            line = max(int(location[2]), line or 1)
            if phrase is None:
                phrase = _phrase_around(text, _start_of_line(text, line) + int(location[3]))
    cause = _shortened(_PREAMBLE.sub("", " ".join(printed.split())))
    if phrase is None:
        return LoadError(name, cause, line)
    if cause == "Not_found." and (loading := _LOADING.match(text, phrase)):
        cause = f"no such file: {loading[1].decode(errors='replace')}"
    binding = _BINDING.match(text, phrase)
    theorem = binding[1].decode() if binding and binding[1] != b"_" else None
    return LoadError(name, cause, line, theorem)


def _start_of_line(text: bytes, line: int) -> int:
    return sum(len(each) + 1 for each in text.split(b"\n")[: line - 1])


def _phrase_around(text: bytes, offset: int) -> int | None:
    """Return where the binding around an offset starts, in a text that does not parse."""
    starts = [found.end() for found in _LIKELY_PHRASE.finditer(text) if found.end() <= offset]
    if starts and b";;" not in text[starts[-1] : offset]:
        return starts[-1]
    return None


def _shortened(cause: str) -> str:
    """Leave out the middle of a long message, which may quote a whole goal."""
    if len(cause) <= _QUOTED_CHARACTERS:
        return cause
    half = _QUOTED_CHARACTERS // 2
    return f"{cause[:half]} ... {cause[-half:]}"
