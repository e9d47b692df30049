"""Finds HOL Light on this machine, and knows how its releases are laid out."""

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
    "install it (with opam: opam install hol_light, then eval $(opam env); on Debian or Ubuntu: "
    "apt-get install hol-light libnum-ocaml-dev), "
    "or set HOLLIGHT_DIR to the folder that holds hol.ml"
)

_MAIN = "hol.ml"
_LIST = "hol_lib.ml"  # In HOL Light 3, hol.ml loads this file, which loads most of the core.
LOADERS = (_MAIN, _LIST)
_LOADS = re.compile(rb'(?:^loads "([^"]+)"|loads "hol_lib\.ml");;', re.MULTILINE)


@dataclass(frozen=True)
class Installation:
    """The folder that holds hol.ml, and the OCaml toplevel that loads it."""

    folder: Path
    toplevel: Path

    @classmethod
    def find(cls) -> "Installation":
        """Return the one in $HOLLIGHT_DIR, or else in opam's current switch, or else Debian's.

        Raises InputError if there is none.
        """
        folder = _folder()
        if not (folder / _MAIN).is_file():
            raise InputError(f"no HOL Light in {folder}: {_HOW_TO_INSTALL}")
        if (folder / "hol_loader.ml").is_file():  # HOL Light 3 needs the toplevel that it builds.
            toplevel = shutil.which(folder / "ocaml-hol")
            advice = f"no ocaml-hol in {folder}: run make there"
        else:
            toplevel = shutil.which(folder / "ocaml") or shutil.which("ocaml")
            advice = f"no OCaml toplevel in {folder} or on PATH: {_HOW_TO_INSTALL}"
        if toplevel is None:
            raise InputError(advice)
        if (folder / "_opam").is_dir() and not shutil.which("opam"):
            raise InputError(f"{folder} has an opam switch of its own, but opam is not on the PATH")
        return cls(folder, Path(toplevel))

    def command(self) -> list[str]:
        """Return the command that starts the toplevel, in HOL Light's own opam switch if any."""
        toplevel = [str(self.toplevel), "-I", str(self.folder)]
        if (self.folder / "_opam").is_dir():
            return ["opam", "exec", f"--switch={self.folder}", "--set-switch", "--", *toplevel]
        return toplevel

    def variables(self) -> dict[str, str]:
        """Return the environment variables with which hol.ml loads the core from its sources."""
        return {"HOLLIGHT_DIR": str(self.folder), "HOLLIGHT_USE_MODULE": "0"}

    def version(self) -> str:
        text = (self.folder / _MAIN).read_text(errors="replace")
        found = re.search(r'^let hol_version = "(.*)"', text, re.MULTILINE)
        return found[1] if found else "of an unknown version"

    def core_files(self) -> list[str]:
        """Return the core's files in the order in which HOL Light loads them."""
        return list(self._loader_lengths(_MAIN))

    def loaders_through(self, core_file: str) -> dict[Path, int]:
        """Return how many bytes of each loader to read, for the core to end with this file."""
        return self._loader_lengths(_MAIN)[core_file]

    def digest(self) -> str:
        """Hash the core's sources, which change when HOL Light is upgraded in place."""
        digest = xxhash.xxh3_64()
        for path in [self.folder / name for name in (*LOADERS, *self.core_files())]:
            digest.update(path.read_bytes() if path.is_file() else b"")
        return digest.hexdigest()

    def _loader_lengths(self, loader: str) -> dict[str, dict[Path, int]]:
        """Map each file that a loader loads to the offsets at which the loaders have done so."""
        path = self.folder / loader
        lengths = {}
        for line in _LOADS.finditer(path.read_bytes()):
            if line[1]:
                lengths[os.fsdecode(line[1])] = {path: line.end()}
            else:
                for listed, inner in self._loader_lengths(_LIST).items():
                    lengths[listed] = {path: line.end(), **inner}
        return lengths


def _folder() -> Path:
    if named := os.environ.get("HOLLIGHT_DIR"):
        return expand_home(named).absolute()
    if switch := os.environ.get("OPAM_SWITCH_PREFIX"):
        package = Path(switch, "lib", "hol_light").absolute()
        local = Path(switch).absolute().parent  # `make switch` puts one in HOL Light's folder.
        for folder in (package, local):
            if (folder / _MAIN).is_file():
                return folder
    return _DEBIAN
