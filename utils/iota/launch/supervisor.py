"""Keeps the roles of a run going on any engine, and sees that all of them end."""

import contextlib
import functools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from utils.cli import BAD_INPUT, DONE, NEGATIVE
from utils.clock import running_seconds
from utils.errors import InputError, describe
from utils.iota.launch.contract import Ending, Engine, Job, Order, seconds_to_stop
from utils.log import log, say
from utils.sync.directory import SyncDirectory
from utils.sync.heartbeat import read_beat

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_STEADY_SECONDS = 60.0


@dataclass
class _Slot:
    """A role's place in the run, through all its lives."""

    role: str
    name: str
    job: Job | None = None
    ending: Ending | None = None  # of the last life
    due: float = 0.0
    deaths: int = 0  # in a row
    version: int = 0  # of the weights when this life began
    error: str = ""


class Supervisor:
    """A role that dies more than `restarts` times in a row ends the run."""

    def __init__(
        self,
        engine: Engine,
        order_of: Callable[[str], Order],
        roles: Sequence[str],
        directory: SyncDirectory,
        restarts: int,
    ) -> None:
        self.code: int | None = None
        """The exit code, once the run is to end."""
        self._engine, self._order_of = engine, order_of
        self._directory, self._restarts = directory, restarts
        self._seats = [_Slot(role, name) for role, name in zip(roles, _names(roles), strict=True)]
        self._errors: set[str] = set()
        self._verdict = ""

    def step(self) -> None:
        for seat in self._seats:
            if self.code is None and seat.job is None and self._is_due(seat):
                self._start(seat)
            if ending := self._poll(seat):
                self._judge(seat, ending)

    def has_left(self, role: str) -> bool:
        """Whether all of this role have been stopped, and so will not be back."""
        endings = [seat.ending for seat in self._seats if seat.role == role]
        return all(ending and ending.cause == "stopped" for ending in endings)

    def stop(self) -> int:
        """Ends every role, and returns the exit code."""
        for seat in self._seats:
            if seat.job:
                seat.job.stop()
        asked = running_seconds()
        while any(seat.job for seat in self._seats):
            time.sleep(0.02)
            for seat in self._seats:
                ending = self._poll(seat)
                if seat.job and running_seconds() - asked > seconds_to_stop(seat.role):
                    seat.job.kill()
                    seat.job, ending = None, Ending("killed", "did not stop, and was killed")
                if ending and seat.role == "syn" and ending.is_death:
                    self._give_up(seat, ending)
        if self._verdict:
            say(self._verdict)
        return self.code or DONE

    def _is_due(self, seat: _Slot) -> bool:
        if seat.ending is None:
            return True
        if seat.ending.cause == "done":  # It took the end of an earlier start for this one's.
            return self._syn_is_running()
        return seat.ending.cause != "stopped" and time.monotonic() >= seat.due

    def _start(self, seat: _Slot) -> None:
        seat.version, seat.error = self._version(), ""
        try:
            seat.job = self._engine.start(seat.name, functools.partial(self._order_of, seat.role))
        except (InputError, OSError) as error:
            self._relay(seat, [f"error: {describe(error)}"])
            self._judge(seat, Ending("refused", "could not start"))

    def _poll(self, seat: _Slot) -> Ending | None:
        lines, ending = seat.job.poll() if seat.job else ([], None)
        self._relay(seat, lines)
        if ending:
            seat.job = None
        return ending

    def _relay(self, seat: _Slot, lines: list[str]) -> None:
        for line in lines:
            if line not in self._errors:  # Every role is apt to trip over the same thing.
                say(line)
            if line.startswith("error: "):
                self._errors.add(line)
            if line.strip():  # What the role logs under its name is no error.
                is_log = line.startswith(seat.role.upper())
                seat.error = "" if is_log else line.removeprefix("error: ").strip()

    def _judge(self, seat: _Slot, ending: Ending) -> None:
        is_first, seat.ending = seat.ending is None, ending
        if ending.cause in ("done", "stopped"):
            if seat.role == "syn" and self.code is None:
                self.code = DONE
            elif ending.cause == "stopped":
                log.info(f"{seat.name} {ending.how}, and is not started again")
            return
        is_steady = ending.seconds >= _STEADY_SECONDS
        # A role is not to blame for being killed, unless that is why the run stands still.
        if (is_steady or ending.cause == "killed") and self._version() > seat.version:
            seat.deaths = 0
        seat.deaths += ending.is_death
        is_bad_input = ending.cause == "refused" and is_first and not is_steady
        if is_bad_input or ending.cause == "diverged" or seat.deaths > self._restarts:
            self._give_up(seat, ending)
        elif self.code is None:
            pause = min(_FIRST_PAUSE * 2 ** min(max(seat.deaths - 1, 0), 10), _LONGEST_PAUSE)
            seat.due = time.monotonic() + pause
            log.warning(f"{seat.name} {ending.how}; starting it again in {pause:g} s")

    def _give_up(self, seat: _Slot, ending: Ending) -> None:
        if self.code:
            return
        self.code = BAD_INPUT if ending.cause == "refused" else NEGATIVE
        if ending.cause == "diverged" or (ending.cause == "refused" and seat.deaths <= 1):
            return  # Its own line is the whole story.
        often = f" ({seat.deaths} deaths in a row)" if seat.deaths > 1 else ""
        said = f": {seat.error}" if seat.error and ending.cause != "hung" else ""
        self._verdict = (
            f"error: {seat.name} {ending.how}{often}{said}; start the run again to resume it"
        )

    def _version(self) -> int:
        with contextlib.suppress(OSError):  # The roles report a directory in trouble.
            return max((stamp.version for stamp in self._directory.stamps()), default=0)
        return 0

    def _syn_is_running(self) -> bool:
        with contextlib.suppress(OSError):
            owner = self._directory.owner(self._directory.last_epoch())
            return read_beat(self._directory, owner).get("state") == "running"
        return False


def _names(roles: Sequence[str]) -> list[str]:
    """SYN, ACK 1, ACK 2, TST."""
    counts = Counter(roles)
    return [
        f"{role.upper()} {roles[: place + 1].count(role)}" if counts[role] > 1 else role.upper()
        for place, role in enumerate(roles)
    ]
