"""Stopping on request: at once, except in the middle of something that must be finished."""

import atexit
import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2)


class StopSignals:
    """The first signal becomes a KeyboardInterrupt. Later ones must not spoil the clean-up."""

    def __init__(self) -> None:
        self.requested = self._deferring = False
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        self.check()

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """The inverse of `deferred`, for use after `ignore`."""
        was_deferring, self._deferring = self._deferring, False
        try:
            self.check()
            yield
        finally:
            self._deferring = was_deferring

    def check(self) -> None:
        """Raises again, in case some library swallowed the first KeyboardInterrupt."""
        if self.requested:
            raise KeyboardInterrupt

    def ignore(self) -> None:
        self._deferring = True

    def _on_signal(self, *_: object) -> None:
        repeated, self.requested = self.requested, True
        if not repeated and not self._deferring:
            raise KeyboardInterrupt


class Suspension:
    """On Ctrl-Z, calls `forward` with SIGSTOP and suspends this process; on `fg`, with SIGCONT."""

    def __init__(self, forward: Callable[[int], None]) -> None:
        self._forward = forward
        self._deferring = self._is_pending = False
        self._before = signal.getsignal(signal.SIGTSTP)
        if self._before != signal.SIG_IGN:
            signal.signal(signal.SIGTSTP, self._on_signal)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        if self._is_pending:
            self._on_signal()

    def close(self) -> None:
        signal.signal(signal.SIGTSTP, self._before)

    def _on_signal(self, *_: object) -> None:
        self._is_pending = self._deferring
        if self._deferring:
            return
        try:
            self._forward(signal.SIGSTOP)
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
        finally:  # `kill %1` ends the suspension with a KeyboardInterrupt.
            signal.signal(signal.SIGTSTP, self._on_signal)
            self._forward(signal.SIGCONT)


def end_at_once_on_ctrl_c() -> None:
    """For while there is nothing to save: an import of torch cannot be interrupted cleanly."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def stop_with_parent(seconds: float) -> None:
    """For a child whose stdin is a pipe from its parent: however the parent ends, it closes.

    The child leads a process group. That is killed when the child ends, or after `seconds`.
    """

    def watch() -> None:
        while os.read(0, 1):
            pass
        atexit.register(os.killpg, os.getpid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(seconds)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
