"""Finding a class that the user names."""

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import TypeVar

from utils.errors import InputError
from utils.files import expand_home

Base = TypeVar("Base")


def load_class(spec: str, base: type[Base]) -> type[Base]:
    """`FILE.py:CLASS` or `MODULE:CLASS`."""
    place, _, name = spec.rpartition(":")
    if not place or not name:
        raise InputError(f"{spec}: name a class as FILE.py:CLASS or MODULE:CLASS")
    found = getattr(_from_file(place) if place.endswith(".py") else _imported(place), name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{spec}: {place} has no subclass of {base.__name__} named {name}")
    return found


def _imported(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"{name}: {str(error).lower()}") from None


def _from_file(text: str) -> ModuleType:
    path = expand_home(text)
    # A name of our own, so that a file called utils.py or torch.py hides nothing.
    spec = importlib.util.spec_from_file_location(f"_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path}: no such file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        raise InputError(f"{path}: line {error.lineno}: {error.msg}") from None
    return module
