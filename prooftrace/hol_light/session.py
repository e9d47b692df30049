"""One connection to a resident HOL Light (server.ml, goals.ml)."""

import os
import resource
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self, cast

from utils.errors import InputError

WORDS_A_SECOND = 3e7
"""The words of memory that one unit of effort allocates: a second or two of a tactic's work.

Unlike time, effort is the same on every machine.
"""

MEMORY_MB = 1024
_AMPLE_SECONDS = 120.0
_SPARE_SECONDS = 0.25
_SECONDS_PER_EFFORT = 4
_SHORTEST_TIMER = 0.001  # A timer that is set to 0 never rings.
_SERIES = "apply_in_series"
_SERIES_EFFORT = 1.0  # A fork collects no garbage, so it is replaced after so much.

Verdict = Literal["done", "failed", "stopped", "crashed"]


class Limit(NamedTuple):
    """The most that one attempt may spend."""

    effort: float
    seconds: float  # of CPU

    @classmethod
    def of(cls, effort: float) -> "Limit":
        """Limit the effort. The seconds stop a loop that allocates nothing, even if it is slow."""
        return cls(effort, _SPARE_SECONDS + _SECONDS_PER_EFFORT * effort)

    @classmethod
    def only(cls, seconds: float = _AMPLE_SECONDS) -> "Limit":
        """Limit only the seconds."""
        return cls(float("inf"), seconds)


class Reply(NamedTuple):
    """How an attempt ended, what it answered, and what it spent."""

    verdict: Verdict
    fields: list[bytes]
    effort: float
    seconds: float

    @property
    def is_closed(self) -> bool:
        """Whether the goal is proved: no subgoal follows the description."""
        return self.verdict == "done" and len(self.fields) == 1

    @property
    def reason(self) -> str:
        """Why the attempt did not succeed, for a person."""
        if self.verdict == "failed":
            return " ".join(self.fields[0].decode(errors="replace").split())
        return "it ran out of time" if self.verdict == "stopped" else "it crashed"


class GoneError(InputError):
    """The resident HOL Light no longer answers."""

    def __init__(self) -> None:
        super().__init__("the resident HOL Light has stopped; run the command again")


class _Series(NamedTuple):
    """What the fork that applies one tactic after another has spent so far."""

    effort: float = 0.0
    seconds: float = 0.0


class Session:
    """A fork of the resident, which starts from its clean state and takes one request at a time."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        self._limit = Limit.only()
        self._series: _Series | None = None
        pid, *sources = map(os.fsdecode, self.receive())
        self.pid = int(pid)
        self.sources = dict(zip(map(Path, sources[::2]), sources[1::2], strict=True))
        """The MD5 that each of the user's files had when it was loaded."""

    def limit_memory(self, megabytes: int) -> None:
        """Limit the memory that each attempt may take beyond what HOL Light has now."""
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[0])
        most = pages * resource.getpagesize() + megabytes * 2**20
        _, ceiling = resource.prlimit(self.pid, resource.RLIMIT_AS)
        if ceiling != resource.RLIM_INFINITY:
            most = min(most, ceiling)
        resource.prlimit(self.pid, resource.RLIMIT_AS, (most, most))

    def attempt(self, request: str, limit: Limit, *fields: str | bytes) -> Reply:
        """Run a request in a fork of the session, and wait for its reply."""
        self.begin(request, limit, *fields)
        return self.finish()

    def begin(self, request: str, limit: Limit, *fields: str | bytes) -> None:
        """Start an attempt, whose reply `finish` returns."""
        self._end_series()
        self._request(request, limit, fields)

    def begin_in_series(self, limit: Limit, goal: bytes, tactic: str) -> None:
        """Start to apply a tactic in the fork that applied the last one, which saves 3 ms or more.

        It may meet the side effects of earlier ones, so what it proves has yet to be replayed.
        """
        if limit.effort > _SERIES_EFFORT:
            self.begin("apply", limit, goal, tactic)
            return
        if self._series and self._series.effort > _SERIES_EFFORT:
            self._end_series()
        self._series = self._series or _Series()
        self._request(_SERIES, limit, [goal, tactic])

    def finish(self) -> Reply:
        """Wait for the reply to the attempt that was begun.

        The fork sends its answer, if it lives to have one. Then the session says how it ended.
        """
        message = self.receive()
        series = self._series
        earlier_seconds = series.seconds if series else 0.0
        if message[0] == b"ended":
            self._series = None
            seconds = float(message[2]) - earlier_seconds
            return Reply(cast(Verdict, message[1].decode()), [], min(self._limit), seconds)
        fork_seconds = float(message.pop(0) if series else self.receive()[-1])
        verdict, words, *answer = message
        effort = float(words) / WORDS_A_SECOND
        if series:
            self._series = _Series(series.effort + effort, fork_seconds)
        seconds = fork_seconds - earlier_seconds
        return Reply(cast(Verdict, verdict.decode()), answer, effort, seconds)

    def _request(self, request: str, limit: Limit, fields: Sequence[str | bytes]) -> None:
        self._limit = limit
        seconds = max(limit.seconds, _SHORTEST_TIMER)
        self.send([request, str(limit.effort * WORDS_A_SECOND), str(seconds), *fields])

    def _end_series(self) -> None:
        if self._series:
            self._series = None
            self.send(["leave"])
            self.receive()

    def send(self, fields: Sequence[str | bytes | Path]) -> None:
        """Send a message: the number of fields on a line, then each one's length and bytes."""
        framed = [b"%d\n%s" % (len(field), field) for field in map(os.fsencode, fields)]
        try:
            self._connection.sendall(b"".join([b"%d\n" % len(framed), *framed]))
        except ConnectionError:
            raise GoneError from None

    def receive(self) -> list[bytes]:
        incoming = self._incoming
        try:
            count = int(incoming.readline())
            return [incoming.read(int(incoming.readline())) for _ in range(count)]
        except (ValueError, ConnectionError):
            raise GoneError from None

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        self._incoming.close()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
