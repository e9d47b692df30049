"""The user's token, without which the viewer answers no request for a page or for data."""

import contextlib
import os
import re
import secrets
import stat
import tempfile
from pathlib import Path

from utils.errors import InputError
from utils.files import refusing, user_cache

_TOKEN_BYTES = 24
_WELL_FORMED = re.compile(rf"[0-9a-f]{{{2 * _TOKEN_BYTES}}}")


def token_file() -> Path:
    """Returns where the token is kept. The name has the user's id, since a cache may be shared."""
    return user_cache() / f"viewer-token-{os.getuid()}"


def user_token() -> str:
    """Returns the token that all of this user's viewers share, and makes one if there is none.

    A token that is damaged, or that other users could read, is replaced.
    """
    path = token_file()
    with refusing(f"{path}: cannot keep the viewer's token here"):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not _private_token(path):
            path.unlink()
        if not path.exists():
            _create(path)
        token = _private_token(path)
    if not token:
        raise InputError(
            f"{path}: this file system cannot keep the viewer's token from other users; "
            "set XDG_CACHE_HOME to a folder on another"
        )
    return token


def _private_token(path: Path) -> str | None:
    """Returns the file's token, or None unless it has one that only this user can read."""
    with path.open(errors="replace") as file:
        status = os.fstat(file.fileno())
        token = file.read().strip()
    is_private = status.st_uid == os.getuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return token if is_private and _WELL_FORMED.fullmatch(token) else None


def _create(path: Path) -> None:
    """Writes a new token, unless another process is first. Only its owner can read the file."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
        print(secrets.token_hex(_TOKEN_BYTES), file=file, flush=True)
        with contextlib.suppress(FileExistsError):
            os.link(file.name, path)
