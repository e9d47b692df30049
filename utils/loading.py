"""Finding a class that the user names."""

import functools
import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from utils.errors import InputError
from utils.files import expand_home

Base = TypeVar("Base")

USER_MODULE_PREFIX = "_user_"


def load_class(spec: str, base: type[Base]) -> type[Base]:
    """Load the subclass of `base` that `FILE.py:CLASS` or `MODULE:CLASS` names."""
    place, _, name = spec.rpartition(":")
    is_file = place.endswith(".py")
    if not name or not (is_file or all(map(str.isidentifier, place.split(".")))):
        raise InputError(f"{spec}: name a class as FILE.py:CLASS or MODULE:CLASS")
    found = getattr(_from_file(place) if is_file else _imported(place), name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{spec}: {place} has no subclass of {base.__name__} named {name}")
    return found


def _imported(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"{name}: {str(error).lower()}") from None


def _from_file(text: str) -> ModuleType:
    if not (path := expand_home(text)).is_file():
        raise InputError(f"{path}: no such file")
    try:
        return _executed(path.resolve(), path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{error.filename or path}: line {error.lineno}: {error.msg}") from None
    except ModuleNotFoundError as error:
        raise InputError(f"{path}: {str(error).lower()}") from None


@functools.cache
def _executed(path: Path, source: bytes) -> ModuleType:
    """Run a user's file as a module, and again only after an edit.

    So a Task and a callback from one file share its classes.
    """
    # A name of our own, and the last place on the path: a utils.py or torch.py hides nothing.
    module = ModuleType(f"{USER_MODULE_PREFIX}{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(source, path, "exec"), vars(module))
    return module
