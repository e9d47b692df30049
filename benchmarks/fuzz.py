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

MAX_SECONDS, MAX_MEMORY = 5, 2**31  # CPU time for a case, and bytes for the process

HERE = Path(__file__).parent
ENCODINGS = "utf-8", "utf-8-sig", "utf-16"


class Reader(NamedTuple):
    samples: str  # a pattern of their paths
    mutate: Callable[[Random, bytes], bytes]
    read: Callable[[Path], object]


READERS = {
    "config": Reader("configs/*.json", in_json, oracles.config),
    "spec": Reader("configs/scenarios/*.json", in_json, oracles.spec),
    "goals": Reader("*.jsonl", in_json, oracles.goals),
    "term": Reader("*.term", in_text, oracles.term),
    "corpus": Reader("*.corpus", in_stored, oracles.library),
    "statements": Reader("*.statements", in_stored, oracles.statements),
    "prooftrace": Reader("dump/*", in_json, oracles.library),
    "opentheory": Reader("*.art", in_text, oracles.library),
    "holstep": Reader("*.holstep", in_text, oracles.holstep),
    "dimacs": Reader("*.cnf", in_text, oracles.dimacs),
    "packed": Reader("packed/*", in_bytes, oracles.packed),
}


def lay_out_samples(folder: Path) -> None:
    shutil.copytree(HERE / "rig" / "samples", folder)
    shutil.copytree(HERE.parent / "configs", folder / "configs")
    (folder / "configs" / "all.json").write_text(json.dumps(SCHEMA.defaults(), indent=1))
    for number, line in enumerate((folder / "terms.txt").read_text().splitlines()):
        (folder / f"{number}.term").write_text(line)
    library, packed = open_library(folder / "rules.art"), folder / "packed"
    packed.mkdir()
    Statements.of(library).write(folder / "rules.statements")
    for place in folder, packed:
        to_corpus(library).write(place / "rules.corpus")
    write_holstep(library, packed / "holstep.tar.zst")
    for path in folder / "dump", *folder.glob("dump/*"):
        os.utime(path, (10**9, 10**9))  # So that a seed gives the same cases every time.
    for kind in "zip", "gztar", "bztar", "xztar":
        shutil.make_archive(str(packed / "dump"), kind, folder / "dump")
    (packed / "rules.art.gz").write_bytes(gzip.compress((folder / "rules.art").read_bytes()))
    plain = (folder / "plain.cnf").read_bytes()
    for suffix, module in ("gz", gzip), ("xz", lzma), ("bz2", bz2):
        (packed / f"plain.cnf.{suffix}").write_bytes(module.compress(plain))


def outcome(reader: Reader, path: Path, content: bytes) -> object:
    """None for a refusal."""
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


def is_accepted(reader: Reader, random: Random, path: Path, content: bytes, whole: object) -> bool:
    result = outcome(reader, path, content)
    if reader.mutate is in_bytes:
        assert result in (None, whole), "damage has gone unnoticed"
    elif content.isascii() and b"\0" not in content and b"\r" not in content:
        saved = content.decode().replace("\n", "\r\n").encode(random.choice(ENCODINGS))
        assert outcome(reader, path, saved) == result, "it differs as Windows saves it"
    return result is not None


def fuzz(name: str, folder: Path, random: Random, out: Path) -> Iterator[str]:
    """For ever: `read`, `refused`, or a fault."""
    reader = READERS[name]
    samples = {path: path.read_bytes() for path in sorted(folder.glob(reader.samples))}
    wholes = {path: reader.read(path) for path in samples}
    parents, faults = {path: [content] * 50 for path, content in samples.items()}, set[str]()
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
                (kept := out / f"{name}-{len(faults)}-{path.name}").parent.mkdir(exist_ok=True)
                kept.write_bytes(content)
                print(f"{fault}: {str(error)[:200]!a}; see {kept}", flush=True)
            yield "faults"
        else:
            if accepted and len(content) < 3 * len(samples[path]) and reader.mutate is not in_bytes:
                parents[path][random.randrange(10, 50)] = content  # Ten stay as they were.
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
    arguments, rows = parser.parse_args(), {}
    if unknown := set(arguments.readers) - set(READERS):
        parser.error(f"there is no reader {min(unknown)}")
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGPROF, overtime)
    for name in arguments.readers or READERS:
        with tempfile.TemporaryDirectory() as scratch:
            lay_out_samples(folder := Path(scratch, "samples"))
            rows[name], end = Counter[str](), time.process_time() + arguments.seconds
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
