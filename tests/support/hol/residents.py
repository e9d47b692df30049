"""Resident HOL Lights that belong to the tests, apart from any that the developer has."""

import contextlib
import tempfile

import pytest

from prooftrace.hol_light.resident import stop_residents


@contextlib.contextmanager
def own_residents():
    """Keep residents in a temporary folder, short enough for a socket, and stop them at the end."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", folder)
        patch.setenv("XDG_CACHE_HOME", folder)
        try:
            yield patch
        finally:
            patch.setenv("XDG_RUNTIME_DIR", folder)
            stop_residents()


def short_core(installation, folder):
    """Make the folder a HOL Light that ends with tactics.ml, and so loads in seconds."""
    lengths = installation.loaders_through("tactics.ml")
    for path in installation.folder.iterdir():
        if path in lengths:
            (folder / path.name).write_bytes(path.read_bytes()[: lengths[path]])
        else:
            (folder / path.name).symlink_to(path)
    return folder


@contextlib.contextmanager
def short_residents(installation, folder, name, text):
    """Keep residents of their own on a short core, which ends with a file that has this text."""
    short_core(installation, folder)
    (folder / name).write_text(text)
    with (folder / "hol.ml").open("a") as loader:
        loader.write(f'\nloads "{name}";;\n')
    with own_residents() as patch:
        patch.setenv("HOLLIGHT_DIR", str(folder))
        yield
