"""Long work in a process of its own, where it holds up no request. It ends with the viewer."""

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


def tsne_elsewhere(vectors: np.ndarray, out: Path) -> None:
    payload = io.BytesIO()
    np.save(payload, vectors)
    _run("t-SNE", [out], payload.getvalue())


def extract_elsewhere(corpus: Path, cache: Path, limit: int, test_filter: Sequence[str]) -> None:
    _run("extraction", [corpus, cache, limit, *test_filter])


def _run(job: str, arguments: Sequence[object], payload: bytes = b"") -> None:
    line = [sys.executable, "-P", "-m", __name__, job, len(payload), *arguments]
    with subprocess.Popen(
        list(map(str, line)), stdin=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as child:
        assert child.stdin
        assert child.stderr
        child.stdin.write(payload)
        child.stdin.flush()
        said = child.stderr.read().decode(errors="replace").splitlines()
        if child.wait():
            cause = said[-1].removeprefix("error: ") if said else "its process was killed"
            raise InputError(f"the {job} failed: {cause}")


@command
def main(argv: Sequence[str]) -> int:
    job, size, *arguments = argv
    payload = sys.stdin.buffer.read(int(size))
    stop_with_parent(0)
    os.nice(5)
    if job == "t-SNE":
        write_tsne(np.load(io.BytesIO(payload)), Path(arguments[0]))
    else:
        corpus, cache, limit, *test_filter = arguments
        extract(Path(corpus), Path(cache), int(limit), test_filter)
    return DONE


if __name__ == "__main__":
    sys.exit(main())
