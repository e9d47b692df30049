"""Gives each reader damaged files, and expects a right result or a refusal that names the file.

    python benchmarks/fuzz.py [READER...] [--seconds S] [--cases N] [--seed N]

A case is a sample, or an earlier case that was accepted, with a few changes. It is a fault if the
reader raises anything else, passes a cap, disagrees with its oracle (rig/oracles.py), or reads the
file differently once it is saved as on Windows. The first file of each kind of fault is kept.
"""

import bz2
import gzip
import json
import lzma
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from rig import oracles
from rig.mutating import in_bytes, in_json, in_stored, in_text
from rig.printing import parser_of, print_table

from prooftrace.commands.data import SCHEMA
from prooftrace.formats.library import to_corpus
from prooftrace.formats.sources import open_library
from prooftrace.formats.statements import Statements
from prooftrace.problems.export.holstep import write_holstep
from utils.errors import InputError

MAX_SECONDS = 5  # of CPU time, for a case
MAX_MEMORY = 2**31  # bytes, for the process

# Each sample has a pool of files to mutate. Accepted cases replace all but the first few.
POOL_SIZE = 50
KEPT_ORIGINALS = 10
MAX_GROWTH = 3  # A case joins the pool only if it is shorter than so many times the sample.

HERE = Path(__file__).parent
ENCODINGS = "utf-8", "utf-8-sig", "utf-16"


class FuzzTarget(NamedTuple):
    """One kind of file: its samples, how to damage one, and the oracle that reads it."""

    samples: str  # a pattern of their paths
    mutate: Callable[[Random, bytes], bytes]
    read: Callable[[Path], object]


READERS = {
    "config": FuzzTarget("configs/*.json", in_json, oracles.config),
    "spec": FuzzTarget("configs/scenarios/*.json", in_json, oracles.spec),
    "goals": FuzzTarget("*.jsonl", in_json, oracles.goals),
    "term": FuzzTarget("*.term", in_text, oracles.term),
    "corpus": FuzzTarget("*.corpus", in_stored, oracles.library),
    "statements": FuzzTarget("*.statements", in_stored, oracles.statements),
    "prooftrace": FuzzTarget("dump/*", in_json, oracles.library),
    "opentheory": FuzzTarget("*.art", in_text, oracles.library),
    "holstep": FuzzTarget("*.holstep", in_text, oracles.holstep),
    "dimacs": FuzzTarget("*.cnf", in_text, oracles.dimacs),
    "packed": FuzzTarget("packed/*", in_bytes, oracles.packed),
}


def lay_out_samples(folder: Path) -> None:
    """Fill a folder with intact samples for every reader."""
    shutil.copytree(HERE / "rig" / "samples", folder)
    shutil.copytree(HERE.parent / "configs", folder / "configs")
    (folder / "configs" / "all.json").write_text(json.dumps(SCHEMA.defaults(), indent=1))
    for number, line in enumerate((folder / "terms.txt").read_text().splitlines()):
        (folder / f"{number}.term").write_text(line)
    library = open_library(folder / "rules.art")
    packed = folder / "packed"
    packed.mkdir()
    Statements.of(library).write(folder / "rules.statements")
    for parent in folder, packed:
        to_corpus(library).write(parent / "rules.corpus")
    write_holstep(library, packed / "holstep.tar.zst")
    for path in folder / "dump", *folder.glob("dump/*"):
        os.utime(path, (10**9, 10**9))  # So that a seed gives the same cases every time.
    for kind in "zip", "gztar", "bztar", "xztar":
        shutil.make_archive(str(packed / "dump"), kind, folder / "dump")
    (packed / "rules.art.gz").write_bytes(gzip.compress((folder / "rules.art").read_bytes()))
    plain = (folder / "plain.cnf").read_bytes()
    for suffix, module in ("gz", gzip), ("xz", lzma), ("bz2", bz2):
        (packed / f"plain.cnf.{suffix}").write_bytes(module.compress(plain))


def outcome(reader: FuzzTarget, path: Path, content: bytes) -> object:
    """Write the content to the path and return what is read, or None for a refusal."""
    path.write_bytes(content)
    signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
    try:
        return reader.read(path)
    except InputError as error:
        if not str(error).startswith(str(path.parent)):
            raise  # It does not name the file.
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def is_accepted(
    reader: FuzzTarget, random: Random, path: Path, content: bytes, whole: object
) -> bool:
    """Return whether a case is read, or raise for a fault. `whole` is what the sample gives."""
    result = outcome(reader, path, content)
    if reader.mutate is in_bytes:
        assert result in (None, whole), "damage has gone unnoticed"
    elif content.isascii() and b"\0" not in content and b"\r" not in content:
        saved = content.decode().replace("\n", "\r\n").encode(random.choice(ENCODINGS))
        assert outcome(reader, path, saved) == result, "it differs as Windows saves it"
    return result is not None


def fuzz(name: str, folder: Path, random: Random, out: Path) -> Iterator[str]:
    """Run cases without end, and yield for each the column that counts it."""
    reader = READERS[name]
    samples = {path: path.read_bytes() for path in sorted(folder.glob(reader.samples))}
    wholes = {path: reader.read(path) for path in samples}
    parents = {path: [content] * POOL_SIZE for path, content in samples.items()}
    faults: set[str] = set()
    while True:
        path = random.choice(list(samples))
        content = reader.mutate(random, random.choice(parents[path]))
        try:
            accepted = is_accepted(reader, random, path, content, wholes[path])
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{name}: {type(error).__name__} at {frame.filename}:{frame.lineno}"
            if fault not in faults:
                faults.add(fault)
                out.mkdir(exist_ok=True)
                kept = out / f"{name}-{len(faults)}-{path.name}"
                kept.write_bytes(content)
                print(f"{fault}: {str(error)[:200]!a}; see {kept}", flush=True)
            yield "faults"
        else:
            is_short = len(content) < MAX_GROWTH * len(samples[path])
            if accepted and is_short and reader.mutate is not in_bytes:
                parents[path][random.randrange(KEPT_ORIGINALS, POOL_SIZE)] = content
            yield "read" if accepted else "refused"
        path.write_bytes(samples[path])


def overtime(*_: object) -> None:
    raise RuntimeWarning(f"more than {MAX_SECONDS} s")  # No reader would catch this.


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=", ".join(READERS))
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time, for each reader")
    parser.add_argument("--cases", type=int, default=sys.maxsize, help="at most, for each reader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("faults"), help="the folder for faults")
    arguments = parser.parse_args()
    if unknown := set(arguments.readers) - set(READERS):
        parser.error(f"there is no reader {min(unknown)}")
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGPROF, overtime)
    rows: dict[str, Counter[str]] = {}
    for name in arguments.readers or READERS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "samples")
            lay_out_samples(folder)
            rows[name] = Counter()
            end = time.process_time() + arguments.seconds
            for verdict in fuzz(name, folder, Random(arguments.seed), arguments.out):
                rows[name][verdict] += 1
                if rows[name].total() >= arguments.cases or time.process_time() > end:
                    break
    columns = "read", "refused", "faults"
    table = [[name, *(f"{row[column]:,}" for column in columns)] for name, row in rows.items()]
    print_table([["reader", *columns], *table])
    return any(row["faults"] for row in rows.values())


if __name__ == "__main__":
    sys.exit(main())
