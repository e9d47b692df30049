"""The API of the Theorems page: saved searches for whole theorems, and library evaluations."""

import functools
from collections.abc import Sequence
from pathlib import Path

from prooftrace.hammer.traces import saved
from prooftrace.hammer.traces.saved import SavedSearch
from prooftrace.search import report
from prooftrace.search.report import LIBRARY, Outcome, Report
from prooftrace.viewer.finder import pick
from prooftrace.viewer.walk import Json
from utils.errors import InputError
from utils.files import read_json

SAVED = "saved"
"""The id of the list of all the searches that belong to no evaluation."""


class TheoremsApi:
    """Lists what lies under `run_dir`, and the files and folders that `--searches` has named."""

    def __init__(self, run_dir: Path, named: Sequence[Path]) -> None:
        self._run_dir = run_dir
        self._named = named

    def lists(self) -> Json:
        """Returns the lists of theorems to choose from. Evaluations come newest first."""
        lists = [{"id": SAVED, "label": "saved searches"}] if self._searches() else []
        lists += [{"id": name, "label": name} for name in self._evaluations()]
        return {"folder": str(self._run_dir / saved.FOLDER), "lists": lists}

    def theorems(self, name: str) -> Json:
        """Returns a row for each theorem of one list."""
        if name == SAVED:
            searches = self._searches().items()
            return {
                "theorems": [_search_row(path, _stamp(path)) | {"id": n} for n, path in searches]
            }
        evaluation = _report(pick("evaluation", name, self._evaluations()))
        rows = list(map(_outcome_row, evaluation.outcomes))
        rows += [
            {"id": problem, "name": problem, "outcome": "not attempted", "reason": reason}
            for problem, reason in evaluation.missing.items()
        ]
        return {"theorems": rows, "weights": evaluation.origin.weights}

    def search(self, name: str, theorem: str) -> Json:
        """Returns a theorem's search, which is None if its evaluation did not save it."""
        if name == SAVED:
            path = pick("saved search", theorem, self._searches())
            return {"search": SavedSearch.read(path).model_dump()}
        file = pick("evaluation", name, self._evaluations())
        outcome = pick("theorem", theorem, {each.problem: each for each in _report(file).outcomes})
        own_name = saved.file_name(outcome.problem, outcome.steps, outcome.cpu_seconds)
        path = file.parent / saved.FOLDER / own_name
        search = SavedSearch.read(path).model_dump() if path.exists() else None
        return {"search": search, "script": outcome.script}

    def _searches(self) -> dict[str, Path]:
        """Returns the files by name, newest first. A name has a hash of the search in it."""
        paths = [path for path in self._named if path.suffix == saved.SUFFIX and path.is_file()]
        for folder in [self._run_dir / saved.FOLDER, *self._named]:
            paths += folder.glob(f"*{saved.SUFFIX}")
        return {path.name: path for path in sorted(paths, key=_stamp, reverse=True)}

    def _evaluations(self) -> dict[str, Path]:
        pattern = f"{report.FOLDER}/*-{LIBRARY}-*.json"
        found = [*self._run_dir.glob(pattern), *self._run_dir.glob(f"*/{pattern}")]
        found.sort(key=lambda path: path.name, reverse=True)
        named = [path for path in self._named if path.suffix != saved.SUFFIX and path.is_file()]
        listed = {str(path): path for path in named}
        return listed | {str(path.relative_to(self._run_dir)): path for path in found}


def _stamp(path: Path) -> int:
    return path.stat().st_mtime_ns


@functools.lru_cache(maxsize=4096)
def _search_row(path: Path, _stamp: int) -> Json:
    """Returns a saved search's row. The file is read again only when it has been written again."""
    try:
        search = SavedSearch.read(path)
    except InputError as error:
        return {"name": path.name, "outcome": "unreadable", "reason": str(error)}
    return {
        "name": search.name or search.terms[search.subgoals[0].conclusion],
        "outcome": search.outcome,
        "attempts": len(search.attempts),
        "seconds": search.seconds,
    }


def _outcome_row(outcome: Outcome) -> Json:
    return {
        "id": outcome.problem,
        "name": outcome.problem,
        "outcome": "proved" if outcome.proved else "not proved",
        "attempts": outcome.steps,
        "seconds": outcome.cpu_seconds,
        "reason": outcome.error,
    }


def _report(path: Path) -> Report:
    evaluation = Report.of(read_json(path), path)
    if evaluation.benchmark != LIBRARY:
        raise InputError(f"{path}: of the benchmark {evaluation.benchmark}, and not {LIBRARY}")
    return evaluation
