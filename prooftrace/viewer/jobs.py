"""Runs slow work in thread pools. The browser repeats a request whose work is unfinished."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Result = TypeVar("Result")

_WAIT_SECONDS = 0.25


class NotReadyError(Exception):
    """The work for a request is still running. The message says what is being done."""


class ThreadPools:
    """The viewer's thread pools, one for each kind of work."""

    def __init__(self) -> None:
        self.logic = ThreadPoolExecutor(1)
        """Runs everything that makes terms, which only one thread may do."""
        self.files = ThreadPoolExecutor(4)
        """Reads files."""
        self.projections = ThreadPoolExecutor(3)
        """Waits for t-SNE's subprocesses, so that they hold up nothing else."""


class Jobs(Generic[Result]):
    """An LRU cache of background results. A failure is raised once, and then forgotten."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._futures: dict[Hashable, Future[Result]] = {}

    def result(
        self, key: Hashable, pool: Executor, doing: str, work: Callable[[], Result]
    ) -> Result:
        """Starts `work` if the key is new. Returns its result, or raises NotReadyError(doing)."""
        with self._lock:
            future = self._futures.pop(key) if key in self._futures else pool.submit(work)
            self._futures[key] = future  # Last, as the newest.
            for old in list(self._futures)[: -self._capacity]:
                self._futures.pop(old).cancel()
        wait([future], _WAIT_SECONDS)
        if future.cancelled() or not future.done():
            raise NotReadyError(doing)
        if future.exception():
            self.forget(key)
        return future.result()

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._futures.pop(key, None)
