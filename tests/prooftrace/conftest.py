import os
import shutil
import subprocess
from pathlib import Path

import pytest

from prooftrace.formats.library import load_library
from tests.support.hol.toplevel import Toplevel
from tests.support.processes import SCRIPTS
from utils.files import locked

_SOURCES = Path(__file__).parent / "hol_light"

# A larger minor heap and fewer major collections make the recording quicker, for more memory.
_LESS_COLLECTING = {"OCAMLRUNPARAM": "s=8M,o=200"}


@pytest.fixture(scope="session")
def session_folder(tmp_path_factory):
    """A temporary folder that all xdist workers share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def recording(hol_light, session_folder, tmp_path_factory):
    """A corpus of the whole core, then the two-file development and the printer's examples.

    This takes minutes, so all xdist workers share one. $PROOFTRACE_TEST_RECORDING names a file
    that keeps it for the next run.
    """
    kept = os.environ.get("PROOFTRACE_TEST_RECORDING")
    path = Path(kept or session_folder / "development.corpus").absolute()
    with locked(session_folder / "recording.lock", "another worker to record the core"):
        if not path.exists():
            folder = tmp_path_factory.mktemp("recording")  # Files in it are known by their paths.
            files = _SOURCES / "development" / "main.ml", _SOURCES / "notations.ml"
            command = [SCRIPTS / "prooftrace_record", *files, "--out", path]
            subprocess.run(command, cwd=folder, env=_LESS_COLLECTING | os.environ, check=True)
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
