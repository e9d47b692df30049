"""Where bad files go: the last few are kept, each with its reason."""

import contextlib
import re
from pathlib import Path

from utils.files import names_in, write_atomically
from utils.sync.directory import SyncDirectory

_KEPT = 8


def set_aside(directory: SyncDirectory, path: Path, reason: str) -> None:
    folder = directory.rejected
    numbers = {name: int(name[:9]) for name in names_in(folder) if re.match("[0-9]{9}-", name)}
    number = max(numbers.values(), default=0) + 1
    kept = folder / f"{number:09}-{path.name[:50]}"
    write_atomically(kept.with_name(f"{kept.name}.reason"), f"{reason}\n".encode(errors="replace"))
    with contextlib.suppress(FileNotFoundError):
        path.replace(kept)
    for name, older in numbers.items():
        if older <= number - _KEPT and not (folder / name).is_dir():
            (folder / name).unlink(missing_ok=True)
