"""What tests need in order to run on whichever release of HOL Light is installed."""

import re

import pytest

from prooftrace.formats.statements import core_statements
from prooftrace.hol.notation import WORDS

_WORD = re.compile(r"\b(?:(forall|existsunique|exists)\b ?|(true|false)\b)")


def is_shipped_release(installation):
    """Whether the package's corpus and statements were recorded from this release."""
    return core_statements().source.startswith(f"HOL Light {installation.version()}:")


def require_shipped_release(installation):
    if not is_shipped_release(installation):
        pytest.skip("the package's data were recorded from another release of HOL Light")


def in_symbols(printed):
    """Return a theorem that HOL Light has printed, with ! where release 3 says forall."""
    return _WORD.sub(lambda word: WORDS[word[1] or word[2]], printed)
