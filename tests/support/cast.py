"""The roles in one process, one step at a time."""

from tests.support.toy import Line, make_run
from utils.iota.syn import Syn
from utils.sync.broadcast import BroadcastReader
from utils.sync.states import State
from utils.train.run import Limits, Run


class Cast:
    """Makes roles in this process, as in `cast(Ack, SomeTask, key=value)`, and stops them all."""

    def __init__(self, folder):
        self.folder = folder
        self.roles = []

    def __call__(self, role, task=Line, folder=None, config=None, **overrides):
        overrides = {"task_iota_heartbeat_timeout": 1} | overrides
        run = Run(task, config) if config else make_run(folder or self.folder, task, **overrides)
        run.task.repeatable = True
        self.roles.append(Syn(run, Limits()) if role is Syn else role(run, seed_from="same"))
        if role is Syn:
            self.roles[-1].step()
        return self.roles[-1]

    def close(self):
        for role in self.roles:
            crash(role)


def rounds(count, *roles):
    """Step each role in turn, `count` times over."""
    for _ in range(count):
        for role in roles:
            role.step()


def newest(role):
    """Return the newest broadcast of a role's run."""
    return BroadcastReader(role.run.directory).read_new()


def crash(role):
    """End a role without saving. A silent heartbeat would do as well, but take a second."""
    role.heartbeat.stop(State.STOPPED)


def flipped(content):
    return content[:-1] + bytes([content[-1] ^ 1])


def flip_a_bit(path):
    path.write_bytes(flipped(path.read_bytes()))
