import logging
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from rig.stage import FORKS

from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.library import load_library, to_corpus
from prooftrace.hol_light.installation import Installation
from prooftrace.problems.dataset.extraction import extract
from tests.support.processes import Processes
from utils.errors import InputError
from utils.log import log
from utils.signals import STOP_SIGNALS

# What the commands import, so that their forks need not.
FORKS.set_forkserver_preload(
    [
        "pytest",
        "torch._dynamo",  # torch.optim imports it.
        "tests.support.forked",
        "utils.commands.roles",
        "utils.iota.loop",
        "utils.iota.launch.launcher",
        "utils.commands.train_modes",
        "prooftrace.commands.evaluate",
        "prooftrace.learn.lm",
        "th2vec.jobs",
        "sat.trained",
    ]
)

# A test with one of these fixtures is slow, so `make test` takes as long whatever is installed.
_NEED_MORE_THAN_PYTHON = {"hol_light", "shared_data"}

# The groups of tests that each wait minutes for one load of HOL Light's core, and their fixtures.
# A test that needs both loads runs with the core, since the workers share the recording.
_CORE_GROUPS = {"core": {"prover", "toplevel"}, "recording": {"recording"}}


def pytest_sessionstart():
    """A shell's `&` makes us ignore Ctrl-C, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the slow tests, and send a file's tests to one worker, which makes their fixtures once.

    The two groups that load HOL Light's core come first, so that two workers start on them at
    once and the short tests fill the time that is left.
    """
    items.sort(key=lambda item: _core_group(item) is None)
    for item in items:
        group = _core_group(item) or f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
        if _NEED_MORE_THAN_PYTHON.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def _core_group(item):
    if "hol_light" in item.fixturenames:
        for group, fixtures in _CORE_GROUPS.items():
            if fixtures.intersection(item.fixturenames):
                return group
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, whatever a test needs has been installed. So a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    """One line for each thing that this machine lacks, where -rs has one for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).most_common():
        terminalreporter.line(f"{count} {reason}")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """As in every role. On a busy machine, threads that wait for each other take far longer."""
    torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """The tests leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def signal_handlers():
    """A test that runs roles in this process must not leave theirs to the tests after it."""
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    """Loading a user's file adds its folder, which later tests and their forks must not see."""
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture(scope="session")
def hol_light():
    try:
        return Installation.find()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def shared_data():
    """Outside data that the project does not hold."""
    if not os.environ.get("PROOFTRACE_TEST_DATA"):
        pytest.skip("PROOFTRACE_TEST_DATA names no folder of outside data")
    return Path(os.environ["PROOFTRACE_TEST_DATA"])


@pytest.fixture(scope="session")
def library():
    return load_library(BUNDLED)


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """The bundled corpus's first 160 theorems, for tests that start many commands."""
    library, path = load_library(BUNDLED), tmp_path_factory.mktemp("corpus") / "small.corpus"
    library.named = library.named[:160]
    library.declarations = [d for d in library.declarations if d.position <= library.named[-1].step]
    library.notation.aliases = [a for a in library.notation.aliases if a.name == "="]
    library.notation.overloads = {}
    to_corpus(library).write(path)
    return path


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("problems")


@pytest.fixture(scope="session")
def problems(cache):
    return extract(BUNDLED, cache, 64)


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture
def said():
    """The lines that this process logs."""
    lines, handler, level = [], logging.Handler(), log.level
    handler.emit = lambda record: lines.append(record.getMessage())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    yield lines
    log.removeHandler(handler)
    log.setLevel(level)
