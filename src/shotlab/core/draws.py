"""The episodes that a stage will draw, and whether the data can fill them."""

from typing import NamedTuple

from shotlab.data.episodes import check_possible
from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError

# The images of each class, by split.
Counts = dict[str, dict[str, int]]


class Draw(NamedTuple):
    """From a `split`, or from half of each class, or from at most `cap` images of each.

    `names` says where params.yaml sets the shape. `classes` is how many it chooses among, if not
    all. `dataset` is set if it is not the stage's own.
    """

    split: str
    shape: EpisodeShape
    names: str
    extra: int = 0
    halved: bool = False
    cap: int | None = None
    classes: int | None = None
    dataset: str = ""

    @property
    def images_per_class(self) -> int:
        return (self.shape.shot + self.shape.most_queries + self.extra) * (1 + self.halved)

    def check(self, dataset: str, counts: Counts) -> None:
        if (self.classes or 0) > (there := len(counts[self.split])):
            raise ShotlabError(
                f"{self.names} asks for {self.classes} classes, and {dataset} has {there}."
            )
        where = f"{'each half of ' * self.halved}{dataset}'s {self.split} split"
        where += ", cut to validation.images_per_class" if self.cap else ""
        sizes = {
            name: min(size // (1 + self.halved), self.cap or size)
            for name, size in counts[self.split].items()
        }
        check_possible(sizes, self.shape, where=where, names=self.names, extra=self.extra)
