"""The sync directory: its layout, whose run it holds, and which SYN owns it."""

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
    read_json,
    refusing,
    temporary_beside,
    write_atomically,
    write_if_absent,
)
from utils.stored import refuse_newer
from utils.train.identity import Identity, code_version

FORMAT_VERSION = 1

MAX_PENDING = 2
"""Updates that one ACK may have waiting, and reports that one WRK may."""

DELAY_ADVICE = (
    "The file system shows changes late, as NFS does by default: mount it with "
    "actimeo=1,lookupcache=positive, or raise *_iota_heartbeat_timeout"
)

_WEIGHTS_NAME = re.compile(r"(\d{4}|[1-9]\d{4,})-(\d{9}|[1-9]\d{9,})\.safetensors", re.ASCII)


class Stamp(NamedTuple):
    """Orders weights. No clock ever does."""

    epoch: int
    version: int

    @property
    def file_name(self) -> str:
        return f"{self.epoch:04}-{self.version:09}.safetensors"


class SyncDirectory:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.run_file = root / "run.json"
        self.status_file = root / "status.json"
        self.epochs = root / "epochs"
        self.weights = root / "weights"
        self.updates = root / "updates"
        self.rollouts = root / "rollouts"
        self.reports = root / "reports"
        self.alive = root / "alive"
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

    def establish(self, identity: Identity) -> Identity:
        """Start this run here, unless one has been. Returns the one that the directory holds."""
        stored = {"format": FORMAT_VERSION, "code": code_version(), "identity": asdict(identity)}
        write_if_absent(self.run_file, json.dumps(stored, indent=1).encode())
        return self.identity() or identity

    def last_epoch(self) -> int:
        return max((int(name) for name in names_in(self.epochs) if name.isdecimal()), default=0)

    def owner(self, epoch: int) -> str:
        """The id of the SYN that claimed an epoch, or nothing."""
        with contextlib.suppress(FileNotFoundError):
            return self.epoch_file(epoch).read_text(errors="replace")
        return ""

    def claim(self, epoch: int, syn_id: str) -> bool:
        return write_if_absent(self.epoch_file(epoch), syn_id.encode())

    def epoch_file(self, epoch: int) -> Path:
        return self.epochs / f"{epoch:04}"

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
