"""What every method is to the evaluation: fitted to a support set, it then scores queries."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from shotlab.heads import prototype_logits

# (episodes, Q, ...) features of the queries to (episodes, Q, way) logits
Scorer = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Support:
    """labels: (episodes, S). images and features have those dimensions first.

    Only controls may use `extra`, more labelled images of the same classes, and `other`, the
    support of another episode.
    """

    images: Tensor
    features: Tensor
    labels: Tensor
    way: int
    extra: "Support | None" = None
    other: "Support | None" = None

    def episode(self, number: int) -> "Support":
        """A batch of that one episode."""
        one = slice(number, number + 1)
        extra, other = (part and part.episode(number) for part in (self.extra, self.other))
        return Support(
            self.images[one], self.features[one], self.labels[one], self.way, extra, other
        )


class Learner(ABC):
    """An image's features are `embed(stem(image))`, and may not depend on other images.

    Learners that hold the same `stem` object share its work. `batch` is how many episodes `fit`
    takes at once.
    """

    stem: nn.Module = nn.Identity()
    transductive = False
    extra_images = 0
    batch = 50

    def embed(self, stem_features: Tensor) -> Tensor:
        return stem_features

    @abstractmethod
    def fit(self, support: Support) -> Scorer:
        """Learn from each episode's support, leaving the learner itself as it was."""


class Pixels(Learner):
    """Prototypes of raw pixels: the floor that any trained model should clear."""

    def fit(self, support: Support) -> Scorer:
        points = support.features.flatten(2).float()
        return lambda query: prototype_logits(
            points, support.labels, query.flatten(2).float(), way=support.way
        )
