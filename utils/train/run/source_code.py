"""A hash of the source files that define a Task."""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import xxhash

from utils.config import Config
from utils.loading import USER_MODULE_PREFIX, load_class
from utils.sync.identity import TaskCode
from utils.train.task import AnyTask, Task

_OUR_PACKAGES = ("prooftrace", "sat", "th2vec", "utils")


def code_for(task_class: type[AnyTask], config: Config) -> TaskCode:
    """Return the Task's code, with that of the classes that its fixed keys name."""
    keys = config.schema.keys
    specs = [
        value for name, value in config.of_kind("fixed").items() if keys[name].names_class(value)
    ]
    parts: list[type] = [load_class(spec, object) for spec in specs]
    return code_of(task_class, *parts)


@functools.cache
def code_of(task_class: type[AnyTask], *parts: type) -> TaskCode:
    """Return the class's name, with a hash that does not depend on where its files lie.

    The hash covers the file of each base class below Task and of each of the `parts`, and what
    those import at their top level from their own package or folder. It is cached, so it stays that
    of the code which is running.
    """
    own_classes = [base for base in task_class.__mro__ if base not in Task.__mro__]
    waiting = [sys.modules.get(base.__module__) for base in (*own_classes, *parts)]
    digests: dict[Path, bytes] = {}
    while waiting:
        module = waiting.pop()
        if module is None or _package_of(module) == "utils":
            continue
        if (path := _file_of(module)) and path not in digests:
            source = path.read_bytes()
            digests[path] = xxhash.xxh3_64_digest(b"\n".join(source.splitlines()))
            waiting += [other for other in _imports(module, source) if _is_beside(module, other)]
    source_hash = xxhash.xxh3_64_hexdigest(b"".join(sorted(digests.values())))
    return TaskCode(task_class.__qualname__, source_hash)


def spec_of(task_class: type[AnyTask]) -> str:
    """Return the class as `--task` would name it."""
    name = task_class.__module__
    module = sys.modules.get(name)
    is_of_a_file = name == "__main__" or name.startswith(USER_MODULE_PREFIX)
    place = _file_of(module) if module and is_of_a_file else None
    return f"{place or name}:{task_class.__qualname__}"


def _imports(module: ModuleType, source: bytes) -> Iterator[ModuleType]:
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # The file has been edited since it was imported.
        return
    names = []
    for statement in statements:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            relative = "." * statement.level + (statement.module or "")
            parent = importlib.util.resolve_name(relative, module.__package__)
            names += [parent, *(f"{parent}.{alias.name}" for alias in statement.names)]
    yield from (sys.modules[name] for name in names if name in sys.modules)


def _is_beside(module: ModuleType, other: ModuleType) -> bool:
    """Whether `other` is of the same package, or is a user's module in the same folder."""
    if _package_of(other) == _package_of(module):
        return True
    if _package_of(other) in _OUR_PACKAGES or module.__package__:
        return False
    own = _file_of(module)
    theirs = _file_of(other)
    return bool(own and theirs and theirs.is_relative_to(own.parent / _top_entry(other)))


def _package_of(module: ModuleType) -> str:
    return module.__name__.partition(".")[0]


def _top_entry(module: ModuleType) -> str:
    """Return the name of the file or the folder by which the module is found on the path."""
    return _package_of(module) if module.__package__ else f"{module.__name__}.py"


def _file_of(module: ModuleType) -> Path | None:
    path = Path(getattr(module, "__file__", None) or "")
    return path.resolve() if path.suffix == ".py" and path.is_file() else None
