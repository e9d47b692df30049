"""Offers a change to a user's file: as a unified diff, or by writing it after a backup."""

import difflib
import io
import itertools
import os
import re
import stat
from pathlib import Path

from utils.errors import InputError, cause_of
from utils.files import refusing

_NO_LAST_NEWLINE = b"\n\\ No newline at end of file\n"
_NEEDS_ESCAPE = re.compile(rb'["\\\x00-\x1f]')


def unified_diff(path: Path, old: bytes, new: bytes) -> bytes:
    """Returns a diff for `patch -p1` or `git apply`, in the current folder if the file is in it."""
    path = path.resolve()  # Neither program follows a link.
    name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else Path(path.name)
    lines = difflib.diff_bytes(
        difflib.unified_diff,
        io.BytesIO(old).readlines(),
        io.BytesIO(new).readlines(),
        fromfile=_header_name("a" / name),
        tofile=_header_name("b" / name),
    )
    return b"".join(line if line.endswith(b"\n") else line + _NO_LAST_NEWLINE for line in lines)


def _header_name(path: Path) -> bytes:
    """Writes a path as git does: quoted if it has a special character, and ended by a tab."""
    name = bytes(path)
    if _NEEDS_ESCAPE.search(name):
        return b'"%s"' % _NEEDS_ESCAPE.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name + b"\t" if b" " in name else name


def require_editable(path: Path) -> None:
    """Raises InputError unless the file can be written, and a backup made beside it."""
    for each in (path, path.resolve().parent):
        if not os.access(each, os.W_OK):
            raise InputError(f"{each}: cannot be written; leave out --in_place for a diff alone")


def rewrite(path: Path, old: bytes, new: bytes) -> Path:
    """Writes `new` over a file that still holds `old`, and returns the path of its backup.

    The file stays the same one, and so keeps its links, owner and mode.
    """
    with refusing(f"{path}: cannot be changed"):
        if path.read_bytes() != old:
            raise InputError(f"{path}: it has been edited meanwhile, so the diff was not applied")
        backup = _backed_up(path.resolve(), old)
    try:
        with path.open("r+b") as file:
            file.write(new)
            file.truncate()
    except OSError as error:
        raise InputError(f"{path}: {cause_of(error)}; its old text is in {backup}") from None
    return backup


def _backed_up(path: Path, content: bytes) -> Path:
    """Writes the first of FILE.bak, FILE.bak2 and so on that does not exist, with FILE's mode."""
    suffixes = itertools.chain([".bak"], (f".bak{number}" for number in itertools.count(2)))
    candidates = (path.with_name(path.name + suffix) for suffix in suffixes)
    backup = next(each for each in candidates if not os.path.lexists(each))
    backup.touch(stat.S_IMODE(path.stat().st_mode), exist_ok=False)
    with backup.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return backup
