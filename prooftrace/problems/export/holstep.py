"""Writes a corpus as a dataset in HolStep's format."""

import io
import json
import random
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import zstandard

from prooftrace.formats.holstep import text_line, token_line
from prooftrace.formats.library import Library
from prooftrace.formats.statements import Statements
from prooftrace.hol.kernel import Sequent
from prooftrace.problems.dataset.splits import split_of
from th2vec.holstep.files import INDEX
from utils.errors import InputError
from utils.files import require_writable, write_atomically
from utils.log import printable

MAX_STATEMENT_NODES = 50_000
_STEPS = 10
"""A file has at most this many useful steps, and as many useless ones."""
_STEP_NODES = 250
"""Larger steps are left out."""
_NEIGHBOURS = 5
"""A file's useless steps come from this many of the next proofs."""
_COMPRESSION_LEVEL = 19


def require_free(out: Path) -> None:
    """Raises InputError unless `out` is new or an empty folder, and can be written."""
    if out.exists() and (not out.is_dir() or _is_archive(out) or any(out.iterdir())):
        raise InputError(f"{out}: exists and is not an empty folder; remove it, or name another")
    require_writable(out if out.is_dir() else out.parent)


def write_holstep(library: Library, out: Path, test_filter: tuple[str, ...] = ()) -> Counter[str]:
    """Writes a folder, or an archive if `out` ends in .tar.zst.

    Returns the counts of files (`SPLIT`), steps (`SPLIT_steps`) and theorems left out
    (`too_large`).
    """
    counts: Counter[str] = Counter()
    files = _files(library, test_filter, counts)
    if _is_archive(out):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name, content in files:
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        packer = zstandard.ZstdCompressor(_COMPRESSION_LEVEL, write_checksum=True)
        write_atomically(out, packer.compress(packed.getvalue()))
        return counts
    out.mkdir(exist_ok=True)  # It is filled and not replaced: a shell may stand in it.
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:
        for name, content in files:
            path = Path(scratch, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        for part in list(Path(scratch).iterdir()):
            part.rename(out / part.name)
    return counts


def _is_archive(out: Path) -> bool:
    return out.name.lower().endswith(".tar.zst")


def _files(
    library: Library, test_filter: tuple[str, ...], counts: Counter[str]
) -> Iterator[tuple[str, bytes]]:
    """Yields each file's name and content.

    A corpus keeps no failed attempts, so the useless steps are those of the next few proofs.
    """
    statements = Statements.of(library)
    notation = library.notation
    theorems = {
        n: s for n, s in statements.theorems.items() if _size(s.sequent) <= MAX_STATEMENT_NODES
    }
    counts["too_large"] = len(statements.theorems) - len(theorems)

    def lines(kind: str, sequent: Sequent) -> str:
        return f"{kind} {text_line(sequent, notation)}\nT {token_line(sequent)}\n"

    index_lines = (
        json.dumps(
            {"name": printable(name), "file": theorem.file, "statement": statements.show(name)}
        )
        for name, theorem in theorems.items()
    )
    yield INDEX, "".join(f"{line}\n" for line in index_lines).encode()
    stated = {
        name: f" {printable(name)}\n{lines('A', each.sequent)}" for name, each in theorems.items()
    }
    own_steps = _own_steps(library)
    generator = random.Random(0)
    for split in "train", "test":
        names = [
            n for n in theorems if (split_of(f"{n}/", test_filter) == "test") == (split == "test")
        ]
        for index, name in enumerate(names):
            useful = own_steps[name]
            useless = [s for n in names[index + 1 : index + 1 + _NEIGHBOURS] for s in own_steps[n]]
            count = min(_STEPS, len(useful), len(useless))
            steps = [("+", step) for step in generator.sample(useful, count)]
            steps += [("-", step) for step in generator.sample(useless, count)]
            generator.shuffle(steps)
            blocks = [f"N {printable(name)}\n", lines("C", theorems[name].sequent)]
            blocks += [f"D{stated[used]}" for used in theorems[name].uses if used in stated]
            blocks += [lines(kind, library.theorems[step]) for kind, step in steps]
            counts.update({split: 1, f"{split}_steps": len(steps)})
            yield f"{split}/{index + 1:05}", "".join(blocks).encode(errors="replace")


def _own_steps(library: Library) -> dict[str, list[int]]:
    """Returns each theorem's steps. A step belongs to the first proof that needs it."""
    claimed: set[int] = set()
    steps = {}
    for named in library.named:
        proof = library.proof_of([named.step], stop_at=claimed)
        claimed.update(proof)
        steps[named.name] = [s for s in proof[:-1] if _size(library.theorems[s]) <= _STEP_NODES]
    return steps


def _size(sequent: Sequent) -> int:
    return sequent[1].size + sum(term.size for term in sequent[0])
