"""A run has one writer, which is a SYN or a Learner.

A writer claims the same epoch in every place that it writes to, so two that share any one place
exclude each other. A lock would not do: a writer that is frozen or cut off must be replaceable.
"""

import time
from collections.abc import Sequence
from pathlib import Path

from utils.errors import InputError
from utils.files import names_in, refusing
from utils.iota.settings import IotaSettings
from utils.log import log
from utils.sync.directory import Claims, SyncDirectory
from utils.sync.heartbeat import Heartbeat, LivenessMonitor

CLAIMS_FOLDER = ".writer"

_POLL_SECONDS = 0.05
_SECONDS_BEFORE_NOTICE = 1.0
_WRITERS = {
    "syn": "another SYN is running this run",
    "learner": "a Learner is training this run",
    "mover": "another command is moving this run aside",
}


class ReplacedError(InputError):
    """Another writer has taken the run over."""


class Ownership:
    """The right to write to `folders` and to the sync directory, from now until `close`.

    The epoch is later than any that has been claimed there, and than `after`.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        directory: SyncDirectory | None,
        role: str,
        process_id: str,
        settings: IotaSettings,
        after: int = 0,
    ) -> None:
        self._process_id = process_id
        self._directory = directory
        self._own_places = claims_in(folders)
        self._places = self._own_places + ([directory] if directory else [])
        for place in self._own_places:
            _create(place)
        # In the sync directory, only IOTA's roles have heartbeats.
        beating = self._places if role == "syn" else self._own_places
        self.heartbeat = Heartbeat(beating, role, process_id, settings)
        try:
            self.epoch = self._take_over(settings.heartbeat_timeout, after)
        except BaseException:
            self.close()
            raise

    def require(self) -> None:
        """Raise ReplacedError unless this process is still the writer."""
        self.require_sync_directory()
        for place in self._own_places:
            if not self._is_claimed(place):  # Someone has deleted the folder.
                _create(place)
                place.claim(self.epoch, self._process_id)

    def require_sync_directory(self) -> None:
        """The part of `require` that is quick enough for each broadcast."""
        if self._directory and not self._is_claimed(self._directory):
            # A directory that is away proves nothing. This error makes SYN try again.
            self._directory.epoch_file(self.epoch).stat()

    def leave_sync_directory(self) -> None:
        """For a writer that needs the claim there only to replace a silent SYN."""
        self._directory = None

    def close(self) -> None:
        self.heartbeat.stop("stopped")

    def _is_claimed(self, place: Claims) -> bool:
        """True if the last claim is ours, and False if there is none. Raises if it is a rival's."""
        last = place.last_epoch()
        if last > self.epoch or place.owner(last) not in (self._process_id, ""):
            raise ReplacedError(f"{_shown(place)}: another writer has taken this run over")
        return last == self.epoch

    def _take_over(self, timeout: float, after: int) -> int:
        while True:
            last = wait_until_unowned(self._places, timeout, self._process_id)
            epoch = max(last, after) + 1
            if all(place.claim(epoch, self._process_id) for place in self._places):
                break
        for place in self._own_places:
            for name in names_in(place.alive):
                if name != f"{self._process_id}.json":
                    (place.alive / name).unlink(missing_ok=True)
        return epoch


def claims_in(folders: Sequence[Path]) -> list[Claims]:
    """Where the writers of these folders leave their claims, each place once."""
    distinct = {folder.resolve(): folder for folder in folders}
    return [Claims(folder / CLAIMS_FOLDER) for folder in distinct.values()]


def wait_until_unowned(places: Sequence[Claims], timeout: float, own_id: str = "") -> int:
    """Return the last epoch, once every owner has stopped or fallen silent. Raise if one beats."""
    epochs = [place.last_epoch() for place in places]
    claimed = [(place, epoch) for place, epoch in zip(places, epochs, strict=True) if epoch]
    if not all(place.owner(epoch) for place, epoch in claimed):
        time.sleep(_POLL_SECONDS)  # A rival has made the file, and is about to write its id.
    owners = [
        (place, place.owner(epoch), LivenessMonitor(place, timeout)) for place, epoch in claimed
    ]
    started, has_told = time.monotonic(), False
    while True:
        silent = None
        for place, owner, census in owners:
            census.refresh()
            if owner == own_id or not census.is_alive(owner):  # Ours, if we failed in starting.
                continue
            beat = census.beats[owner]
            silent = f"pid {beat['pid']} on {beat['host']}"
            if owner in census.seen_beating:
                raise InputError(f"{_shown(place)}: {_WRITERS[beat['role']]} ({silent})")
        if silent is None:
            return max(epochs)
        if not has_told and time.monotonic() - started > _SECONDS_BEFORE_NOTICE:
            log.info(f"the run's last writer ({silent}) is silent; taking over after {timeout:g} s")
            has_told = True
        time.sleep(_POLL_SECONDS)


def _create(place: Claims) -> None:
    with refusing(f"{_shown(place)}: cannot make or write this folder"):
        for folder in place.epochs, place.alive:
            folder.mkdir(parents=True, exist_ok=True)


def _shown(place: Claims) -> Path:
    return place.root.parent if place.root.name == CLAIMS_FOLDER else place.root
