"""The sync directory: its layout, whose run it holds, and the claims of its writers."""

import contextlib
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from utils.credentials import without_credentials
from utils.errors import DamagedFileError, InputError
from utils.files import (
    names_in,
    naming,
    read_json,
    refusing,
    temporary_beside,
    write_atomically,
    write_if_absent,
)
from utils.storage.envelope import refuse_newer
from utils.sync.identity import Identity, code_version
from utils.sync.status import SynStatus

FORMAT_VERSION = 1

MAX_PENDING = 2
"""The most reports that one WRK may have waiting for SYN, and the highest `max_pending`."""

_CLAIMS_KEPT = 10
"""Recent claims stay, so that a slow rival cannot claim one of their generations a second time."""

_REJECTED_KEPT = 8
_LONGEST_REJECTED_NAME = 50
_REJECTED_NUMBER = re.compile("([0-9]{9})-")
_WEIGHTS_NAME = re.compile(r"(\d{4}|[1-9]\d{4,})-(\d{9}|[1-9]\d{9,})\.safetensors", re.ASCII)


class Stamp(NamedTuple):
    """Names one version of the weights. Weights are ordered by their stamps, never by a clock."""

    generation: int  # of the SYN that published them
    version: int  # the number of optimizer steps so far

    @property
    def file_name(self) -> str:
        return f"{self.generation:04}-{self.version:09}.safetensors"


class Claims:
    """A folder in which each writer of a run claims a generation, and keeps a heartbeat.

    A generation is one life of the run's writer, numbered from 1; stored files call it an epoch.
    The process that claimed the highest one owns the folder.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.generations = root / "epochs"
        self.alive = root / "alive"

    def last_generation(self) -> int:
        """Return the highest generation that has been claimed, or 0."""
        return max(self._claimed_generations(), default=0)

    def claimant(self, generation: int) -> str:
        """Return the id of the process that claimed a generation, or an empty string."""
        with contextlib.suppress(FileNotFoundError):
            return self.claim_file(generation).read_text(errors="replace")
        return ""

    def owner(self) -> str:
        """Return the id of the process that claimed the last generation, or an empty string."""
        return self.claimant(self.last_generation())

    def claim(self, generation: int, process_id: str) -> bool:
        """Return whether this process got the generation. Of several that try, one does."""
        path = self.claim_file(generation)
        try:
            with naming(path), path.open("x") as file:
                file.write(process_id)
        except FileExistsError:
            return False
        for old in self._claimed_generations():
            if old < generation - _CLAIMS_KEPT:
                self.claim_file(old).unlink(missing_ok=True)
        return True

    def claim_file(self, generation: int) -> Path:
        return self.generations / f"{generation:04}"

    def heartbeat_file(self, process_id: str) -> Path:
        return self.alive / f"{process_id}.json"

    def _claimed_generations(self) -> list[int]:
        return [int(name) for name in names_in(self.generations) if name.isdecimal()]


class SyncDirectory(Claims):
    """The folder through which the roles exchange weights, updates, rollouts and reports."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.run_file = root / "run.json"
        self.status_file = root / "status.json"
        self.best_file = root / "best.safetensors"
        self.weights = root / "weights"
        self.updates = root / "updates"
        self.rollouts = root / "rollouts"
        self.orders = root / "orders"
        self.reports = root / "reports"
        self.rejected = root / "rejected"

    @property
    def folders(self) -> list[Path]:
        for_syn = [self.generations, self.weights, self.rejected]
        return [*for_syn, self.updates, self.orders, self.rollouts, self.reports, self.alive]

    def create(self) -> None:
        """Make the folders, and check that this file system can link and rename."""
        probe = temporary_beside(self.alive / "probe")
        with refusing(f"{self.root}: cannot write, link and rename here"):
            for folder in self.folders:
                folder.mkdir(parents=True, exist_ok=True)
            linked = write_if_absent(probe, b"") and not write_if_absent(probe, b"")
            write_atomically(probe, b"")
            probe.unlink(missing_ok=True)
        if not linked:
            raise InputError(f"{self.root}: this file system has no working hard links")

    def identity(self) -> Identity | None:
        """Return whose run this is, or None until a SYN has started one here."""
        try:
            stored = read_json(self.run_file)
            refuse_newer(self.run_file, "sync directory", stored["format"], FORMAT_VERSION)
            return Identity(**without_credentials(stored["identity"]))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (KeyError, TypeError):
            raise DamagedFileError(
                f"{self.run_file}: damaged: it does not describe a run"
            ) from None

    def establish(self, identity: Identity) -> None:
        """Record whose run this is, with its hashes as computed now. Only the owner may."""
        if self.identity() != identity:
            stored = {
                "format": FORMAT_VERSION,
                "code": code_version(),
                "identity": asdict(identity),
            }
            write_atomically(self.run_file, json.dumps(stored, indent=1).encode(), durable=True)

    def stamps(self, must_exist: bool = False) -> list[Stamp]:
        """Return the stamps of the weights that are present, newest first."""
        matches = [_WEIGHTS_NAME.fullmatch(name) for name in names_in(self.weights, must_exist)]
        stamps = [Stamp(int(match[1]), int(match[2])) for match in matches if match]
        return sorted(stamps, reverse=True)

    def status(self) -> SynStatus:
        """Return the status that SYN last wrote, or the default one if none can be read."""
        try:
            return SynStatus.from_json(without_credentials(read_json(self.status_file)))
        except (OSError, DamagedFileError):
            return SynStatus()

    def set_aside(self, path: Path, reason: str) -> None:
        """Move a bad file to `rejected/`, where the last few are kept, each with its reason."""
        matches = [_REJECTED_NUMBER.match(name) for name in names_in(self.rejected)]
        numbers = {self.rejected / match.string: int(match[1]) for match in matches if match}
        number = max(numbers.values(), default=0) + 1
        name = f"{number:09}-{path.name[:_LONGEST_REJECTED_NAME]}"
        write_atomically(self.rejected / f"{name}.reason", f"{reason}\n".encode(errors="replace"))
        with contextlib.suppress(FileNotFoundError):
            path.replace(self.rejected / name)
        for old, old_number in numbers.items():
            if old_number <= number - _REJECTED_KEPT and not old.is_dir():
                old.unlink(missing_ok=True)
