"""`shotlab.benchmark`: the episodes that the pipeline would score on."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from shotlab.api.images import Source, images_of
from shotlab.core.config import Params
from shotlab.data.episodes import sample_episodes
from shotlab.data.params import EpisodeShape, ImbalancedShape, Way
from shotlab.errors import ShotlabError
from shotlab.evaluation.params import EpisodeCount
from shotlab.evaluation.protocol import Benchmark
from shotlab.training.device import Hardware


class Settings(Params):
    split: Literal["train", "val", "test"]
    way: Way
    shot: PositiveInt
    queries: PositiveInt
    episodes: EpisodeCount
    seed: NonNegativeInt
    size: int | None = Field(ge=8)
    imbalance: PositiveFloat | None

    @property
    def shape(self) -> EpisodeShape:
        even = EpisodeShape(way=self.way, shot=self.shot, queries=self.queries)
        return ImbalancedShape(**dict(even), imbalance=self.imbalance) if self.imbalance else even


@dataclass(frozen=True)
class Episodes:
    dataset: str
    settings: Settings
    fingerprint: str = field(repr=False)
    protocol: Benchmark = field(repr=False)

    def __len__(self) -> int:
        return self.settings.episodes


def benchmark(
    source: Source,
    *,
    split: str = "val",
    way: int = 5,
    shot: int = 1,
    queries: int = 15,
    imbalance: float | None = None,
    episodes: int = 2000,
    seed: int = 0,
    size: int | None = None,
    raw: str | PathLike[str] = "data/raw",
) -> Episodes:
    """Fixed few-shot episodes, for `evaluate`.

    | `source` | Images | Default `size` |
    |:--|:--|:--|
    | A data set's name | That split | Its usual one, such as 32 for `fc100` |
    | A project's `data` folder | That split | Its own |
    | A folder of classes, or a CSV | That split if it has splits, or all | 84 |
    | A torch `Dataset` of (image, label) pairs or dicts | All | That of square tensors, or 84 |
    | (images, labels) or (images, labels, groups) | All, rounded to bytes | Their own |

    If the source has no splits, `split` only names it. No query shares a group with the support.
    `size` is the side that images are squashed to. `raw` holds local copies, and takes downloads.
    `imbalance` makes the queries' classes uneven, as `also_score.imbalance` does.

    The episodes are the pipeline's when the images, `size`, `way`, `shot`, `queries` and `seed`
    are. That seed is `evaluate.seed` in params.yaml.
    """
    given = {"split": split, "way": way, "shot": shot, "queries": queries, "episodes": episodes}
    given |= {"seed": seed, "size": size, "imbalance": imbalance}
    try:
        settings = Settings.model_validate(given, strict=False)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ShotlabError(
            f"A benchmark cannot take {fault['loc'][0]}={fault['input']!r}. {fault['msg']}."
        ) from None
    images = images_of(source, split, settings.size, Path(raw).expanduser())
    _check_possible(images.split.counts, settings)
    sample_episodes(images.split.rows, settings.shape, 0, range(20))  # Groups may not allow them.
    protocol = Benchmark(images.split, settings.seed, Hardware())
    return Episodes(images.dataset, settings, images.fingerprint, protocol)


def _check_possible(counts: dict[str, int], settings: Settings) -> None:
    if len(counts) < settings.way:
        raise ShotlabError(
            f"There are {len(counts)} classes, and a {settings.way}-way episode needs "
            f"{settings.way}. Lower `way`."
        )
    name = min(counts, key=counts.__getitem__)
    if counts[name] < (needed := settings.shot + (most := settings.shape.most_queries)):
        raise ShotlabError(
            f'Class "{name}" has {counts[name]} images, and a {settings.shot}-shot episode with '
            f"{most} queries of it needs {needed}. Add images, or lower `shot` or `queries`."
        )
