"""The entry points of the iota_* commands. Each imports its command only when it is called."""

import contextlib
import signal
from collections.abc import Iterator

ROLES = ("syn", "ack", "wrk", "tst", "run")


@contextlib.contextmanager
def silent_ctrl_c() -> Iterator[None]:
    """Let Ctrl-C end the process at once, with no traceback. For the time of a slow import."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def run_role(role: str, task: str | None = None) -> int:
    """Run the command of one of ROLES. Without a `task`, the command takes `--task`."""
    with silent_ctrl_c():
        from utils.commands.roles import role_command
    return role_command(role, task)()


def iota_syn() -> int:
    return run_role("syn")


def iota_ack() -> int:
    return run_role("ack")


def iota_wrk() -> int:
    return run_role("wrk")


def iota_tst() -> int:
    return run_role("tst")


def iota_run() -> int:
    return run_role("run")


def iota_train() -> int:
    with silent_ctrl_c():
        from utils.commands.train import train_command
    return train_command()()


def iota_status() -> int:
    with silent_ctrl_c():
        from utils.commands.status import main
    return main()


def iota_compare() -> int:
    with silent_ctrl_c():
        from utils.commands.compare import main
    return main()
