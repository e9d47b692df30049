"""SYN's following of the config: which live keys are in force, and the record of their edits."""

from collections.abc import Callable

from utils.config import Config, differences
from utils.iota.resuming import Past
from utils.log import log
from utils.train.curves import Curves
from utils.train.live_config import ConfigWatcher
from utils.train.run import Run

_HISTORY_KEPT = 100


class Tuner:
    """A new command's `--set` is later than any edit. After a restart, the edits are later."""

    def __init__(self, run: Run, past: Past, curves: Curves, version: int) -> None:
        self._run, self._tally, self._curves = run, past.tally, curves
        config = run.config
        self.watcher = ConfigWatcher(config)
        self._waiting: Config | None = None
        if past.tally.command_id == config.command_id:
            run.configure(config.taking("live", past.config))
            self.watcher.take_up(config, past.tally.stated)
        self._record(differences(past.config, run.config.of_kind("live")), version)
        self._record(run.code.edits_since(past.code), version)
        past.tally.command_id = config.command_id

    def follow(self, version: int, before_edit: Callable[[], None]) -> bool:
        """Returns whether an edit has come into force. If `before_edit` raises, the edit waits."""
        self._waiting = self.watcher.edited(self._waiting or self._run.config) or self._waiting
        if (edited := self._waiting) is None:
            return False
        before_edit()
        changes = differences(self._run.config.values, edited.values)
        self._run.configure(edited)
        self._record(changes, version)
        self._waiting = None
        return True

    def _record(self, changes: list[str], version: int) -> None:
        for change in changes:
            log.info(f"config at step {version}: {change}")
            self._tally.history.append((version, change))
            self._curves.note_edit(change, version)
        del self._tally.history[:-_HISTORY_KEPT]
