"""Logs and progress, on stderr: live on a terminal, and plain lines anywhere else."""

import contextlib
import logging
import sys
import time
from pathlib import Path
from typing import Self

import rich.progress
from rich.console import Console
from rich.table import Column

from utils.credentials import without_credentials

log = logging.getLogger("prooftrace")

_console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
_PLAIN_INTERVAL = 10.0


def say(line: str) -> None:
    """Write one line to stderr, above any progress bar."""
    with contextlib.suppress(OSError):  # That the reader has gone is no reason to lose a run.
        sys.stderr.write(printable(without_credentials(line)) + "\n")
        sys.stderr.flush()


def printable(text: str) -> str:
    """Escape control characters, which come from users' files and must not reach a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


class _FileFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return str(without_credentials(super().format(record)))


def start_logging(speaker: str = "") -> None:
    """Send the log to stderr, with `speaker` before each line if one is given."""
    handler = _Handler()
    handler.setFormatter(logging.Formatter(f"{speaker}: %(message)s" if speaker else None))
    log.handlers = [handler]
    log.propagate = False
    log.setLevel(logging.INFO)
    logging.raiseExceptions = False  # A log file on a full disk would print tracebacks.


def also_log_to(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(_FileFormatter("%(asctime)s [%(process)d] %(message)s"))
    log.addHandler(handler)


class Throttle:
    """A callable that returns True at most once in `seconds`, first when they have passed."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = time.monotonic()

    def __call__(self) -> bool:
        due = time.monotonic() - self._last >= self._seconds
        if due:
            self._last = time.monotonic()
        return due


class Progress:
    """A progress line on stderr, with a bar if the share done is known."""

    def __init__(self, text: str = "", hidden: bool = False) -> None:
        self._hidden = hidden
        self._is_live = _console.is_terminal and not hidden
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=10),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.description}", markup=False, table_column=Column()),
            console=_console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task(text, total=None)
        self._due = Throttle(_PLAIN_INTERVAL)

    def __enter__(self) -> Self:
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            with contextlib.suppress(OSError):  # The terminal may have been closed.
                self._bar.stop()

    def show(self, text: str, share: float | None = None) -> None:
        if self._is_live:
            total = None if share is None else 1.0
            self._bar.update(self._task, description=printable(text), completed=share, total=total)
        elif not self._hidden and self._due():
            log.info(text)
