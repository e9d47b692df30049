import os
import shutil
import subprocess
from pathlib import Path

import pytest

from prooftrace.formats.library import load_library
from tests.support.hol.toplevel import Toplevel
from tests.support.processes import SCRIPTS

_SOURCES = Path(__file__).parent / "hol_light"


@pytest.fixture(scope="session")
def recording(hol_light, tmp_path_factory):
    """The whole core, then the two-file development and the printer's examples.

    This takes minutes. $PROOFTRACE_TEST_RECORDING names a file that keeps it for the next run.
    """
    kept = os.environ.get("PROOFTRACE_TEST_RECORDING")
    folder = tmp_path_factory.mktemp("recording")  # Files under it would be known by their paths.
    path = Path(kept or folder / "development.corpus").absolute()
    if not path.exists():
        files = _SOURCES / "development" / "main.ml", _SOURCES / "notations.ml"
        command = [SCRIPTS / "prooftrace_record", *files, "--out", path]
        subprocess.run(command, cwd=folder, check=True)
        shutil.move(folder / "printed.txt", path.with_name("printed.txt"))
    return path


@pytest.fixture(scope="session")
def recorded(recording):
    return load_library(recording)


@pytest.fixture(scope="session")
def toplevel(hol_light, tmp_path_factory):
    loaded = Toplevel(hol_light, tmp_path_factory.mktemp("toplevel"))
    yield loaded
    loaded.close()
