"""What a scenario's file says: one search, and what is expected of it."""

import difflib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from prooftrace.search.contract import SearchResult
from utils.config.json_input import read_object
from utils.errors import InputError

MOST_STEPS = 10_000


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    @field_validator("*", mode="before")
    @classmethod
    def _whole(cls, value: object) -> object:
        """As in a config, 64.0 and 1e3 will do for a count."""
        return int(value) if isinstance(value, float) and value.is_integer() else value


class Limits(_Part):
    steps: int | None = Field(default=None, ge=1, le=MOST_STEPS)  # by default as in the benchmarks
    seconds: float = Field(default=60.0, gt=0)


class Expectation(_Part):
    proved: bool = True
    max_steps: int | None = Field(default=None, ge=1)

    def __str__(self) -> str:
        within = f" within {self.max_steps} steps" if self.max_steps else ""
        return ("a proof" if self.proved else "no proof") + within

    def holds(self, result: SearchResult) -> bool:
        in_time = result.steps <= (self.max_steps or result.steps)
        return self.proved == (result.proved and in_time)


class Spec(_Part):
    problem: str
    description: str = ""
    strategy: str | None = None
    budget: Limits = Limits()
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
            return cls.model_validate(read_object(path))
        except ValidationError as error:
            raise InputError(f"{path}: {_cause(error)}") from None

    def overrides(self) -> dict[str, object]:
        """The config keys that it sets."""
        named = {"prooftrace_search_type": self.strategy, "seed": self.seed}
        return self.config | {key: value for key, value in named.items() if value is not None}


def _cause(error: ValidationError) -> str:
    # A misspelt key also leaves one missing, and is the better clue.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *outer, key = map(str, first["loc"] or ["a key"])
    place = ".".join([*outer, key])
    if first["type"] == "extra_forbidden":
        part: Any = Spec.model_fields[outer[0]].annotation if outer else Spec
        near = difflib.get_close_matches(key[:200], part.model_fields, n=1)
        advice = f"did you mean {near[0]}?" if near else f"it has {', '.join(part.model_fields)}"
        return f"unknown key {place[:200]}; {advice}"
    if first["type"] == "missing":
        return f"it lacks the key {place}"
    if first["type"] == "model_type":
        return f'{place} should be an object, such as {{"proved": true}}'
    return f"{place} {first['msg'].removeprefix('Input ').removeprefix('String ')}"
