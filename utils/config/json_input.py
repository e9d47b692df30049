"""Reading JSON that a person wrote, with errors that tell them what to mend."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from utils.errors import InputError, describe
from utils.files import read_bytes
from utils.text import decoded

MAX_BYTES = 2**20
MAX_NESTING = 20

_SHORT_LINE = "the line ends too early; each holds one whole object"


def read_object(path: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    return object_in(content_of(path), path)


def content_of(path: Path) -> bytes:
    """Read a config's bytes, up to one more than the limit."""
    try:
        return read_bytes(path, MAX_BYTES + 1)
    except OSError as error:
        raise InputError(describe(error)) from None


def object_in(content: bytes, path: Path) -> dict[str, Any]:
    """Parse the bytes of the file `path` as one JSON object."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the {MAX_BYTES // 2**20} MiB that a config may be")
    text = decoded(content, path)
    if not text.strip():
        raise InputError(f"{path}: empty; a config is a JSON object, at the least {{}}")
    value = _value_in(text, path)
    if not isinstance(value, dict):
        raise InputError(f"{path}: a config is one JSON object, in braces")
    return value


def json_lines(content: bytes, path: PurePath) -> Iterator[tuple[int, Any]]:
    """Yield the number and the value of each line that is not blank."""
    for number, line in enumerate(decoded(content, path).split("\n"), 1):
        if line.strip():
            yield number, _value_in(line, path, number)


def parse(text: str) -> Any:
    """Parse JSON, and refuse repeated keys, NaN, infinity and deep nesting. Raises ValueError."""
    depth = 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"?|[][{}]', text):
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        if depth > MAX_NESTING:
            raise ValueError(f"nested more than {MAX_NESTING} deep")
    return json.loads(text, object_pairs_hook=_checked_object)


def _checked_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    for key, value in pairs:
        if key in checked:
            raise ValueError(f"the key {json.dumps(key)} is given twice")
        _require_finite(key, value)
        checked[key] = value
    return checked


def _require_finite(key: str, value: object) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{json.dumps(key)} should be a finite number, not {value}")
    if isinstance(value, list):
        for part in value:
            _require_finite(key, part)


def _value_in(text: str, path: PurePath, line: int | None = None) -> Any:
    """Parse a whole file's text, or that of its line number `line`."""
    try:
        return parse(text)
    except json.JSONDecodeError as error:
        before = text[: error.pos].rstrip()
        after = text[error.pos :].lstrip()
        # The parser blames the bracket after a stray comma, which may be on another line.
        is_comma = re.match(r",\s*[]}]", before[-1:] + after)
        blamed = json.JSONDecodeError(error.msg, text, len(before) - 1) if is_comma else error
        cause = _cause(blamed, _SHORT_LINE if line else "the file ends too early")
        raise InputError(f"{path}: line {line or blamed.lineno}: {cause}") from None
    except ValueError as error:
        raise InputError(f"{path}: line {line}: {error}" if line else f"{path}: {error}") from None


def _cause(error: json.JSONDecodeError, ending: str) -> str:
    after = error.doc[error.pos :].lstrip()
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove this one"
    if after.startswith("```"):
        return "the ``` is Markdown, not JSON; remove this line"
    if re.match(r",\s*[]}]", after):
        return "JSON allows no comma before a closing bracket"
    if after.startswith(("'", "\N{LEFT DOUBLE QUOTATION MARK}")):
        return 'JSON needs plain double quotes (")'
    if "escape" in error.msg:
        return "a backslash in a string must be doubled"
    if not after:
        return ending
    return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at').lower()}"
