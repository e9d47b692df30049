"""Passwords and tokens in URLs. Input that has one is refused, and output never shows one."""

import re
from typing import Any

from utils.errors import InputError

_SCHEME = r"(?<=\w)://?"  # A Path keeps one of the two slashes.
# A password may hold any character. Only what follows a port ends at a space.
_PASSWORD = re.compile(rf"({_SCHEME})[^\s:/]*:(?!:\w+://)(?:(?!\d+\b|\s).*|\S*)@")
_HTTP_USER = re.compile(r"(https?://?)[^\s/]+@", re.IGNORECASE)  # Often a token.
_SECRET_NAME = r"(?:sig|signature|sas|token|key|secret|pass|passwd|password|pwd|credentials?|auth)"
_SECRET_QUERY = re.compile(rf"({_SCHEME}[^\s?;#]*)[?;#]\S*?{_SECRET_NAME}=\S*", re.IGNORECASE)


def without_credentials(value: Any) -> Any:
    """Returns a text, or a JSON value, with the passwords and tokens cut out of its URLs."""
    if isinstance(value, dict):
        return {key: without_credentials(part) for key, part in value.items()}
    if isinstance(value, list):
        return [without_credentials(part) for part in value]
    if isinstance(value, tuple):
        return tuple(without_credentials(part) for part in value)
    if isinstance(value, str) and ":/" in value:
        for pattern in _PASSWORD, _HTTP_USER, _SECRET_QUERY:
            value = pattern.sub(r"\1", value)
    return value


def refuse_credentials(value: object, place: str) -> None:
    """Raises InputError if a URL in `value` has a password or a token. It names only `place`."""
    if isinstance(value, str | list | tuple | dict) and without_credentials(value) != value:
        raise InputError(
            f"{place}: a URL goes into logs and checkpoints; "
            "put its password or token in the environment"
        )
