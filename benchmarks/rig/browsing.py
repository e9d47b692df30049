"""Starts a real viewer and a real browser, for tests and benchmarks."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from rig.commands import command_line

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def chromium(program: str) -> Iterator[Browser]:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_OFFLINE) as browser,
    ):
        yield browser


@dataclass(frozen=True)
class Viewer:
    """A running `prooftrace_viewer`, with its address and the file of its standard error."""

    process: subprocess.Popen[str]
    url: str  # as it was printed, with the token
    log: Path


@contextlib.contextmanager
def viewer(folder: Path, *arguments: object) -> Iterator[Viewer]:
    """Starts a viewer on a free port, in `folder`, which also holds its cache."""
    line = command_line("prooftrace_viewer", *arguments, "--port=0")
    log = folder / "viewer.log"
    env = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            line, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=stderr, text=True
        ) as process,
    ):
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            assert url, log.read_text()
            yield Viewer(process, url, log)
        finally:
            process.kill()
