"""A state of HOL Light that one command builds on a resident's, a phrase at a time (branch.ml)."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from prooftrace.hol_light.resident import session_at
from prooftrace.hol_light.session import MEMORY_MB, Session
from utils.errors import InputError

UNLIMITED_MB = 2**24  # A limit of memory that loading never reaches.

_OCAML = Path(__file__).with_suffix(".ml")


class HolBranch:
    """Runs phrases for good in one session, and opens new sessions that start from its state.

    A new session is a fork, so it costs the same however much has been run. Its attempts may take
    `memory` megabytes. Forks of this process may connect too, between two requests.
    """

    def __init__(self, session: Session, socket_path: Path, memory: int) -> None:
        self._session = session
        self._socket_path = socket_path
        self._memory = memory

    def connect(self) -> Session:
        return session_at(self._socket_path, self._memory)

    def connect_unlimited(self) -> Session:
        """Open a session with the branch's own limit of memory, as for loading a file."""
        return session_at(self._socket_path, UNLIMITED_MB)

    @contextlib.contextmanager
    def fork(self) -> Iterator["HolBranch"]:
        """Give a branch of this one, which ends with the block."""
        with self.connect_unlimited() as session, _new_socket_path() as path:
            branch = HolBranch(session, path, self._memory)
            branch._serve()
            yield branch

    def run(self, phrase: str) -> None:
        """Run a phrase that is known to work, such as `let NAME = ...;;`."""
        verdict, *reason = self.request(["run", phrase])
        if verdict != b"done":
            raise InputError(f"HOL Light could not run {phrase[:80]}: {reason[0].decode()}")

    def compact(self) -> None:
        """Make attempts cheap again after much has been loaded. It takes half a second."""
        self.request(["compact"])

    def request(self, fields: Sequence[str | bytes | Path]) -> list[bytes]:
        """Send a request that may change the state, and return its answer."""
        self._session.send(fields)
        answer = self._session.receive()
        self._serve()
        return answer

    def _serve(self) -> None:
        self._socket_path.unlink(missing_ok=True)
        self._session.send(["branch", self._socket_path])
        self._session.receive()


@contextlib.contextmanager
def branch_of(session: Session, memory: int = MEMORY_MB) -> Iterator[HolBranch]:
    """Turn a new session into a branch, and close it at the end."""
    with session, _new_socket_path() as path:
        branch = HolBranch(session, path, memory)
        branch.run(_OCAML.read_text())
        yield branch


@contextlib.contextmanager
def _new_socket_path() -> Iterator[Path]:
    """Give a path in a folder that only this user can enter."""
    with tempfile.TemporaryDirectory(prefix="prooftrace-") as folder:
        yield Path(folder) / "socket"
