"""The settings of the prover's data."""

from pathlib import Path

from prooftrace.hol_light.sizes import Size, path_of, provide
from utils.config import Settings, UserPath, fixed, local


class DataSettings(Settings):
    """Which corpus the problems come from, and how it is cut and split."""

    prefix = "prooftrace_"

    dataset_size: Size = fixed(
        "bundled",
        "How much of HOL Light's core: through real.ml, through sets.ml, or all. "
        "The last two are recorded on first use.",
    )
    corpus: UserPath | None = local(
        None, "A corpus, a ProofTrace dump or an OpenTheory article, in place of a named size."
    )
    dataset_dir: UserPath | None = local(None, "Extracted problems; by default RUN_DIR/problems.")
    sequence_length: int = fixed(64, "The most steps in a training problem.", ge=1, le=4096)
    distractors: int = fixed(
        0, "Other theorems' problems whose premises and hints are mixed into each.", ge=0, le=64
    )
    test_filter: tuple[str, ...] = fixed(
        (), "Patterns, such as `REAL_ABS_*`, of theorems that are forced into the test split."
    )

    @property
    def corpus_path(self) -> Path:
        return self.corpus or path_of(self.dataset_size, self.dataset_dir)

    def provide_corpus(self) -> Path:
        """Returns `corpus_path`, after recording a named size that is not there yet."""
        return self.corpus or provide(self.dataset_size, self.dataset_dir)

    def cache(self, run_dir: Path) -> Path:
        return self.dataset_dir or run_dir / "problems"
