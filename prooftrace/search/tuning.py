"""The hyperparameters of the searches."""

from utils.config import Settings, live


class Tuning(Settings):
    """The hyperparameters of all searches. Each search reads only its own."""

    prefix = "prooftrace_search_"

    stride: int = live(8, "The most steps that `best_first` takes for one scoring.", ge=1, le=1024)
    margin: float = live(2.0, "Those steps score at most this much below the best.", ge=0)
    width: int = live(2, "Branches that `beam` and `particles` keep.", ge=1, le=1024)
    tries: int = live(1, "Fresh starts among which `sample` divides its steps.", ge=1)
    temperature: float = live(
        0.5, "Divides the scores in `sample`, `particles`, `beam` and `mcts`.", ge=1e-3
    )
    visits: int = live(4, "`mcts` moves on when its root has had this many visits.", ge=2)
    leaves: int = live(2, "The most leaves that `mcts` gives the model at once.", ge=1, le=1024)
    exploration: float = live(16.0, "The weight of the prior in PUCT.", ge=0)
