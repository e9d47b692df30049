"""Runs t-SNE or an extraction in a subprocess, which blocks no request and ends with the viewer."""

import io
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from prooftrace.problems.dataset.extraction import extract
from prooftrace.viewer.projections import write_tsne
from utils.cli import DONE, command
from utils.errors import InputError
from utils.signals import stop_with_parent

_TSNE_JOB = "t-SNE"
_EXTRACTION_JOB = "extraction"
_NICENESS = 5


def tsne_in_subprocess(vectors: np.ndarray, out: Path) -> None:
    payload = io.BytesIO()
    np.save(payload, vectors)
    _run(_TSNE_JOB, [out], payload.getvalue())


def extract_in_subprocess(
    corpus: Path, cache: Path, limit: int, test_filter: Sequence[str]
) -> None:
    _run(_EXTRACTION_JOB, [corpus, cache, limit, *test_filter])


def _run(job: str, arguments: Sequence[object], payload: bytes = b"") -> None:
    """Runs this module's `main` in a child, and waits for it. Its input stays open meanwhile."""
    line = [sys.executable, "-P", "-m", __name__, job, len(payload), *arguments]
    with subprocess.Popen(
        list(map(str, line)), stdin=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as child:
        assert child.stdin
        assert child.stderr
        child.stdin.write(payload)
        child.stdin.flush()
        messages = child.stderr.read().decode(errors="replace").splitlines()
        if child.wait():
            cause = messages[-1].removeprefix("error: ") if messages else "its process was killed"
            raise InputError(f"the {job} failed: {cause}")


@command
def main(argv: Sequence[str]) -> int:
    job, size, *arguments = argv
    payload = sys.stdin.buffer.read(int(size))
    stop_with_parent(0)
    os.nice(_NICENESS)
    if job == _TSNE_JOB:
        write_tsne(np.load(io.BytesIO(payload)), Path(arguments[0]))
    else:
        corpus, cache, limit, *test_filter = arguments
        extract(Path(corpus), Path(cache), int(limit), test_filter)
    return DONE


if __name__ == "__main__":
    sys.exit(main())
