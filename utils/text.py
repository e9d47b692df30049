"""Decoding the bytes of a file that a person saved."""

import json
from pathlib import PurePath

from utils.errors import InputError


def decoded(content: bytes, path: PurePath, errors: str = "strict") -> str:
    r"""UTF-8, UTF-16 or UTF-32, with or without a byte order mark. Every line ends in `\n`."""
    encoding = json.detect_encoding(content)
    try:
        return _unix(content.decode(encoding, errors))
    except UnicodeDecodeError as error:
        line = _unix(error.object[: error.start].decode(encoding, "replace")).count("\n") + 1
        cause = "not UTF-8 or UTF-16 text; save it as UTF-8"
        raise InputError(f"{path}: line {line}: {cause}") from None


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
