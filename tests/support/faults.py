"""Faults that a role's process brings on itself. Each is a prelude for `Stage.start`."""

import ctypes
import errno
import itertools
import os
import random
import socket
import sys
import threading
import time

import torch
from rig.marking import Marking

from utils.sync import heartbeat
from utils.train.task import Loss

_CHANGES = {"os.rename", "os.remove", "os.link", "os.mkdir"}
_READS = {"open", "os.listdir", "os.scandir"}


def _before_file_operations(places, act):
    """`act(event, path, is_change)` runs before each one whose path holds one of `places`."""

    def hook(event, arguments):
        if event in _CHANGES | _READS and any(place in str(arguments[0]) for place in places):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            act(event, str(arguments[0]), event in _CHANGES or writes)

    sys.addaudithook(hook)


def signal_before_change(count, number, *places):
    """Between two operations of which the first only reads, the disk is as it was before both."""

    def act(event, path, is_change):
        nonlocal count
        is_void = event in ("os.mkdir", "os.remove") and os.path.lexists(path) == (
            event == "os.mkdir"
        )
        if is_change and not is_void and threading.current_thread() is threading.main_thread():
            count -= 1
            if count == 0:
                print(f"signalled before {event} {path}", flush=True)
                os.kill(os.getpid(), number)

    _before_file_operations(places, act)


def stale_handles(seed):
    """No local file system gives ESTALE, so here one operation in a hundred is made to."""
    chance = random.Random(seed)

    def act(event, path, is_change):
        if chance.random() < 0.01:
            os.write(1, b"ESTALE\n")
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path)

    _before_file_operations(["/sync/", "/checkpoints/"], act)


def on_another_machine(hours_ahead=0):
    """With pids that mean nothing here, and clocks and file times of its own."""
    offset, clock, monotonic = 3600 * hours_ahead, time.time, time.monotonic
    time.time, time.monotonic = lambda: clock() + offset, lambda: monotonic() + offset
    socket.gethostname = lambda: "far"
    heartbeat._machine = lambda: f"far {os.getpid()}"

    def act(event, path, is_change):
        if event == "os.rename":
            os.utime(path, (time.time(), time.time()))

    _before_file_operations(["/sync/", "/checkpoints/"], act)


def bound_by_permissions():
    """Root is not, until it gives up its capabilities."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0


def diverging():
    """Make this process alone compute NaN, as on a faulty machine."""
    sound = Marking.loss
    Marking.loss = lambda *given: {"slot": Loss(sound(*given)["slot"].total * torch.nan, 1)}


def briefly_diverging():
    """Compute NaN for too few batches to make SYN give up, and then wait for data for ever."""
    diverging()
    sound = Marking.batches

    def batches(*given):
        yield from itertools.islice(sound(*given), 3)
        yield from itertools.repeat(None)

    Marking.batches = batches


def broken():
    """Make the loss raise in this process."""

    def loss(*_):
        raise RuntimeError("a bug in the loss")

    Marking.loss = loss
