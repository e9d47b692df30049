"""A run has one writer, which is a SYN or a Learner.

A writer claims the same generation in every folder that it writes to, so two that share any one
folder exclude each other. A lock would not do: a frozen or cut-off writer must be replaceable.
"""

import time
from collections.abc import Sequence
from pathlib import Path

from utils.errors import InputError
from utils.files import names_in, refusing
from utils.iota.settings import IotaSettings
from utils.log import log
from utils.sync.directory import Claims, SyncDirectory
from utils.sync.heartbeat import Heartbeat
from utils.sync.liveness import LivenessMonitor
from utils.sync.states import State

CLAIMS_FOLDER = ".writer"

_POLL_SECONDS = 0.05
_SECONDS_BEFORE_NOTICE = 1.0
_REFUSALS = {
    "syn": "another SYN is running this run",
    "learner": "a Learner is training this run",
    "mover": "another command is moving this run aside",
}


class ReplacedError(InputError):
    """Another writer has taken the run over."""


class Ownership:
    """The right to write to `folders` and to the sync directory, from now until `close`.

    Its generation is later than any that has been claimed there, and later than `after`.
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
        self._folder_claims = claims_in(folders)
        self._all_claims = list(self._folder_claims)
        if directory:
            self._all_claims.append(directory)
        for claims in self._folder_claims:
            _create(claims)
        # In the sync directory, only IOTA's roles have heartbeats.
        beats_in = self._all_claims if role == "syn" else self._folder_claims
        self.heartbeat = Heartbeat(beats_in, role, process_id, settings)
        try:
            self.generation = self._take_over(settings.heartbeat_timeout, after)
        except BaseException:
            self.close()
            raise

    def require(self) -> None:
        """Raise ReplacedError unless this process is still the writer."""
        self.require_sync_directory()
        for claims in self._folder_claims:
            if not self._is_claimed(claims):  # Someone has deleted the folder.
                _create(claims)
                claims.claim(self.generation, self._process_id)

    def require_sync_directory(self) -> None:
        """Do the part of `require` that is quick enough for each broadcast."""
        if self._directory and not self._is_claimed(self._directory):
            # A directory that is away proves nothing. This error makes SYN try again.
            self._directory.claim_file(self.generation).stat()

    def leave_sync_directory(self) -> None:
        """Stop checking the claim there, which this writer made only to replace a silent SYN."""
        self._directory = None

    def close(self) -> None:
        self.heartbeat.stop(State.STOPPED)

    def _is_claimed(self, claims: Claims) -> bool:
        """Return True if the last claim is ours, and False if it is gone. A rival's raises."""
        last = claims.last_generation()
        if last > self.generation or claims.claimant(last) not in (self._process_id, ""):
            raise ReplacedError(f"{_shown_path(claims)}: another writer has taken this run over")
        return last == self.generation

    def _take_over(self, timeout: float, after: int) -> int:
        """Claim the next generation in every folder, and return it."""
        while True:
            last = wait_until_unowned(self._all_claims, timeout, self._process_id)
            generation = max(last, after) + 1
            if all(claims.claim(generation, self._process_id) for claims in self._all_claims):
                break
        for claims in self._folder_claims:
            for name in names_in(claims.alive):
                if name != claims.heartbeat_file(self._process_id).name:
                    (claims.alive / name).unlink(missing_ok=True)
        return generation


def claims_in(folders: Sequence[Path]) -> list[Claims]:
    """Return where the writers of these folders leave their claims, once for each folder."""
    distinct = {folder.resolve(): folder for folder in folders}
    return [Claims(folder / CLAIMS_FOLDER) for folder in distinct.values()]


def wait_until_unowned(places: Sequence[Claims], timeout: float, own_id: str = "") -> int:
    """Return the last generation, once every owner has stopped or been silent for `timeout`.

    Raises InputError if an owner's heartbeat changes.
    """
    generations = {claims: claims.last_generation() for claims in places}
    claimed = {claims: generation for claims, generation in generations.items() if generation}
    if not all(claims.claimant(generation) for claims, generation in claimed.items()):
        time.sleep(_POLL_SECONDS)  # A rival has made the file, and is about to write its id.
    owners = {claims: claims.claimant(generation) for claims, generation in claimed.items()}
    monitors = {claims: LivenessMonitor(claims, timeout) for claims in claimed}
    started = time.monotonic()
    has_logged = False
    while True:
        silent = None
        for claims, owner in owners.items():
            liveness = monitors[claims]
            liveness.refresh()
            # The claim is our own if an earlier attempt to start has failed.
            if owner == own_id or not liveness.is_alive(owner):
                continue
            beat = liveness.beats[owner]
            silent = f"pid {beat.pid} on {beat.host}"
            if owner in liveness.seen_beating:
                raise InputError(f"{_shown_path(claims)}: {_REFUSALS[beat.role]} ({silent})")
        if silent is None:
            return max(generations.values())
        if not has_logged and time.monotonic() - started > _SECONDS_BEFORE_NOTICE:
            log.info(f"the run's last writer ({silent}) is silent; taking over after {timeout:g} s")
            has_logged = True
        time.sleep(_POLL_SECONDS)


def _create(claims: Claims) -> None:
    with refusing(f"{_shown_path(claims)}: cannot make or write this folder"):
        for folder in claims.generations, claims.alive:
            folder.mkdir(parents=True, exist_ok=True)


def _shown_path(claims: Claims) -> Path:
    """Return the folder that a user knows, for messages."""
    return claims.root.parent if claims.root.name == CLAIMS_FOLDER else claims.root
