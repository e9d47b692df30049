"""Telling the user where a run is, and how to look at it."""

import shlex

from utils.config import Config
from utils.log import log
from utils.train.run import Run


def announce(run: Run, with_commands: bool = True) -> None:
    log.info(f"the run is in {run.folder}")
    if with_commands:
        log.info(f"see its metrics with: tensorboard --logdir {shlex.quote(str(run.tensorboard))}")
        log.info(f"or watch it with: {viewer_command(run.config)}")


def viewer_command(config: Config, *more: str) -> str:
    """Return the command that shows this run, with the folders that its config does not name."""
    words = ["prooftrace_viewer", str(config.path or "configs/dev.json")]
    for flag in ("run_dir", "sync_dir", "tensorboard_log_dir"):
        key = next(name for name, key in config.schema.keys.items() if key.field == flag)
        if (place := config.values[key]) and place != config.stated.get(key):
            words += [f"--{flag}", place]
    return shlex.join([*words, *more])
