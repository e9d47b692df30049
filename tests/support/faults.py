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
_CAPABILITY_VERSION_3 = 0x20080522


def _before_file_operations(places, act):
    """`act(event, path, is_change)` runs before each one whose path holds one of `places`."""

    def hook(event, arguments):
        if event in _CHANGES | _READS and any(place in str(arguments[0]) for place in places):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            act(event, str(arguments[0]), event in _CHANGES or writes)

    sys.addaudithook(hook)


def _changes_nothing(event, path):
    if event == "os.mkdir":
        return os.path.lexists(path)
    return event == "os.remove" and not os.path.lexists(path)


def signal_before_change(count, number, *places):
    """Send this process the signal `number` just before its `count`th change to `places`.

    Reads are not counted, since a signal before one finds the disk as before the next change.
    """

    def act(event, path, is_change):
        nonlocal count
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_change and is_main_thread and not _changes_nothing(event, path):
            count -= 1
            if count == 0:
                print(f"signalled before {event} {path}", flush=True)
                os.kill(os.getpid(), number)

    _before_file_operations(places, act)


def stale_handles(seed):
    """No local file system gives ESTALE, so here one operation in a hundred is made to."""
    rng = random.Random(seed)

    def act(event, path, is_change):
        if rng.random() < 0.01:
            os.write(1, b"ESTALE\n")
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path)

    _before_file_operations(["/sync/", "/checkpoints/"], act)


def on_another_machine(hours_ahead=0):
    """Give this process a pid that means nothing here, and clocks and file times of its own."""
    offset = 3600 * hours_ahead
    clock, monotonic = time.time, time.monotonic
    time.time = lambda: clock() + offset
    time.monotonic = lambda: monotonic() + offset
    socket.gethostname = lambda: "far"
    heartbeat._machine = lambda: f"far {os.getpid()}"

    def act(event, path, is_change):
        if event == "os.rename":
            os.utime(path, (time.time(), time.time()))

    _before_file_operations(["/sync/", "/checkpoints/"], act)


def bound_by_permissions():
    """Give up all capabilities, so that file permissions bind even root."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    nothing = (ctypes.c_uint32 * 6)()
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
