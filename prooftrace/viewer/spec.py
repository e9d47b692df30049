"""The spec of a scenario: a JSON file that names one search, and what is expected of it."""

import difflib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from utils.config.json_input import read_object
from utils.errors import InputError

MAX_STEPS = 10_000


class _StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    @field_validator("*", mode="before")
    @classmethod
    def _whole_float_as_int(cls, value: object) -> object:
        """Accepts 64.0 and 1e3 for a count, as a config does."""
        return int(value) if isinstance(value, float) and value.is_integer() else value


class ScenarioBudget(_StrictModel):
    """The most steps and CPU seconds that the search may take."""

    steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)  # by default as in the benchmarks
    seconds: float = Field(default=60.0, gt=0)


class Expectation(_StrictModel):
    """Whether the search should find a proof, and within how many steps."""

    proved: bool = True
    max_steps: int | None = Field(default=None, ge=1)

    def __str__(self) -> str:
        within = f" within {self.max_steps} steps" if self.max_steps else ""
        return ("a proof" if self.proved else "no proof") + within

    def holds(self, proved: bool, steps: int) -> bool:
        in_time = steps <= (self.max_steps or steps)
        return self.proved == (proved and in_time)


class Spec(_StrictModel):
    """The content of a scenario's spec file. It has one of `problem`, `theorem` and `goal`."""

    problem: str | None = None
    theorem: str | None = None
    goal: str | None = None
    load: list[str] = []  # files of HOL Light, for a theorem or a goal
    description: str = ""
    strategy: str | None = None
    budget: ScenarioBudget = ScenarioBudget()
    checkpoint: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    seed: int | None = None
    config: dict[str, Any] = {}
    expect: Expectation = Expectation()

    @field_validator("budget", mode="before")
    @classmethod
    def _steps_alone(cls, budget: object) -> object:
        return budget if isinstance(budget, dict) else {"steps": budget}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            spec = cls.model_validate(read_object(path))
        except ValidationError as error:
            raise InputError(f"{path}: {_cause(error)}") from None
        if conflict := spec._conflict():
            raise InputError(f"{path}: {conflict}")
        return spec

    def _conflict(self) -> str | None:
        """Says which keys are missing, or do not go together."""
        named = [key for key in ("problem", "theorem", "goal") if getattr(self, key) is not None]
        if not named:
            return "it lacks the key problem, or else theorem or goal"
        if len(named) > 1:
            return f"{named[1]} does not go with {named[0]}"
        if self.problem is not None:
            return "load goes with theorem or goal" if self.load else None
        if self.strategy or self.budget.steps:
            return f"strategy and budget.steps go with problem, and not with {named[0]}"
        return None

    def overrides(self) -> dict[str, object]:
        """Returns the config keys that the spec sets."""
        named = {"prooftrace_search_type": self.strategy, "seed": self.seed}
        return self.config | {key: value for key, value in named.items() if value is not None}


def _cause(error: ValidationError) -> str:
    """Describes the most telling of pydantic's errors in one line."""
    # A misspelt key also leaves one missing, and is the better clue.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *outer, key = map(str, first["loc"] or ["a key"])
    dotted = ".".join([*outer, key])
    if first["type"] == "extra_forbidden":
        part: Any = Spec.model_fields[outer[0]].annotation if outer else Spec
        near = difflib.get_close_matches(key[:200], part.model_fields, n=1)
        advice = f"did you mean {near[0]}?" if near else f"it has {', '.join(part.model_fields)}"
        return f"unknown key {dotted[:200]}; {advice}"
    if first["type"] == "missing":
        return f"it lacks the key {dotted}"
    if first["type"] == "model_type":
        return f'{dotted} should be an object, such as {{"proved": true}}'
    return f"{dotted} {first['msg'].removeprefix('Input ').removeprefix('String ')}"
