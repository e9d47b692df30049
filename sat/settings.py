"""The settings of the data, which start with `sat_`, and of the models, with `sat_solver_`."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from utils.commands.model_choice import ModelChoice
from utils.config import Settings, UserPath, fixed, live, local
from utils.train.settings import DatasetSettings, LearnerSettings, RunSettings, TrainSettings

Family = Literal["sr", "ksat", "colouring", "clique", "cover"]
Model = Literal["graph", "transformer"]

PREFIX = "sat_solver"
SHIPPED = Path(__file__).with_name("data") / "graph.bundle"
HEADS = 4

_MODEL = "What `sat_train` trains: graph or transformer."


class RecipeSettings(Settings):
    """The recipe of a generated dataset. With the seed, it decides every formula."""

    prefix = "sat_"

    families: tuple[Family, ...] = fixed(
        ("sr", "ksat"),
        "Pairs come from these in turn: sr, ksat, colouring, clique or cover. One may be repeated.",
    )
    train_pairs: int = fixed(4000, "Pairs of formulas, one with each answer.", ge=1, le=10**7)
    validation_pairs: int = fixed(100, "Pairs for validation.", ge=1, le=10**7)
    test_pairs: int = fixed(250, "Pairs for testing.", ge=1, le=10**7)
    min_variables: int = fixed(10, "The fewest in an sr or a ksat formula.", ge=3, le=10_000)
    max_variables: int = fixed(40, "The most in an sr or a ksat formula.", ge=3, le=10_000)
    clause_width: int = fixed(3, "The k of ksat.", ge=3, le=7)
    min_vertices: int = fixed(8, "The fewest in a random graph.", ge=3, le=1000)
    max_vertices: int = fixed(20, "The most in a random graph.", ge=3, le=1000)
    colours: int = fixed(3, "The colours of the family colouring.", ge=2, le=100)
    clique_size: int = fixed(4, "The vertices that the family clique asks for.", ge=2, le=100)

    def as_keys(self, only_set: bool = False) -> dict[str, Any]:
        """Returns the values by their config keys; with `only_set`, just those that were given."""
        fields = self.model_dump(exclude_unset=only_set)
        return {self.prefix + name: value for name, value in fields.items()}

    def pairs(self, split: str) -> int:
        count: int = getattr(self, f"{split}_pairs")
        return count

    @model_validator(mode="after")
    def _both_answers_are_possible(self) -> Self:
        if not self.families:
            raise ValueError("sat_families should name a family")
        rules = [("min_variables", "max_variables"), ("min_vertices", "max_vertices")]
        if "ksat" in self.families:
            rules.append(("clause_width", "min_variables"))
        if "clique" in self.families:
            rules.append(("clique_size", "min_vertices"))
        for low, high in rules:
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"sat_{low} should be at most sat_{high}, {getattr(self, high)}")
        if "colouring" in self.families and self.colours >= self.min_vertices:
            raise ValueError(f"sat_colours should be below sat_min_vertices, {self.min_vertices}")
        return self


class FormulaSettings(Settings):
    """Where the formulas are, and the recipe that generates them."""

    prefix = "sat_"
    neighbours = (f"{PREFIX}_",)

    run: RunSettings = RunSettings()
    recipe: RecipeSettings = RecipeSettings()
    dataset_dir: UserPath | None = local(
        None, "Holds train, validation and test; by default RUN_DIR/sat_data."
    )

    @property
    def folder(self) -> Path:
        return self.dataset_dir or self.run.run_dir / "sat_data"


class SatSettings(DatasetSettings):
    """The settings that both models have."""

    model: Model = fixed("graph", _MODEL)
    data: FormulaSettings = FormulaSettings()
    hidden_size: int = fixed(
        48, f"The width, a multiple of {HEADS}.", ge=HEADS, le=4096, multiple_of=HEADS
    )
    train: TrainSettings = TrainSettings(learning_rate=0.003, batch_size=16, grad_norm_max=0.5)
    learner: LearnerSettings = LearnerSettings(patience=5, histogram_interval=0)


class GraphSearchSettings(Settings):
    """The limits of the graph network's search for an assignment."""

    graph_search_rounds: int = local(
        1000, "The most rounds that a search for an assignment takes, over all restarts.", ge=1
    )
    graph_restart_rounds: int = local(2000, "A search restarts after so many rounds.", ge=1)
    graph_failure_weight: float = local(
        0.05, "In a search, what each round of failing adds to a clause's weight of 1.", ge=0
    )
    graph_failure_decay: float = local(
        0.02, "The share of that addition which each later round removes.", gt=0, le=1
    )
    graph_max_size: int = local(
        50_000, "The most literals and clauses, together, that the network is given.", ge=0
    )


class GraphSettings(SatSettings):
    """The settings of the message-passing network."""

    neighbours = (f"{PREFIX}_transformer_",)

    search: GraphSearchSettings = GraphSearchSettings()
    graph_rounds: int = live(32, "Rounds in training, and before the classifier reads.", ge=2)
    graph_mean_coeff: float = live(
        0.2, "The weight of each round's own loss, beside that of the best round so far.", ge=0
    )


class TransformerSettings(SatSettings):
    """The settings of the transformer."""

    neighbours = (f"{PREFIX}_graph_",)

    model: Model = fixed("transformer", _MODEL)
    train: TrainSettings = TrainSettings(learning_rate=0.001, batch_size=16)
    transformer_design: Literal["looped", "clauses"] = fixed(
        "looped",
        "looped proposes assignments; clauses is one pass over the clauses.",
        formerly="clauses",
    )
    transformer_rounds: int = live(16, "How often looped applies its block.", ge=1)
    transformer_layers: int = fixed(3, "Blocks of attention in clauses.", ge=1, le=64)
    transformer_max_clauses: int = local(1024, "The most clauses that the network is given.", ge=0)


SETTINGS: dict[str, type[SatSettings]] = {
    "graph": GraphSettings,
    "transformer": TransformerSettings,
}


def task_of(model: str) -> str:
    """Returns the model's Task as `MODULE:CLASS`, the form that `--task` takes."""
    return f"sat.tasks.{model}:{model.title()}Task"


CHOICE = ModelChoice("sat", PREFIX, SETTINGS, task_of, {"graph": SHIPPED})
