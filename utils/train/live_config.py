"""Following edits to the config file while a run goes on."""

from typing import Any

from utils.config import Config, differences
from utils.errors import InputError
from utils.log import log


class ConfigWatcher:
    """Only a key that an edit changes is taken from the file. So `--set` holds until then."""

    def __init__(self, config: Config) -> None:
        self._in_file: dict[str, Any] = dict(config.in_file)
        self._complaint = ""

    def edited(self, config: Config) -> Config | None:
        """`config` with the live keys that have been edited since the last call, if any."""
        if config.path is None:
            return None
        try:
            in_file = config.schema.read(config.path)
            edits = {name: value for name, value in in_file.items() if value != self._in_file[name]}
            edited = config.taking("live", edits).checked() if edits else config
        except InputError as error:
            if str(error) != self._complaint:
                log.warning(f"{error}; the last good config stays in force")
            self._complaint = str(error)
            return None
        self._in_file, self._complaint = in_file, ""
        for change in differences(config.of_kind("fixed"), edits):
            log.warning(f"{change} needs a new run (--fresh); this one goes on as it was")
        for change in differences(config.of_kind("local"), edits):
            log.warning(f"{change} takes effect when a process is next started")
        return None if edited.values == config.values else edited
