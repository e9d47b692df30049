"""Finds HOL Light on this machine."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import xxhash

from utils.errors import InputError
from utils.files import expand_home

_DEBIAN = Path("/usr/share/hol-light")
_HOW_TO_INSTALL = (
    "install it (on Debian or Ubuntu: apt-get install hol-light libnum-ocaml-dev), "
    "or set HOLLIGHT_DIR to the folder that holds hol.ml"
)


@dataclass(frozen=True)
class Installation:
    """The folder that holds hol.ml, and the OCaml toplevel that loads it."""

    folder: Path
    toplevel: Path

    @classmethod
    def find(cls) -> "Installation":
        """Return the one in $HOLLIGHT_DIR, or else Debian's. Raises InputError if there is none."""
        folder = expand_home(os.environ.get("HOLLIGHT_DIR") or _DEBIAN).absolute()
        if not (folder / "hol.ml").is_file():
            raise InputError(f"no HOL Light in {folder}: {_HOW_TO_INSTALL}")
        toplevel = shutil.which(folder / "ocaml") or shutil.which("ocaml")
        if toplevel is None:
            raise InputError(f"no OCaml toplevel in {folder} or on PATH: {_HOW_TO_INSTALL}")
        return cls(folder, Path(toplevel))

    def version(self) -> str:
        found = re.search(r'^let hol_version = "(.*)"', self._loader(), re.MULTILINE)
        return found[1] if found else "of an unknown version"

    def core_files(self) -> list[str]:
        """Return the core's files in the order in which hol.ml loads them."""
        return re.findall(r'^loads "([^"]+)"', self._loader(), re.MULTILINE)

    def digest(self) -> str:
        """Hash the core's sources, which change when HOL Light is upgraded in place."""
        digest = xxhash.xxh3_64()
        for path in [self.folder / name for name in ("hol.ml", *self.core_files())]:
            digest.update(path.read_bytes() if path.is_file() else b"")
        return digest.hexdigest()

    def _loader(self) -> str:
        return (self.folder / "hol.ml").read_text(errors="replace")
