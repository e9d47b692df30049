"""The command prooftrace_record, which records HOL Light's proofs as a corpus or as tactics."""

from collections.abc import Sequence
from pathlib import Path

from prooftrace.commands.data import save
from prooftrace.formats.corpus import FORMAT
from prooftrace.hol_light.described import statements_of
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import short_name
from prooftrace.hol_light.recorder import record
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of
from prooftrace.hol_light.tactic_proofs.export import is_export, line_of
from prooftrace.hol_light.tactic_proofs.reader import REPLAYED, TacticProof, proofs_of
from utils.cli import DONE, Parser, command, print_json, print_line
from utils.files import expand_home, write_atomically
from utils.log import Progress
from utils.outputs import require_replaceable
from utils.signals import StopSignals

_QUOTED_REASON = 160  # characters


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(
        description="Record the proofs of an unmodified HOL Light as a corpus, or as tactics."
    )
    parser.add_argument(
        "files", nargs="*", type=expand_home, metavar="FILE.ml", help="loaded after the core"
    )
    parser.add_argument("--out", required=True, type=expand_home, metavar="PATH")
    parser.add_argument("--through", metavar="CORE_FILE", help="stop the core after this file")
    parser.add_argument(
        "--tactics",
        action="store_true",
        help="write the files' tactic proofs as JSON Lines; with no file, the core's",
    )
    parser.add_argument(
        "--replay", action="store_true", help="with --tactics, replay each proof from its record"
    )
    parser.add_json()
    arguments = parser.parse_intermixed_args(argv)
    if arguments.replay and not arguments.tactics:
        parser.error("--replay needs --tactics; prooftrace_check replays a corpus")
    if arguments.through and arguments.tactics:
        parser.error("--tactics loads the whole core, and takes no --through")

    if arguments.tactics:
        counts = _record_tactics(arguments.files, arguments.replay, arguments.out)
    else:
        counts = _record_corpus(arguments.files, arguments.through, arguments.out)
    if arguments.json:
        print_json(counts)
    return DONE


def _record_corpus(files: Sequence[Path], through: str | None, out: Path) -> dict[str, int]:
    FORMAT.require_replaceable(out)
    StopSignals()  # So that HOL Light ends with us, however we are asked to.
    with Progress("starting HOL Light") as progress:
        library = record(files, through, progress.show)
    corpus = save(library, out)
    return {"steps": len(corpus.steps), "theorems": len(corpus.theorems)}


def _record_tactics(files: Sequence[Path], replays: bool, out: Path) -> dict[str, int]:
    require_replaceable(out, "file of tactic proofs", is_export, others=files)
    hol_light = Installation.find()
    with Resident(sources_of(files), replays=replays).connect() as session:
        statements = statements_of(session)
        proofs = [proof for proof in proofs_of(session) if not (files and proof.in_core)]
        lines: list[bytes] = []
        with Progress() as progress:
            for proof in proofs:
                progress.show(f"writing {proof.file.name}", len(lines) / len(proofs))
                lines.append(line_of(proof, session, statements, hol_light))
    write_atomically(out, *lines, durable=True)
    print_line(f"{out}: {len(proofs):,} tactic proofs, {out.stat().st_size / 1e6:.1f} MB")
    counts = {"proofs": len(proofs)}
    if replays and proofs:
        counts["replayed"] = _report_replays(proofs, hol_light)
    return counts


def _report_replays(proofs: Sequence[TacticProof], hol_light: Installation) -> int:
    """Print each proof that has not replayed, and the share that has. Return their number."""
    failed = [proof for proof in proofs if proof.replay != REPLAYED]
    for proof in failed:
        reason = " ".join(str(proof.replay).split())[:_QUOTED_REASON]
        print_line(f"{short_name(proof.file, hol_light)}:{proof.line}: {proof.name}: {reason}")
    replayed = len(proofs) - len(failed)
    print_line(f"{replayed:,} replay from their records ({replayed / len(proofs):.1%})")
    return replayed
