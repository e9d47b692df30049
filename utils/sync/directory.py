"""The sync directory: its layout, whose run it holds, and the claims of its writers."""

import contextlib
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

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

FORMAT_VERSION = 1

MAX_PENDING = 2
"""Updates that one ACK may have waiting, and reports that one WRK may."""

DELAY_ADVICE = (
    "The file system shows changes late, as NFS does by default: mount it with "
    "actimeo=1,lookupcache=positive, or raise *_iota_heartbeat_timeout"
)

_EPOCHS_KEPT = 10
"""So that a slow rival cannot claim a recent one a second time."""

_WEIGHTS_NAME = re.compile(r"(\d{4}|[1-9]\d{4,})-(\d{9}|[1-9]\d{9,})\.safetensors", re.ASCII)


class Stamp(NamedTuple):
    """Orders weights. No clock ever does."""

    epoch: int
    version: int

    @property
    def file_name(self) -> str:
        return f"{self.epoch:04}-{self.version:09}.safetensors"


class Claims:
    """A folder in which each writer claims an epoch and keeps a heartbeat. The highest owns it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.epochs = root / "epochs"
        self.alive = root / "alive"

    def last_epoch(self) -> int:
        return max(self._claimed_epochs(), default=0)

    def owner(self, epoch: int) -> str:
        """The id of the process that claimed an epoch, or nothing."""
        with contextlib.suppress(FileNotFoundError):
            return self.epoch_file(epoch).read_text(errors="replace")
        return ""

    def claim(self, epoch: int, process_id: str) -> bool:
        """Returns whether this process got the epoch. Of several that try, one does."""
        try:
            with naming(path := self.epoch_file(epoch)), path.open("x") as file:
                file.write(process_id)
        except FileExistsError:
            return False
        for old in self._claimed_epochs():
            if old < epoch - _EPOCHS_KEPT:
                self.epoch_file(old).unlink(missing_ok=True)
        return True

    def epoch_file(self, epoch: int) -> Path:
        return self.epochs / f"{epoch:04}"

    def _claimed_epochs(self) -> list[int]:
        return [int(name) for name in names_in(self.epochs) if name.isdecimal()]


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
        self.reports = root / "reports"
        self.rejected = root / "rejected"

    @property
    def folders(self) -> list[Path]:
        for_syn = [self.epochs, self.weights, self.rejected]
        return [*for_syn, self.updates, self.rollouts, self.reports, self.alive]

    def create(self) -> None:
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
        """None until a SYN has started a run here."""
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
        """For the owner: say whose run this is, with its hashes as they are computed now."""
        if self.identity() != identity:
            stored = {
                "format": FORMAT_VERSION,
                "code": code_version(),
                "identity": asdict(identity),
            }
            write_atomically(self.run_file, json.dumps(stored, indent=1).encode(), durable=True)

    def stamps(self, must_exist: bool = False) -> list[Stamp]:
        """Of the weights that are present, newest first."""
        parsed = filter(None, map(_WEIGHTS_NAME.fullmatch, names_in(self.weights, must_exist)))
        return sorted((Stamp(int(name[1]), int(name[2])) for name in parsed), reverse=True)

    def status(self) -> dict[str, Any]:
        """What SYN last wrote for onlookers, or nothing. No role depends on it."""
        try:
            return dict(without_credentials(read_json(self.status_file)))
        except (OSError, DamagedFileError):
            return {}
