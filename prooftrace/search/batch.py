"""Searching many problems, on several cores."""

import contextlib
import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence

from prooftrace.search.contract import SearchResult

Attempt = Callable[[str], SearchResult]

_attempt: Attempt


@contextlib.contextmanager
def attempt_all(
    attempt: Attempt, names: Sequence[str], jobs: int
) -> Iterator[Iterator[SearchResult]]:
    """Results in the order of `names`. The helpers are forks, so `attempt` may be any closure."""
    jobs = min(jobs, len(names))
    if jobs <= 1:
        yield map(attempt, names)
        return
    with multiprocessing.get_context("fork").Pool(jobs, _start_helper, (attempt,)) as pool:
        yield pool.imap(_run, names)


def _start_helper(attempt: Attempt) -> None:
    global _attempt
    _attempt = attempt
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the pool.


def _run(name: str) -> SearchResult:
    return _attempt(name)
