"""Following edits to the config file while a run goes on."""

from typing import Any

from utils.config import Config, differences
from utils.config.json_input import content_of, object_in
from utils.errors import InputError
from utils.log import log


class ConfigWatcher:
    """Watches a config file for edits, for SYN and for the Learner.

    Only a key that an edit changes is taken from the file. So a `--set` holds until its key is
    edited.
    """

    def __init__(self, config: Config) -> None:
        self.stated: dict[str, Any] = dict(config.stated)
        """What the last good file said."""
        self.warnings: list[str] = []
        """Why the file, as it is now, is not in force."""
        self._at_start = dict(config.stated)
        self._content: bytes | None = None

    def take_up(self, config: Config, live: dict[str, Any]) -> None:
        """Go on from a watcher that last saw these live keys in the file."""
        others = self.stated.keys() - config.of_kind("live").keys()
        self.stated = {name: self.stated[name] for name in others} | live

    def edited(self, config: Config) -> Config | None:
        """Return `config` with the live keys edited since the last call, or None if none were."""
        if config.path is None:
            return None
        seen = self._content
        self._content = None
        try:
            self._content = content_of(config.path)
            if self._content == seen:
                return None
            stated = config.schema.clean(object_in(self._content, config.path), config.path)
            edited = config.taking("live", _edits(config, self.stated, stated)).checked()
        except InputError as error:
            self._warn([f"{error}; the last good config stays in force"])
            return None
        self.stated = stated
        edits = _edits(config, self._at_start, stated)
        # A fixed key that is taken out of the file keeps the run's value.
        fixed = differences(config.of_kind("fixed"), {k: edits[k] for k in edits if k in stated})
        local = differences(config.of_kind("local"), edits)
        self._warn(
            [f"{change} needs a new run (--fresh); this one goes on as it was" for change in fixed]
            + [f"{change} takes effect when a command is next started" for change in local]
        )
        return None if edited.values == config.values else edited

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in self.warnings:
                log.warning(warning)
        self.warnings = warnings


def _edits(config: Config, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that were changed, added or taken out. The last get their defaults."""
    return {
        name: value
        for name, value in (config.schema.defaults() | new).items()
        if (name in old, old.get(name)) != (name in new, new.get(name))
    }
