"""The base of every package's parameter model."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

T = TypeVar("T")


def _no_repeats(values: list[T]) -> list[T]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"lists {value} twice")
    return values


Fraction = Annotated[float, Field(ge=0, lt=1)]
Distinct = Annotated[list[T], AfterValidator(_no_repeats)]
# Names go into paths, stage names and commands.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
Changes = dict[str, Any]


class Params(BaseModel):
    """Immutable parameters that refuse unknown names and convert no types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
    # Names that stored records and winners may lack, which then had them at their defaults.
    ADDED: ClassVar[tuple[str, ...]] = ()

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy. `changes` may be nested, or use dotted names."""
        return self.model_validate(_merged(self.model_dump(), changes))


def _merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for dotted, change in changes.items():
        name, _, rest = dotted.partition(".")
        value = {rest: change} if rest else change
        if isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
            value = _merged(merged[name], value)
        merged[name] = value
    return merged


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested parameters under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat
