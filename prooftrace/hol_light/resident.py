"""Residents: HOL Light processes (resident.ml) that stay in memory between commands.

Loading the core takes minutes, so one resident holds it. Another is forked from that one for
each list of a user's files. A command reaches a resident through a Unix socket.
"""

import contextlib
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import xxhash

from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import LoadLog, command_of, load_path, script_of, variables_of
from prooftrace.hol_light.session import MEMORY_MB, GoneError, Session
from prooftrace.hol_light.sources import Source
from utils.errors import InputError
from utils.files import locked
from utils.log import Progress, log

IDLE_MINUTES = 60.0
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # A fork has fewer pages to map.

SCRIPT_FILES = "server.ml", "tactic_proofs/splitting.ml", "tactic_proofs/log.ml", "resident.ml"
_LATER_FILES = "tactic_proofs/recording.ml", "axioms.ml", "goals.ml", "tactic_proofs/describing.ml"

_LONGEST_SOCKET_PATH = 107
_GROUP_AND_OTHERS = 0o077
_PEER_CREDENTIALS = struct.Struct("3i")  # pid, uid, gid

# Seconds between two looks at a resident that is starting, loading or ending.
_START_POLL = 0.02
_LOAD_POLL = 0.25
_END_POLL = 0.005


class Resident:
    """A client's handle on the resident that has loaded the core and then `sources`.

    `memory` is the megabytes that each attempt of a session may take. With `replays`, each
    tactic proof of the sources, or with none of the core, is replayed from its record as it loads.
    """

    def __init__(
        self,
        sources: Sequence[Source] = (),
        memory: int = MEMORY_MB,
        idle_minutes: float = IDLE_MINUTES,
        replays: bool = False,
    ) -> None:
        self._hol_light = Installation.find()
        self._sources = sources
        self._memory = memory
        self._idle_minutes = idle_minutes
        self._replays = str(replays).lower()  # as OCaml spells it
        self._digests: dict[Path, str] | None = None  # of the loaded files, once connected
        self.socket_path = _socket_folder() / f"{self._name()}.socket"
        self.log_path = self.socket_path.with_suffix(".log")
        if len(bytes(self.socket_path)) > _LONGEST_SOCKET_PATH:
            raise InputError(f"{self.socket_path}: too long for a socket; set XDG_RUNTIME_DIR")

    def connect(self) -> Session:
        """Open a session. This starts the resident if none runs, or if a file has been edited."""
        session = self._session()
        session.limit_memory(self._memory)
        return session

    @property
    def identity(self) -> str:
        """A text that, after `connect`, tells this state of HOL Light from any other."""
        return repr([self.socket_path.name, self._digests])

    def core_variables(self) -> dict[str, str]:
        """Return the environment variables with which resident.ml starts."""
        return variables_of(
            self._hol_light,
            SOCKET=self.socket_path,
            IDLE=60 * self._idle_minutes,
            REPLAYS=self._replays,
        )

    def _name(self) -> str:
        """Hash what the resident loads, so that each version of it has a resident of its own."""
        scripts = script_of(*SCRIPT_FILES, *_LATER_FILES)
        key: list[object] = [self._hol_light, self._hol_light.digest(), scripts, self._replays]
        if self._sources:
            key += [[source.path for source in self._sources], Path.cwd(), load_path()]
        kind = "files" if self._sources else "core"
        return f"{kind}-{xxhash.xxh64_hexdigest(repr(key).encode())}"

    def _session(self) -> Session:
        with locked(self.socket_path.with_suffix(".lock"), "another command that starts HOL Light"):
            connection = _dial(self.socket_path)
            is_new = connection is None
            if connection is None:
                self.socket_path.unlink(missing_ok=True)
                connection = self._fork_core() if self._sources else self._start_core()
        session = self._wait_until_loaded(connection, is_new)
        if session is None or not (is_new or self._digests or self._is_current(session)):
            log.info("loading the files again, since they have changed")
            with connection, session or contextlib.nullcontext():
                _kill_peer(connection)
            return self._session()
        if self._digests not in (None, session.sources):
            session.close()
            raise InputError("the files have been loaded anew since this command started")
        self._digests = session.sources
        return session

    def _is_current(self, session: Session) -> bool:
        """Return whether each file that the resident has loaded is still the same."""
        lengths = dict(self._sources)
        return all(
            Source(path, lengths.get(path)).digest() == digest
            for path, digest in session.sources.items()
        )

    def _start_core(self) -> socket.socket:
        log.info("starting HOL Light, which takes about two minutes; it then stays for next time")
        with tempfile.TemporaryFile("w+") as script, self.log_path.open("w") as output:
            script.write(script_of(*SCRIPT_FILES))
            script.seek(0)
            process = subprocess.Popen(
                command_of(self._hol_light),
                stdin=script,
                stdout=output,
                stderr=output,
                cwd="/",
                env={**HUGE_PAGES, **os.environ, **self.core_variables()},
                start_new_session=True,
            )
        while not (connection := _dial(self.socket_path)):
            if process.poll() is not None:
                raise self._read_log().failure("it stopped at once")
            time.sleep(_START_POLL)
        return connection

    def _fork_core(self) -> socket.socket:
        """Have the core's resident fork one that loads the user's files."""
        request: list[str | Path] = ["load", self.socket_path, self.log_path, Path.cwd()]
        request += [load_path(), str(60 * self._idle_minutes), self._replays]
        for path, length in self._sources:
            request += [path, "" if length is None else str(length)]
        with Resident(idle_minutes=self._idle_minutes)._session() as core:
            core.send(request)
            core.receive()
        if not (connection := _dial(self.socket_path)):
            raise self._read_log().failure("it stopped early")
        return connection

    def _wait_until_loaded(self, connection: socket.socket, is_new: bool) -> Session | None:
        """Return the session, or None if a file has been edited while it was still loading.

        A user's file may loop for ever. So an edit ends the wait, and Ctrl-C ends the loading.
        """
        try:
            with Progress() as progress:
                while not select.select([connection], [], [], _LOAD_POLL)[0]:
                    progress.show(f"HOL Light is loading {self._read_log().file}")
                    started = self.socket_path.stat().st_mtime
                    if not is_new and self._was_edited_after(started):
                        return None
        except KeyboardInterrupt:
            if self._sources and is_new:
                _kill_peer(connection)
            raise
        try:
            return Session(connection)
        except GoneError:
            raise self._read_log().failure("it stopped early") from None

    def _was_edited_after(self, moment: float) -> bool:
        return any(source.path.stat().st_mtime > moment for source in self._sources)

    def _read_log(self) -> LoadLog:
        load_log = LoadLog(self._hol_light)
        with self.log_path.open(errors="replace") as lines:
            list(load_log.reports(lines))
        return load_log


def session_at(path: Path, memory: int = MEMORY_MB) -> Session:
    """Open a session at the socket of a HOL Light that someone else runs, as HAMMER_TAC does."""
    if not (connection := _dial(path)):
        raise GoneError
    session = Session(connection)
    session.limit_memory(memory)
    return session


def stop_residents() -> int:
    """Stop all of this user's residents and their sessions, and return how many there were."""
    stopped = 0
    for path in sorted(_socket_folder().glob("*.socket"), reverse=True):
        if connection := _dial(path):
            with connection:
                _kill_peer(connection, with_group=path.name.startswith("core"))
            stopped += 1
        for suffix in (".socket", ".log"):
            path.with_suffix(suffix).unlink(missing_ok=True)
    return stopped


def _socket_folder() -> Path:
    """Return a private folder: whoever can open a socket in it can run programs as its user."""
    parent = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir())
    folder = parent.absolute() / f"prooftrace-{os.getuid()}"
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & _GROUP_AND_OTHERS:
        raise InputError(f"{folder}: others can reach it; remove it, or set XDG_RUNTIME_DIR")
    return folder


def _dial(path: Path) -> socket.socket | None:
    """Connect to a socket, or return None if nothing listens there."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def _kill_peer(connection: socket.socket, with_group: bool = False) -> None:
    """Kill the process that listens at the other end, and wait until it has gone."""
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    pid, _, _ = _PEER_CREDENTIALS.unpack(peer)
    kill = os.killpg if with_group else os.kill
    with contextlib.suppress(ProcessLookupError):
        kill(pid, signal.SIGKILL)
    while _is_running(pid):
        time.sleep(_END_POLL)


def _is_running(pid: int) -> bool:
    """A zombie counts as gone: it has closed its files, and may wait long for its own parent."""
    try:
        state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return False
    return state not in (b"Z", b"X")
