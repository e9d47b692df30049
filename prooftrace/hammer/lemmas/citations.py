"""The names that the core's proofs cite, which ship for use where no proof has been recorded."""

import functools
from collections.abc import Mapping, Sequence

from prooftrace.formats.corpus import BUNDLED

CORE_CITATIONS = BUNDLED.with_name("core.citations")
"""A line for each theorem: its name, and then the names that its proof cites."""


@functools.cache
def core_citations() -> dict[str, tuple[str, ...]]:
    lines = map(str.split, CORE_CITATIONS.read_text().splitlines())
    return {name: tuple(cited) for name, *cited in lines}


def citations_text(cited: Mapping[str, Sequence[str]]) -> str:
    return "".join(f"{name} {' '.join(names)}\n" for name, names in cited.items() if names)
