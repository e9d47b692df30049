"""SYN's side of the live config: it follows edits of the file, and keeps their history."""

from collections.abc import Callable
from typing import Any

from utils.config.watcher import ConfigWatcher
from utils.iota.syn.resuming import ResumeState
from utils.train.run import Run, edit_heading
from utils.train.summaries.event_writer import EventWriter

_EDITS_KEPT = 100


class LiveConfig:
    """Puts edits of the config file in force in `run`. The next broadcast takes them to workers.

    A new command's `--set` overrules every earlier edit. When the same command is restarted, the
    edits overrule its `--set`.
    """

    def __init__(self, run: Run, events: EventWriter, resumed: ResumeState, version: int) -> None:
        self._run = run
        self._events = events
        self._counters = resumed.counters
        self._watcher = ConfigWatcher(run.config)
        self._waiting_edit: dict[str, Any] = {}
        if self._counters.command_id == run.config.command_id:
            self._watcher.take_up(run.config, self._counters.stated)
            run.apply_live(resumed.config, heading=None)
        run.apply_live(run.history.due_at(version), heading=None)
        self._record(run.edits_since(resumed.config, resumed.code, version), version)
        self._counters.command_id = run.config.command_id

    @property
    def warnings(self) -> list[str]:
        """The reasons why the file, as it is now, is not in force."""
        return self._watcher.warnings

    def stated_live_keys(self) -> dict[str, Any]:
        """Return the live keys that the last good file stated, with their values."""
        live = self._run.config.of_kind("live")
        return {name: value for name, value in self._watcher.stated.items() if name in live}

    def read_file(self) -> None:
        """Look for an edit of the file, which the next `follow` puts in force."""
        if edited := self._watcher.edited(self._run.config.taking("live", self._waiting_edit)):
            self._waiting_edit = edited.of_kind("live")

    def follow(self, version: int, keep_weights: Callable[[], None]) -> bool:
        """Put the file's edit in force, and any that is replayed. Returns whether there was one.

        The edit waits until `keep_weights` has succeeded in saving the weights from before it.
        """
        for name, value in self._run.history.due_at(version).items():
            if self._run.config.values[name] != value:
                self._waiting_edit[name] = value
        if not self._waiting_edit:
            return False
        keep_weights()
        self._record(self._run.apply_live(self._waiting_edit, edit_heading(version)), version)
        self._waiting_edit = {}
        return True

    def _record(self, changes: list[str], version: int) -> None:
        self._run.note_config(version)
        for change in changes:
            self._counters.history.append((version, change))
            self._events.note_edit(change, version)
        del self._counters.history[:-_EDITS_KEPT]
