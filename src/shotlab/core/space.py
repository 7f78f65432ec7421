"""Parameters of a study."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import NonNegativeInt, PositiveInt, field_validator, model_validator

from shotlab.core.config import Distinct, Params

Value = bool | int | float | str


def as_choice(value: Any) -> Any:
    """A parameter's value as Optuna holds it. It takes no lists, so those become JSON text."""
    return json.dumps(value) if isinstance(value, list) else value


def from_choices(values: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a trial's values stand for."""
    return {k: json.loads(v) if str(v).startswith("[") else v for k, v in values.items()}


class Range(Params):
    """Either `choices`, or `low` to `high`, in whole numbers if they and the parameter are."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: Distinct[Value] = []

    @field_validator("choices", mode="before")
    @classmethod
    def _as_choices(cls, given: Any) -> Any:
        return [*map(as_choice, given)] if isinstance(given, list) else given

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.choices:
            if (self.low, self.high, self.log) != (None, None, False):
                raise ValueError("give either choices, or low and high")
        elif self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("give choices, or a low that is below a high")
        elif self.log and self.low <= 0:
            raise ValueError("a log range must start above zero")
        return self

    @property
    def extremes(self) -> list[Value]:
        return self.choices or [end for end in (self.low, self.high) if end is not None]

    def holds(self, value: object) -> bool:
        if self.choices:
            return as_choice(value) in self.choices
        low, high = map(float, self.extremes)
        return isinstance(value, int | float) and low <= value <= high


class StudyParams(Params):
    """A study. With 0 `trials`, the values are used as they are written.

    `space` names the parameters to tune, with dots for nested ones. Each range must hold the value
    that is written, which is the first trial. The other `startup_trials` are random.

    A trial trains for `steps`, and may be pruned at each validation. The median `pruner` spares the
    start-up trials. `halving` stops the worse half at the first validation, the second, the fourth
    and so on. The study of a recipe that has no training steps has neither `steps` nor
    `validate_every`.

    With `reuse`, the winner is kept in a file for git, and serves while the parameters stay.
    """

    trials: NonNegativeInt
    startup_trials: PositiveInt = 3
    steps: PositiveInt | None = None
    validate_every: PositiveInt | None = None
    space: dict[str, Range] = {}
    pruner: Literal["median", "halving"] = "median"
    reuse: bool = False
    _place: str = "the study"

    @property
    def place(self) -> str:
        """Where params.yaml describes it, for messages."""
        return self._place

    def at(self, place: str) -> Self:
        placed = self.model_copy()
        placed._place = place
        return placed

    @model_validator(mode="after")
    def _has_something_to_try(self) -> Self:
        if self.trials and not self.space:
            raise ValueError("space is empty: name a parameter in it, or set trials to 0")
        return self

    @property
    def length(self) -> dict[str, int]:
        """What it changes in every trial's parameters: their steps, if they have any."""
        return self.model_dump(include={"steps", "validate_every"}, exclude_none=True)

    @property
    def extremes(self) -> list[dict[str, Any]]:
        """No change, then each parameter alone at each end of its range."""
        space = self.space.items() if self.trials else ()
        return [{}, *(from_choices({name: end}) for name, one in space for end in one.extremes)]

    def problems(self, written: Mapping[str, Any]) -> Iterator[str]:
        """Why it cannot start from the values `written`."""
        place = self.place
        if "steps" not in written:
            if self.length or self.pruner == "halving":
                yield f"{place} trains nothing. Take out its steps, validate_every and pruner."
        elif not (self.steps and self.validate_every):
            yield f"{place} needs steps and validate_every, for the length of a trial. Add them."
        elif self.trials and self.pruner == "halving" and 2 * self.steps < written["steps"]:
            yield (
                f"{place}.steps is {self.steps}, and the real run takes {written['steps']}.\nWith "
                "halving, make it at least half of that: a short trial rewards doing nothing."
            )
        for name, values in self.space.items() if self.trials else ():
            if name in ("steps", "validate_every"):
                yield f"{place}.space cannot name {name}: the study sets it for every trial."
            if written.get(name) is None:
                yield f"{place}.space names {name}, which has no value here. Take it out."
            if not values.holds(written.get(name)):
                yield (
                    f"{place}.space.{name} leaves out {written.get(name)}, the value as written, "
                    "which is the first trial.\nWiden the range, or change the value."
                )
