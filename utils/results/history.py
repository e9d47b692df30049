"""How a run came about: its first config, each edit, each start, and the run it was forked from."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict


class _Record(BaseModel):
    model_config = ConfigDict(protected_namespaces=())


class Edit(_Record):
    """A change of one key. It came into force once `step` steps had been taken."""

    step: int
    key: str
    old: Any
    new: Any


class Start(_Record):
    """One life of the run's writer, which is a SYN or a Learner."""

    step: int
    command: list[str]
    limits: dict[str, float | None]  # `steps`, `epochs`, `env_steps` and `minutes`
    source_hash: str  # of the Task's code
    versions: dict[str, str]
    stated: dict[str, Any]  # what the config's file said
    overridden: list[str]  # the keys that did not come from the file or from their defaults
    seconds: float = 0.0  # of training


class Parent(_Record):
    """The run and the step that a fork began from."""

    folder: str
    run_id: str
    step: int
    named: str  # what followed the @: a step, `best` or `latest`


class Replay(_Record):
    """The edits of the run in `folder`, which another run is to make at the same steps."""

    folder: str
    edits: list[Edit]


class History(_Record):
    """All that is needed to repeat a run. A fork's history begins with its parent's."""

    first_config: dict[str, Any] = {}  # without the keys that only place a run on a machine
    edits: list[Edit] = []
    starts: list[Start] = []
    parent: Parent | None = None
    replay: Replay | None = None

    @property
    def seconds_trained(self) -> float:
        """The time of all starts. A fork counts only its own."""
        return sum(start.seconds for start in self.starts)

    def config_before(self, step: float) -> dict[str, Any]:
        """Return the config with which the run reached `step`."""
        return self.first_config | {edit.key: edit.new for edit in self.edits if edit.step < step}

    def note(self, step: int, config: Mapping[str, Any]) -> None:
        """Add an edit for each key in which `config` differs from what the history ends with."""
        last = self.config_before(float("inf"))
        for key, value in config.items():
            if key not in last:  # The Task has gained this key.
                self.first_config[key] = value
            elif last[key] != value:
                self.edits.append(Edit(step=step, key=key, old=last[key], new=value))

    def due_at(self, step: int) -> dict[str, Any]:
        """Return the keys that the replay has set by `step`, unless they were edited afterwards."""
        if self.replay is None:
            return {}
        planned = {edit.key: edit for edit in self.replay.edits if edit.step <= step}
        last_edited = {edit.key: edit.step for edit in self.edits}
        return {
            key: edit.new for key, edit in planned.items() if last_edited.get(key, -1) < edit.step
        }
