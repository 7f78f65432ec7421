"""A claim that one method beats another, and the checks that its treatment took effect."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# A way and a shot.
Task = tuple[int, int]
# A function of the report's `Results` and of a `Setting`.
Measure = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Check:
    """It passes if the mean of what `measure` gives, one value a seed, is above `least`.

    What was not measured fails. `words` say what it is, and `form` is its value's format.
    """

    name: str
    words: str
    least: float
    measure: Measure
    form: str = ".1%"


@dataclass(frozen=True)
class Claim:
    """`method` beats `baseline` on `dataset`, which by default is the lab's first.

    `published` has a paper's effect by task, or None for a gain without a figure. With nothing
    published, the claim is judged on every task that was scored. `margin` is the smallest effect
    that matters. On the `primary` tasks it is corrected for the paper's number of those.

    The effect is the paired difference, unless `effect` measures another. That function, and
    `note`, which gives a caveat, take the results, the setting and the claim.
    """

    name: str
    words: str
    method: str
    baseline: str
    dataset: str = ""
    source: str = ""
    published: Mapping[Task, float | None] = field(default_factory=dict)
    metric: str = "accuracy"
    margin: float = 0.5
    primary: Collection[Task] = ()
    checks: Sequence[Check] = ()
    effect: Callable[[Any, Any, "Claim"], Any] | None = None
    note: Callable[[Any, Any, "Claim"], str] | None = None
