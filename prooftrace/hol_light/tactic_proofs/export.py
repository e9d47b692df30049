"""Writes tactic proofs as JSON Lines, with one proof a line. docs/formats.md has the fields."""

import functools
import json
import os
from pathlib import Path

from prooftrace.formats.statements import Statements
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import short_name
from prooftrace.hol_light.session import Session
from prooftrace.hol_light.tactic_proofs.reader import TacticProof

FORMAT = "tactic proof"
VERSION = 1

_START_OF_A_LINE = json.dumps({"format": FORMAT}).removesuffix("}").encode()


def is_export(path: Path) -> bool:
    """Return whether a file starts as `line_of` starts a line."""
    with path.open("rb") as file:
        return file.read(len(_START_OF_A_LINE)) == _START_OF_A_LINE


def line_of(
    proof: TacticProof, session: Session, statements: Statements, hol_light: Installation
) -> bytes:
    """Return a proof as one line of JSON, with its terms in the notation of `statements`."""
    steps = list(proof.root(session, statements.theory).walk())
    positions = {step: position for position, step in enumerate(steps)}
    unparse = functools.cache(statements.parser.unparse)  # An assumption stays for many steps.
    record = {
        "format": FORMAT,
        "version": VERSION,
        "names": proof.names,
        "lemma": proof.lemma,
        "file": _unicode(short_name(proof.file, hol_light)),
        "line": proof.line,
        "cited": proof.cited,
        "replay": proof.replay and _unicode(proof.replay),
        "steps": [
            {
                "tactic": _unicode(step.tactic.text),
                "cited": step.tactic.cited,
                "local_names": step.tactic.local_names,
                "bindings": list(map(_unicode, step.bindings)),
                "assumptions": list(map(unparse, step.goal.assumptions)),
                "conclusion": unparse(step.goal.conclusion),
                "subgoals": [positions[child] for child in step.children],
                "effort": step.effort,
                "seconds": step.seconds,
            }
            for step in steps
        ],
    }
    return json.dumps(record).encode() + b"\n"


def _unicode(text: str) -> str:
    """Read a source's bytes as UTF-8, or else as Latin-1, which OCaml also allows."""
    content = os.fsencode(text)
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("latin-1")
