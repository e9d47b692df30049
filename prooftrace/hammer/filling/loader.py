"""Loads a file's text part by part into a branch of HOL Light (holes.ml)."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from prooftrace.hol_light.branch import HolBranch
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import LoadLog
from prooftrace.hol_light.session import GoneError, Limit

_OCAML = Path(__file__).with_name("holes.ml")


class PartLoader:
    """Loads texts as if they were parts of the file `path`, by way of a copy in `scratch`."""

    def __init__(self, branch: HolBranch, path: Path, scratch: Path) -> None:
        self.branch = branch
        self._path = path
        self._scratch = scratch
        self._part = scratch / path.name
        self._log = scratch / f"{path.name}.log"

    def start(self) -> None:
        """Prepares the branch, in which a part may load the file's neighbours."""
        self.branch.run(_OCAML.read_text())
        self.branch.request(["look_in", self._path.parent])

    @contextlib.contextmanager
    def fork(self) -> Iterator["PartLoader"]:
        """Gives a loader in a fork of the branch, whose state is dropped at the end."""
        with self.branch.fork() as branch:
            yield PartLoader(branch, self._path, self._scratch)

    def load(self, part: bytes, line: int = 1) -> bool:
        """Loads a part that starts at this line. Returns whether it has stopped at a hole."""
        self._part.write_bytes(b"\n" * (line - 1) + part)
        return self._is_at_hole(["use", self._part, self._log])

    def resume(self) -> bool:
        """Goes on from a hole. Returns whether the part has stopped there again."""
        return self._is_at_hole(["resume"])

    def would_load(self, part: bytes, limit: Limit) -> bool:
        """Whether a part loads without an error. The branch stays as it is."""
        self._part.write_bytes(part)
        with self.branch.connect_unlimited() as session:
            reply = session.attempt("try_use", limit, bytes(self._part), bytes(self._log))
        return reply.verdict == "done"

    def _is_at_hole(self, request: Sequence[str | Path]) -> bool:
        try:
            return self.branch.request(request) == [b"hole"]
        except GoneError:
            load_log = LoadLog(Installation.find())
            load_log.file = self._path.name
            with self._log.open(errors="replace") as lines:
                list(load_log.reports(lines))
            raise load_log.failure("it stopped early") from None
