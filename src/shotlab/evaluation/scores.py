"""The stored scores of one method, trained with one seed, on one data set."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from shotlab.core.storage import read_json, write_json


@dataclass(frozen=True)
class Series:
    """One value an episode. Series with the same `episodes` identity can be paired."""

    split: str
    way: int
    shot: int
    metric: str
    episodes: str
    values: list[float]


@dataclass(frozen=True)
class Scores:
    dataset: str
    fingerprint: str
    method: str
    seed: int
    parameters: int
    transductive: bool
    series: list[Series]
    # The parameters and the weights behind them, where the pipeline noted those.
    origin: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_json(path, "scores", asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_json(path, "scores")
        content["series"] = [Series(**series) for series in content["series"]]
        return cls(**content)
