"""What `shotlab.evaluate` returns, and `shotlab.compare`."""

from dataclasses import astuple, dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from shotlab.api.episodes import Episodes
from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores, Series
from shotlab.evaluation.variations import IMBALANCED
from shotlab.report.statistics import Estimate, estimate


class Result:
    """What `shotlab.evaluate` returns. `accuracies` has each episode's, in percent.

    `ci95` is half the 95% interval of their `mean`. `transductive` is what the head declares.
    """

    def __init__(
        self, name: str, accuracies: np.ndarray, transductive: bool, parameters: int, on: Episodes
    ) -> None:
        self.name, self.accuracies = name, accuracies
        self.transductive, self.parameters = transductive, parameters
        self.dataset, self.fingerprint, self.settings = on.dataset, on.fingerprint, on.settings
        self.identity = on.protocol.identity(on.settings.shape)
        measured = estimate(accuracies[None])
        self.mean, self.ci95 = measured.mean, measured.ci95

    def __repr__(self) -> str:
        kind = ", transductive" * self.transductive
        return f"{self.mean:.2f} ± {self.ci95:.2f} ({self.name}{kind}; {_task(self)})"

    def save(self, path: str | PathLike[str], *, name: str | None = None, seed: int = 0) -> None:
        """Write the scores to a .json file, for `shotlab compare`.

        `name` defaults to the file's. `seed` is the one that the network was trained with.
        """
        file, at, values = Path(path), self.settings, np.round(self.accuracies, 4).tolist()
        if file.suffix != ".json":
            raise ShotlabError(
                f"`shotlab compare` takes scores as .json files. Save to {file}.json."
            )
        metric = IMBALANCED if at.imbalance else "accuracy"
        series = Series(at.split, at.way, at.shot, metric, self.identity, values)
        method = name or file.stem, seed, self.parameters, self.transductive
        Scores(self.dataset, self.fingerprint, *method, [series]).save(file)


@dataclass(frozen=True, repr=False)
class Difference(Estimate):
    def __repr__(self) -> str:
        return f"{self.mean:+.2f} ± {self.ci95:.2f} (paired, {self.episodes} episodes)"


def compare(first: Result, second: Result) -> Difference:
    """`first` − `second` in points, episode by episode, on the episodes that both have.

    The difference has `mean`, `ci95`, `low`, `high` and `episodes`. Results from different episodes
    are refused.
    """
    for side in (first, second):
        if not isinstance(side, Result):
            raise ShotlabError(
                f"`compare` takes what `shotlab.evaluate` returns; got a {type(side).__name__}. "
                "For saved scores, run the command `shotlab compare`."
            )
    if first.identity != second.identity:
        raise ShotlabError(
            f"The two were scored on different episodes, and cannot be paired: {_task(first)}, "
            f"and {_task(second)}.\n"
            "Use the same images, size, way, shot, queries, imbalance and seed."
        )
    count = min(len(first.accuracies), len(second.accuracies))
    return Difference(
        *astuple(estimate((first.accuracies[:count] - second.accuracies[:count])[None]))
    )


def _task(result: Result) -> str:
    at = result.settings
    task = f"{at.way}-way {at.shot}-shot" + f", imbalance {at.imbalance}" * bool(at.imbalance)
    return f"{result.dataset} {at.split}, {task}, {at.episodes} episodes"
