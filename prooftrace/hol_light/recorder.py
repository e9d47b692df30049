"""Runs HOL Light under the recorder (boot.ml) and collects what it proved."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from prooftrace.formats.library import Library, refusal
from prooftrace.hol.limits import LogicError
from prooftrace.hol_light.installation import LOADERS, Installation
from prooftrace.hol_light.loading import (
    LoadLog,
    command_of,
    find_file,
    load_path,
    relative_path,
    script_of,
    short_name,
    variables_of,
)
from prooftrace.hol_light.trace import read_trace
from utils.errors import InputError

_FIRST_THEORY = "bool.ml"
_CHUNK_BYTES = 2**20  # of the trace, between two reports of progress


def record(
    files: Sequence[Path],
    through: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Library:
    """Record the core, up to and including the file `through`, and then `files`."""
    hol_light = Installation.find()
    last = _last_core_file(hol_light, through)
    paths = [find_file(file, hol_light) for file in files]
    source = f"HOL Light {hol_light.version()}: the core"
    if through:
        source += f" through {last}"
    for path in paths:
        source += f", then {short_name(path, hol_light)}"
    with tempfile.TemporaryDirectory(prefix="prooftrace-") as scratch:
        trace = Path(scratch) / "trace"
        lengths = hol_light.loaders_through(last)
        variables = variables_of(
            hol_light,
            TRACE=trace,
            LOAD_PATH=load_path(),
            **_numbered("FILE", paths),
            **_numbered("LOADER", lengths),
            **_numbered("LENGTH", lengths.values()),
        )
        script = Path(scratch) / "script"
        script.write_text(script_of("boot.ml"))
        _run(hol_light, script, os.environ | variables, progress)
        try:
            library = read_trace(_lines(trace, progress), source)
        except LogicError as error:
            raise refusal("the kernel rejects what HOL Light did", error) from None
    problem_files = _problem_files({Path(named.file) for named in library.named}, paths, hol_light)
    library.named = [
        named._replace(
            file=short_name(Path(named.file), hol_light),
            background=Path(named.file) not in problem_files,
        )
        for named in library.named
    ]
    library.files = [str(relative_path(path, hol_light.folder) or path) for path in paths]
    return library


def _numbered(name: str, values: Iterable[object]) -> dict[str, object]:
    return {f"{name}_{number}": value for number, value in enumerate(values)}


def _is_in(path: Path, folder: Path) -> bool:
    """Return whether the path lies in the folder, even if either is reached through a link."""
    return (path.parent.resolve() / path.name).is_relative_to(folder.resolve())


def _problem_files(loaded: set[Path], named: Sequence[Path], hol_light: Installation) -> set[Path]:
    """Return the files that problems come from: those named, and the user's own that they load.

    Where these prove nothing themselves, as a library's make.ml, it is all that they load.
    """
    if not named:
        return loaded
    folder = hol_light.folder
    wanted = {path.resolve() for path in named}
    own = {path for path in loaded if path.resolve() in wanted or not _is_in(path, folder)}
    return own or loaded - {folder / name for name in hol_light.core_files()}


def _lines(trace: Path, progress: Callable[[str], None]) -> Iterator[str]:
    size = trace.stat().st_size
    done = 0
    with trace.open() as file:
        while lines := file.readlines(_CHUNK_BYTES):
            progress(f"replaying the proofs in the kernel: {done / size:.0%}")
            done += sum(map(len, lines))
            yield from lines


def _last_core_file(hol_light: Installation, through: str | None) -> str:
    core = hol_light.core_files()
    if _FIRST_THEORY not in core:
        raise InputError(
            f"{hol_light.folder / 'hol.ml'} does not load {_FIRST_THEORY}; "
            "the recorder needs HOL Light laid out as in its release 20230128 or 3"
        )
    theories = core[core.index(_FIRST_THEORY) :]
    wanted = Path(through).name.removesuffix(".ml") + ".ml" if through else theories[-1]
    if wanted not in theories:
        raise InputError(f"--through {through}: not one of the core's files: {' '.join(theories)}")
    return wanted


def _run(
    hol_light: Installation,
    script: Path,
    environment: dict[str, str],
    progress: Callable[[str], None],
) -> None:
    """Run the script to its end, or raise an error that quotes HOL Light."""
    load_log = LoadLog(hol_light)
    kind = ""
    has_core = False
    with (
        script.open() as commands,
        subprocess.Popen(
            command_of(hol_light),
            stdin=commands,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            errors="replace",
        ) as process,
    ):
        try:
            for kind, path in load_log.reports(process.stdout or ()):
                if kind == "loading" and path.name in LOADERS and has_core:
                    raise InputError(
                        f"{load_log.file}: it, or a file that loads it, loads {path.name} again, "
                        "and no proof after that could be recorded; remove that line"
                    )
                has_core = has_core or path.name == _FIRST_THEORY
                if kind == "loading":
                    progress(f"loading {load_log.file}")
                elif kind == "writing":
                    progress("writing out the proofs")
        except BaseException:
            process.kill()
            raise
    if process.returncode or kind != "done":
        raise load_log.failure(f"it stopped early, with status {process.returncode}")
