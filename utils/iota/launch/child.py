"""The process of one launched role. Its argument is the role, and its RoleSpec comes on stdin."""

import contextlib
import json
import sys
from collections.abc import Sequence

from utils.cli import DONE, command
from utils.config import Config
from utils.errors import NotFiniteError
from utils.iota.launch.contract import (
    DIVERGED,
    STOPPED,
    RoleSpec,
    seconds_to_stop,
)
from utils.log import say, start_logging
from utils.outputs import outliving_readers
from utils.signals import StopSignals, stop_with_parent


@command
def main(argv: Sequence[str]) -> int:
    (role,) = argv
    line = sys.stdin.readline()
    if not line.endswith("\n"):
        return STOPPED  # The launcher has died already.
    spec = RoleSpec(**json.loads(line))
    stop_with_parent(seconds_to_stop(role))
    start_logging(role.upper())

    from utils.iota.loop import run_role
    from utils.train.assembly import load_task_class
    from utils.train.run import Limits, Run, schema_of

    task_class = load_task_class(spec.task)
    config = Config.from_json(schema_of(task_class), spec.config)
    signals = StopSignals()
    try:
        with contextlib.suppress(KeyboardInterrupt), outliving_readers():
            run = Run(task_class, config, role=role)
            limits = Limits(spec.minutes, spec.steps, env_steps=spec.env_steps)
            run_role(role, run, limits, signals, launched=True)
    except NotFiniteError as error:
        say(f"error: {error.advice()}")
        return DIVERGED
    return STOPPED if signals.requested else DONE


if __name__ == "__main__":
    sys.exit(main())
