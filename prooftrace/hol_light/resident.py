"""HOL Lights that stay in memory (resident.ml): one with the core, and forks with users' files."""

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
from prooftrace.hol_light.loading import Transcript, command_of, environment_of, script_of
from prooftrace.hol_light.session import MEMORY_MB, GoneError, Session
from prooftrace.hol_light.sources import Source
from utils.errors import InputError
from utils.files import locked
from utils.log import Progress, log

IDLE_MINUTES = 60.0
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # A fork has fewer pages to map.
_LONGEST_PATH = 107  # of a socket


class Resident:
    """`connect` starts it if need be, and starts it anew if one of its files has been edited."""

    def __init__(
        self,
        sources: Sequence[Source] = (),
        memory: int = MEMORY_MB,
        idle_minutes: float = IDLE_MINUTES,
    ) -> None:
        self._hol_light = Installation.find()
        self._sources, self._memory, self._idle = sources, memory, idle_minutes
        self._loaded: dict[Path, str] | None = None
        # Another version of either program has a resident of its own.
        own = script_of("server.ml", "resident.ml", "axioms.ml", "goals.ml")
        known_by: list[object] = [self._hol_light, self._hol_light.digest(), own]
        known_by += [[path for path, _ in sources], Path.cwd()] if sources else []
        name = xxhash.xxh64_hexdigest(repr(known_by).encode())
        self._socket = _folder() / f"{'files' if sources else 'core'}-{name}.socket"
        self._log = self._socket.with_suffix(".log")
        if len(bytes(self._socket)) > _LONGEST_PATH:
            raise InputError(f"{self._socket}: too long for a socket; set XDG_RUNTIME_DIR")

    def connect(self) -> Session:
        session = self._session()
        session.limit_memory(self._memory)
        return session

    @property
    def identity(self) -> str:
        """Once connected, it tells this state of HOL Light from any other."""
        return repr([self._socket.name, self._loaded])

    def _session(self) -> Session:
        with locked(self._socket.with_suffix(".lock"), "another command that starts HOL Light"):
            if is_new := not (found := _dial(self._socket)):
                self._socket.unlink(missing_ok=True)
            connection = found or (self._fork_core() if self._sources else self._start_core())
        session = self._once_loaded(connection, is_new)
        if session is None or not (is_new or self._loaded or self._is_current(session)):
            log.info("loading the files again, since they have changed")
            with connection, session or contextlib.nullcontext():
                _end(connection)
            return self._session()
        if self._loaded not in (None, session.sources):
            session.close()
            raise InputError("the files have been loaded anew since this command started")
        self._loaded = session.sources
        return session

    def _is_current(self, session: Session) -> bool:
        lengths, loaded = dict(self._sources), session.sources.items()
        return all(Source(path, lengths.get(path)).digest() == digest for path, digest in loaded)

    def _start_core(self) -> socket.socket:
        log.info("starting HOL Light, which takes about two minutes; it then stays for next time")
        own = {"SOCKET": self._socket, "IDLE": 60 * self._idle}
        environment = {**_HUGE_PAGES, **environment_of(self._hol_light, _folder(), **own)}
        with tempfile.TemporaryFile("w+") as script, self._log.open("w") as output:
            script.write(script_of("server.ml", "resident.ml"))
            script.seek(0)
            process = subprocess.Popen(
                command_of(self._hol_light),
                stdin=script,
                stdout=output,
                stderr=output,
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        while not (connection := _dial(self._socket)):
            if process.poll() is not None:
                raise self._transcript().failure("it stopped at once")
            time.sleep(0.02)
        return connection

    def _fork_core(self) -> socket.socket:
        files = [str("" if part is None else part) for source in self._sources for part in source]
        with Resident(idle_minutes=self._idle)._session() as core:
            core.send(["load", self._socket, self._log, Path.cwd(), str(60 * self._idle), *files])
            core.receive()
        if not (connection := _dial(self._socket)):
            raise self._transcript().failure("it stopped early")
        return connection

    def _once_loaded(self, connection: socket.socket, is_new: bool) -> Session | None:
        """A user's file may loop. So Ctrl-C ends its loading, and an edit does too: then, None."""
        try:
            with Progress() as progress:
                while not select.select([connection], [], [], 0.25)[0]:
                    progress.show(f"HOL Light is loading {self._transcript().file}")
                    started = self._socket.stat().st_mtime
                    if not is_new and any(p.stat().st_mtime > started for p, _ in self._sources):
                        return None
        except KeyboardInterrupt:
            if self._sources and is_new:
                _end(connection)
            raise
        try:
            return Session(connection)
        except GoneError:
            raise self._transcript().failure("it stopped early") from None

    def _transcript(self) -> Transcript:
        transcript = Transcript(self._hol_light)
        with self._log.open(errors="replace") as lines:
            list(transcript.reports(lines))
        return transcript


def session_at(path: Path, memory: int = MEMORY_MB) -> Session:
    """With a HOL Light that someone else keeps."""
    if not (connection := _dial(path)):
        raise GoneError
    session = Session(connection)
    session.limit_memory(memory)
    return session


def stop_residents() -> int:
    """All of this user's, with their sessions. Says how many there were."""
    stopped = 0
    for path in sorted(_folder().glob("*.socket"), reverse=True):
        if connection := _dial(path):
            with connection:
                _end(connection, with_group=path.name.startswith("core"))
            stopped += 1
        for suffix in (".socket", ".log"):
            path.with_suffix(suffix).unlink(missing_ok=True)
    return stopped


def _folder() -> Path:
    """Whoever can open a resident's socket can run any program as its user."""
    parent = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir())
    folder = parent.absolute() / f"prooftrace-{os.getuid()}"
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise InputError(f"{folder}: others can reach it; remove it, or set XDG_RUNTIME_DIR")
    return folder


def _dial(path: Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def _end(connection: socket.socket, with_group: bool = False) -> None:
    """Kills the process that listens at the other end, and waits until it has gone."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    pid, _, _ = struct.unpack("3i", credentials)
    with contextlib.suppress(ProcessLookupError):
        (os.killpg if with_group else os.kill)(pid, signal.SIGKILL)
    while _is_running(pid):
        time.sleep(0.005)


def _is_running(pid: int) -> bool:
    """A zombie has closed its files, and may wait long for a parent that is not this process."""
    try:
        state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return False
    return state not in (b"Z", b"X")
