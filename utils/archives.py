"""Reading the files of a folder, a zip or a tar archive, without unpacking them to disk."""

import contextlib
import functools
import io
import os
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple, Self

from utils.compression import intact, unpacking
from utils.errors import InputError
from utils.files import read_bytes

MAX_MEMBER_BYTES = 2**30
LISTED_EVENT = "prooftrace.files_in"
"""The audit event for each file that `files_in` lists. It tells which files a Task reads."""

_TAR = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
_ZIP_ENTRY = b"PK\1\2"  # A wrong length makes zipfile take the next entries for a comment.
_ENCRYPTED = 1  # a bit of a zip entry's flags


class Member(NamedTuple):
    """One file of a folder or an archive. Its path lies under that of its source."""

    path: PurePath  # under the source's own
    size: int
    read: Callable[[], bytes]


def files_in(source: Path, *suffixes: str) -> list[Member]:
    """List the files with one of these suffixes, sorted by name.

    They can be read at any time, in forked processes too.
    """
    files = []
    for member in members_in(source):
        if member.path == source:
            return [member]
        if member.path.name.lower().endswith(suffixes or ""):
            if member.size > MAX_MEMBER_BYTES and not source.is_dir():
                raise InputError(f"{member.path}: larger than 1 GiB; unpack the archive")
            sys.audit(LISTED_EVENT, member.path)
            is_fleeting = source.name.lower().endswith(_TAR)
            files.append(member._replace(read=_kept(member)) if is_fleeting else member)
    if not files:
        kinds = f"file that ends in {' or '.join(suffixes)}" if suffixes else "files"
        raise InputError(f"{source}: holds no {kinds}")
    return sorted(files, key=lambda member: member.path.parts)


def members_in(source: Path) -> Iterator[Member]:
    """Yield every file that is not hidden. A file that is no archive is its own only member.

    A tar's member can be read only until the next one is asked for.
    """
    for member in _all_members(source):
        inner = member.path.parts[len(source.parts) :]
        if not any(part.startswith((".", "__MACOSX")) for part in inner):
            yield member


def _kept(member: Member) -> Callable[[], bytes]:
    """Read a member now, and return a function that gives its bytes later."""
    return io.BytesIO(member.read()).getvalue


def _all_members(source: Path) -> Iterator[Member]:
    name = source.name.lower()
    if source.is_dir():
        for folder, folders, names in os.walk(source, followlinks=True):
            folders[:] = _visible(folders)
            yield from (_on_disk(Path(folder, name)) for name in _visible(names))
    elif name.endswith(".zip"):
        yield from _unzipped(source)
    elif name.endswith(_TAR):
        yield from _untarred(source)
    else:
        yield _on_disk(source)


def _visible(names: list[str]) -> list[str]:
    """Sort the names, and drop hidden ones: an editor's hidden link may lead nowhere."""
    return sorted(name for name in names if not name.startswith("."))


def _on_disk(path: Path) -> Member:
    return Member(path, path.stat().st_size, functools.partial(read_bytes, path))


def _unzipped(source: Path) -> Iterator[Member]:
    @functools.cache
    def opened(_process: int) -> zipfile.ZipFile:  # Forks would share one place in the file.
        return zipfile.ZipFile(source)

    @_intact(source)
    def read(entry: zipfile.ZipInfo) -> bytes:
        return opened(os.getpid()).read(entry)

    with _intact(source):
        entries = opened(os.getpid()).infolist()
    for entry in entries:
        name = entry.filename.replace("\\", "/")  # Windows PowerShell parts folders so.
        if entry.header_offset < 0 or _ZIP_ENTRY in entry.comment + entry.extra:
            raise InputError(f"{source}: not a readable archive: its list of files is damaged")
        if entry.flag_bits & _ENCRYPTED:
            raise InputError(f"{source}: locked with a password; unpack it, and name the folder")
        if not name.endswith("/"):
            yield Member(source / name.lstrip("/"), entry.file_size, functools.partial(read, entry))


class _StrictEntry(tarfile.TarInfo):
    """tarfile takes a damaged header for the archive's end, and would lose all that follows."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # The module does not export it.
                raise
            raise tarfile.ReadError(str(error)) from None


def _untarred(source: Path) -> Iterator[Member]:
    """tarfile could unpack the stream itself, but would verify no checksum."""
    with _intact(source), source.open("rb") as packed:
        stream = unpacking(packed)
        with tarfile.open(fileobj=stream, mode="r|", bufsize=2**16, tarinfo=_StrictEntry) as tar:
            for entry in tar:
                if entry.isfile() and (file := tar.extractfile(entry)):
                    path = source / entry.name.lstrip("/")
                    yield Member(path, entry.size, _intact(source)(file.read))
        while stream.read(2**20):
            pass


@contextlib.contextmanager
def _intact(archive: Path) -> Iterator[None]:
    try:
        with intact(archive, "not a readable archive: it is damaged or cut short"):
            yield
    except (tarfile.TarError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(f"{archive}: not a readable archive: {error}") from None
