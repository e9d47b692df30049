"""Loads a HolStep folder or archive. It is tokenized once, on all cores, and then cached."""

import hashlib
import itertools
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import xxhash

from th2vec.dataset import FORMAT, Dataset
from th2vec.holstep.parts import dataset_of
from utils.archives import Member, members_in
from utils.cores import usable_cores
from utils.errors import DamagedFileError, InputError
from utils.files import locked, names_in, require_writable
from utils.forks import share_out
from utils.log import Progress, log

MAX_FILE_BYTES = 2**28

_FILES_IN_A_PART = 128
_NO_DATA = ("README", "LICENSE", "LICENCE", "NOTICE", "COPYING", "THUMBS.DB", "DESKTOP.INI")


def load_dataset(source: Path, cache: Path, jobs: int | None = None) -> Dataset:
    """Returns the source's dataset. Files in a folder `train` are for training, others for test."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or archive")
    path = cache / f"{_cache_key(source)}-{FORMAT.version}.holstep"
    if not path.exists():
        require_writable(cache)
        with locked(cache / ".lock", "another process to tokenize the data"):
            if not path.exists():
                _tokenize(source, path, jobs or usable_cores())
    try:
        return Dataset.read(path)
    except DamagedFileError as error:
        log.warning(f"{error}; tokenizing again")
        path.unlink()
        return load_dataset(source, cache, jobs)


def data_files(source: Path) -> Iterator[Member]:
    """Yields the files of a folder or an archive, except READMEs, licences and the like."""
    for member in members_in(source):
        if member.size > MAX_FILE_BYTES:
            raise InputError(f"{member.path}: larger than {MAX_FILE_BYTES // 2**20} MiB")
        if not member.path.name.upper().startswith(_NO_DATA):
            yield member


def _cache_key(source: Path) -> str:
    """Hashes a file's content, or the names, sizes and times of a folder's files."""
    digest = xxhash.xxh3_64(os.fsencode(source.resolve().name))
    if source.is_dir():
        for path, _, _ in data_files(source):
            status = Path(path).stat()
            facts = str(path.relative_to(source)), status.st_size, status.st_mtime_ns
            digest.update(ascii(facts).encode())
    else:
        with source.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _tokenize(source: Path, path: Path, jobs: int) -> None:
    """Writes the cache. An archive is read in order, so each job reads all and takes its parts."""
    started = time.monotonic()
    scratch = path.with_suffix(".parts")
    scratch.mkdir(exist_ok=True)  # The parts that an interrupted start has left are reused.

    def work(job: int) -> None:
        done = scratch / f".done-{job}-of-{jobs}"
        if done.exists():
            return
        numbered = enumerate(data_files(source))
        for part, members in itertools.groupby(numbered, lambda n: n[0] // _FILES_IN_A_PART):
            if job == 0:
                progress.show(f"tokenizing {source}: {part * _FILES_IN_A_PART:,} files")
            out = scratch / f"{part:09}"
            if part % jobs == job and not out.exists():
                dataset_of(member for _, member in members).write(out)
        done.touch()

    try:
        with Progress(f"tokenizing {source}") as progress:
            for _ in share_out(work, range(jobs), jobs):
                pass
        parts = [Dataset.read(scratch / name) for name in names_in(scratch)]
        if not any(len(part.goals) for part in parts):
            raise InputError(f"{source}: holds no HolStep files")
    except InputError:
        shutil.rmtree(scratch)
        raise
    data = Dataset.joined(parts)
    data.write(path)
    shutil.rmtree(scratch)
    log.info(
        f"tokenized {len(data.goals):,} files with {len(data.useful):,} steps in "
        f"{time.monotonic() - started:.0f} s, into {path} ({path.stat().st_size / 1e6:.1f} MB)"
    )
