"""The arguments, loading and saving that the commands which work on a corpus share."""

import argparse
import difflib
from collections.abc import Iterable
from pathlib import Path

from prooftrace.formats.corpus import Corpus
from prooftrace.formats.library import Library, to_corpus
from prooftrace.formats.sources import open_library
from prooftrace.learn.settings import LmSettings
from utils.cli import Parser, load_config, print_line
from utils.config import Schema
from utils.files import expand_home
from utils.log import Progress

SCHEMA = Schema("prooftrace_lm", LmSettings)


def schema_for(task: str | None) -> Schema:
    """Returns SCHEMA, with the keys of the Task that `--task` names, if it is given."""
    if task is None:
        return SCHEMA
    from utils.train.assembly import load_task_class
    from utils.train.run import schema_of

    return SCHEMA.with_keys_of(schema_of(load_task_class(task)))


def add_source(parser: Parser) -> None:
    """Adds the optional argument that names a config or a corpus."""
    parser.add_argument(
        "source",
        nargs="?",
        metavar="CONFIG|CORPUS",
        help="a .json config, a corpus, a ProofTrace dump's folder or an OpenTheory article; "
        "by default the bundled corpus",
    )
    parser.add_config("run_dir", "corpus", "dataset_size", required=False)


def settings_of(arguments: argparse.Namespace) -> LmSettings:
    """Returns the settings for the argument that `add_source` added."""
    arguments.config = None
    if arguments.source is not None:
        if arguments.source.lower().endswith(".json"):
            arguments.config = expand_home(arguments.source)
        else:
            arguments.corpus = arguments.source
    return load_config(arguments, SCHEMA).section(LmSettings)


def replayed(path: Path) -> Library:
    """Returns the corpus at `path`, replayed in the kernel with a progress line."""
    text = f"replaying {path.name}"
    with Progress(text) as progress:
        return open_library(path, lambda share: progress.show(f"{text}: {share:.0%}", share))


def save(library: Library, out: Path) -> Corpus:
    """Writes the library as a corpus, and prints its size."""
    with Progress(f"writing {out}"):
        corpus = to_corpus(library)
        corpus.write(out)
    counts = f"{len(corpus.theorems):,} named theorems, {len(corpus.steps):,} steps"
    print_line(f"{out}: {counts}, {out.stat().st_size / 1e6:.1f} MB")
    return corpus


def no_such(kind: str, name: str, known: Iterable[str], lister: str) -> str:
    """Returns the error message for a theorem or a problem that is not among the `known`."""
    near = difflib.get_close_matches(name.upper()[:200], list(known), n=3)
    advice = f"did you mean {' or '.join(near)}?" if near else f"{lister} shows what it has"
    return f"the corpus has no {kind} {name[:200]}; {advice}"
