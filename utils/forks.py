"""Parallel work in forks of this process.

A fork inherits the work and its items, so neither is pickled and the work may be any closure.
`share_out` is for work that leaves its results in files, and `map_in_forks` for work that returns
them.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Self, TypeVar

from utils.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


class _ForkPool:
    """Starts forks, and kills those that are still running when its `with` block ends."""

    def __init__(self) -> None:
        self._pids: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pid in self._pids:
            os.kill(pid, signal.SIGKILL)
        self.join()

    def start(self, job: Callable[[], None]) -> None:
        """Runs `job` in a new fork, which exits silently when it returns or raises."""
        pid = os.fork()
        if pid == 0:
            try:
                job()
            finally:
                os._exit(0)
        self._pids.append(pid)

    def join(self) -> None:
        while self._pids:
            os.waitpid(self._pids[-1], 0)
            self._pids.pop()


def share_out(work: Callable[[Item], None], items: Sequence[Item], jobs: int) -> Iterator[float]:
    """Does `work` on every item, in this process and `jobs - 1` forks. Yields the share done.

    `work` must leave its result in a file, and skip an item that has been done: in the end this
    process goes through all of them. So it redoes what a killed fork left, and an error is raised
    here, not in a fork.
    """
    jobs = max(1, min(jobs, len(items)))
    parent = os.getpid()

    def work_on_share(job: int) -> None:
        for item in items[job::jobs]:
            if os.getppid() == parent:
                work(item)

    with _ForkPool() as pool:
        for job in range(1, jobs):
            pool.start(partial(work_on_share, job))
        own = items[::jobs]
        for count, item in enumerate(own):
            yield count / len(own)
            work(item)
        pool.join()
    for item in items:
        work(item)


@contextlib.contextmanager
def map_in_forks(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Iterator[Result]]:
    """Gives `work(item)` for each item, in order. Each of `jobs` forks takes the next when free.

    An item whose work raises in a fork is done again in this process, so that the error is raised
    here. If a fork dies, that is an InputError.
    """
    jobs = min(jobs, len(items))
    if jobs <= 1:
        yield map(work, items)
        return
    connections: list[Connection] = []

    def serve(connection: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends us.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for parents_end in connections:  # So that `recv` raises once the parent has died.
            parents_end.close()
        while True:
            index = connection.recv()
            try:
                connection.send((index, True, work(items[index])))
            except Exception:
                connection.send((index, False, None))

    sys.stdout.flush()  # Or a fork that prints would repeat what is in the buffer.
    with contextlib.ExitStack() as stack, _ForkPool() as pool:
        for _ in range(jobs):
            ours, theirs = Pipe()
            connections.append(stack.enter_context(ours))
            with theirs:
                pool.start(partial(serve, theirs))
        replies = enumerate(_replies_in_order(connections, len(items)))
        yield (result if is_done else work(items[index]) for index, (is_done, result) in replies)


def _replies_in_order(connections: Sequence[Connection], count: int) -> Iterator[tuple[bool, Any]]:
    """Hands out the indices below `count`. Yields for each whether it was done, and its result."""
    unsent = iter(range(count))
    replies: dict[int, tuple[bool, Any]] = {}

    def send_next(connection: Connection) -> None:
        index = next(unsent, None)
        if index is not None:
            connection.send(index)

    try:
        for connection in connections:
            send_next(connection)
        for wanted in range(count):
            while wanted not in replies:
                for ready in wait(connections):
                    assert isinstance(ready, Connection)
                    index, is_done, result = ready.recv()
                    replies[index] = is_done, result
                    send_next(ready)
            yield replies.pop(wanted)
    except (EOFError, OSError):
        raise InputError(
            "a worker process died, perhaps for want of memory; try fewer --jobs"
        ) from None
