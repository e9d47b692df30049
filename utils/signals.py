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
    """Turns the first stop signal into a KeyboardInterrupt, and ignores any that follow."""

    def __init__(self) -> None:
        self.requested = False
        self._deferring = False
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold a stop back until the block has ended."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        self.check()

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let a stop interrupt the block, although stops are otherwise held back."""
        was_deferring = self._deferring
        self._deferring = False
        try:
            self.check()
            yield
        finally:
            self._deferring = was_deferring

    def check(self) -> None:
        """Raise if a stop has been asked for, in case a library swallowed the KeyboardInterrupt."""
        if self.requested:
            raise KeyboardInterrupt

    def ignore(self) -> None:
        """Let no later stop signal interrupt this process. It is only noted in `requested`."""
        self._deferring = True

    def _on_signal(self, *_: object) -> None:
        repeated = self.requested
        self.requested = True
        if not repeated and not self._deferring:
            raise KeyboardInterrupt


class Suspension:
    """Passes Ctrl-Z and `fg` on to other processes: it calls `forward` with SIGSTOP or SIGCONT."""

    def __init__(self, forward: Callable[[int], None]) -> None:
        self._forward = forward
        self._deferring = False
        self._is_pending = False
        self._before = signal.getsignal(signal.SIGTSTP)
        if self._before != signal.SIG_IGN:
            signal.signal(signal.SIGTSTP, self._on_signal)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold a Ctrl-Z back until the block has ended."""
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
    """Let Ctrl-C end the process, while there is nothing to save.

    An import of torch cannot be interrupted cleanly.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def stop_with_parent(seconds: float) -> None:
    """Stop this process when its stdin closes, which happens however its parent ends.

    The process must lead a process group. That is killed when the process ends, or after `seconds`.
    """

    def watch() -> None:
        while os.read(0, 1):
            pass
        atexit.register(os.killpg, os.getpid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(seconds)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
