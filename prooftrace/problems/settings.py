"""Which corpus, and how it is cut and split."""

from pathlib import Path
from typing import Literal

from prooftrace.formats.corpus import BUNDLED
from utils.config import Settings, UserPath, fixed, local

_NAMED_CORPORA = {"bundled": BUNDLED}


class DataSettings(Settings):
    prefix = "prooftrace_"

    dataset_size: Literal["bundled"] = fixed("bundled", "Which named corpus.")
    corpus: UserPath | None = local(None, "A corpus file, in place of the named one.")
    dataset_dir: UserPath | None = local(None, "Extracted problems; by default RUN_DIR/problems.")
    sequence_length: int = fixed(64, "The most steps in a training problem.", ge=1, le=4096)
    test_filter: tuple[str, ...] = fixed(
        (), "Patterns, such as `REAL_ABS_*`, of theorems that are forced into the test split."
    )

    @property
    def corpus_path(self) -> Path:
        return self.corpus or _NAMED_CORPORA[self.dataset_size]

    def cache(self, run_dir: Path) -> Path:
        return self.dataset_dir or run_dir / "problems"
