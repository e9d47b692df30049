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
from utils.iota.launch.contract import (
    COULD_NOT_START,
    Cause,
    Ending,
    Engine,
    Job,
    RoleSpec,
    seconds_to_stop,
)
from utils.log import log, say
from utils.sync.directory import SyncDirectory
from utils.sync.heartbeat import read_beat
from utils.sync.states import State

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
_MOST_DOUBLINGS = 10
_STEADY_SECONDS = 60.0
"""A life of at least this length was not part of a crash loop, if the run advanced during it."""
_POLL_SECONDS = 0.02  # while the roles stop
_ERROR_PREFIX = "error: "


@dataclass
class _Slot:
    """One of the run's processes, through all its restarts."""

    role: str
    name: str
    job: Job | None = None
    ending: Ending | None = None  # of the last life
    restart_at: float = 0.0
    deaths: int = 0  # in a row
    version: int = 0  # of the weights when this life began
    last_words: str = ""  # its last line on stderr, unless that was ordinary logging


class Supervisor:
    """Starts each role, and restarts it. One that dies over `restarts` times in a row ends the run.

    Every decision rests on a job's Ending. Its lines are only relayed and quoted.
    """

    def __init__(
        self,
        engine: Engine,
        spec_of: Callable[[str], RoleSpec],
        roles: Sequence[str],
        directory: SyncDirectory,
        restarts: int,
    ) -> None:
        self.code: int | None = None
        """The exit code, once the run is to end."""
        self._engine = engine
        self._spec_of = spec_of
        self._directory = directory
        self._restarts = restarts
        self._slots = [_Slot(role, name) for role, name in zip(roles, _names(roles), strict=True)]
        self._errors_shown: set[str] = set()
        self._final_error = ""

    def step(self) -> None:
        """Start the roles that are due, relay their logs, and handle those that have ended."""
        for slot in self._slots:
            if self.code is None and slot.job is None and self._is_due(slot):
                self._start(slot)
            if ending := self._poll(slot):
                self._handle_ending(slot, ending)

    def has_left(self, role: str) -> bool:
        """Return whether every process of this role has been stopped, and so will not be back."""
        endings = [slot.ending for slot in self._slots if slot.role == role]
        return all(ending and ending.cause == Cause.STOPPED for ending in endings)

    def stop(self) -> int:
        """End every role, and return the exit code."""
        for slot in self._slots:
            if slot.job:
                slot.job.stop()
        asked = running_seconds()
        while any(slot.job for slot in self._slots):
            time.sleep(_POLL_SECONDS)
            for slot in self._slots:
                ending = self._poll(slot)
                if slot.job and running_seconds() - asked > seconds_to_stop(slot.role):
                    slot.job.kill()
                    slot.job = None
                    ending = Ending(Cause.KILLED, "did not stop, and was killed")
                if ending and slot.role == "syn" and ending.is_death:
                    self._give_up(slot, ending)
        if self._final_error:
            say(self._final_error)
        return self.code or DONE

    def _is_due(self, slot: _Slot) -> bool:
        if slot.ending is None:
            return True
        if slot.ending.cause == Cause.DONE:  # It took an earlier SYN's end for the end of the run.
            return self._syn_is_running()
        return slot.ending.cause != Cause.STOPPED and time.monotonic() >= slot.restart_at

    def _start(self, slot: _Slot) -> None:
        slot.version = self._version()
        slot.last_words = ""
        try:
            slot.job = self._engine.start(slot.name, functools.partial(self._spec_of, slot.role))
        except (InputError, OSError) as error:
            self._relay(slot, [f"error: {describe(error)}"])
            self._handle_ending(slot, COULD_NOT_START)

    def _poll(self, slot: _Slot) -> Ending | None:
        if slot.job is None:
            return None
        lines, ending = slot.job.poll()
        self._relay(slot, lines)
        if ending:
            slot.job = None
        return ending

    def _relay(self, slot: _Slot, lines: list[str]) -> None:
        """Print a role's lines. An error that several roles meet is printed once."""
        for line in lines:
            if line not in self._errors_shown:
                say(line)
            if line.startswith(_ERROR_PREFIX):
                self._errors_shown.add(line)
            if line.strip():
                is_log = line.startswith(slot.role.upper())
                slot.last_words = "" if is_log else line.removeprefix(_ERROR_PREFIX).strip()

    def _handle_ending(self, slot: _Slot, ending: Ending) -> None:
        """Decide whether the role is restarted, stays away, or ends the run."""
        is_first_life = slot.ending is None
        slot.ending = ending
        if ending.cause in (Cause.DONE, Cause.STOPPED):
            if slot.role == "syn" and self.code is None:
                self.code = DONE
            elif ending.cause == Cause.STOPPED:
                log.info(f"{slot.name} {ending.how}, and is not started again")
            return
        is_steady = ending.seconds >= _STEADY_SECONDS
        # A role is not to blame for being killed, unless that is why the run stands still.
        if (is_steady or ending.cause == Cause.KILLED) and self._version() > slot.version:
            slot.deaths = 0
        if ending.is_death:
            slot.deaths += 1
        is_bad_input = ending.cause == Cause.REFUSED and is_first_life and not is_steady
        if is_bad_input or ending.cause == Cause.DIVERGED or slot.deaths > self._restarts:
            self._give_up(slot, ending)
        elif self.code is None:
            pause = _pause_after(slot.deaths)
            slot.restart_at = time.monotonic() + pause
            log.warning(f"{slot.name} {ending.how}; starting it again in {pause:g} s")

    def _give_up(self, slot: _Slot, ending: Ending) -> None:
        if self.code:
            return
        self.code = BAD_INPUT if ending.cause == Cause.REFUSED else NEGATIVE
        if ending.cause == Cause.DIVERGED or (ending.cause == Cause.REFUSED and slot.deaths <= 1):
            return  # The role's own error line says all there is to say.
        often = f" ({slot.deaths} deaths in a row)" if slot.deaths > 1 else ""
        said = f": {slot.last_words}" if slot.last_words and ending.cause != Cause.HUNG else ""
        self._final_error = (
            f"error: {slot.name} {ending.how}{often}{said}; start the run again to resume it"
        )

    def _version(self) -> int:
        with contextlib.suppress(OSError):  # The roles report errors of the directory.
            return max((stamp.version for stamp in self._directory.stamps()), default=0)
        return 0

    def _syn_is_running(self) -> bool:
        with contextlib.suppress(OSError):
            beat = read_beat(self._directory, self._directory.owner())
            return beat is not None and beat.state == State.RUNNING
        return False


def _pause_after(deaths: int) -> float:
    """Return the seconds before a restart, which double with each death in a row."""
    doublings = min(max(deaths - 1, 0), _MOST_DOUBLINGS)
    return min(_FIRST_PAUSE * 2.0**doublings, _LONGEST_PAUSE)


def _names(roles: Sequence[str]) -> list[str]:
    """Return a name for each process, such as SYN, ACK 1, ACK 2 and TST."""
    counts = Counter(roles)
    return [
        f"{role.upper()} {roles[: index + 1].count(role)}" if counts[role] > 1 else role.upper()
        for index, role in enumerate(roles)
    ]
