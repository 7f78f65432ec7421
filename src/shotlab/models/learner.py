"""The learner: a module that embeds images, is fitted to a support set, and scores queries."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from torch import Tensor, nn
from torch.optim import Optimizer

from shotlab.core.storage import write_arrays
from shotlab.heads.head import Scorer
from shotlab.heads.scaled import ScaledHead, loss_and_accuracy
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training import schedules
from shotlab.training.params import SGDParams


@dataclass(frozen=True)
class Support:
    """The labelled images of some episodes. labels: (episodes, S). Features start with those axes.

    `mirrored` holds the features of the mirrored images, for a learner that asks for them. Only
    controls may use `extra`, more labelled images of the same classes, and `other`, the support
    of another episode.
    """

    features: Tensor
    labels: Tensor
    way: int
    mirrored: Tensor | None = None
    extra: "Support | None" = None
    other: "Support | None" = None

    def episode(self, number: int) -> "Support":
        """A batch of that one episode."""
        one = slice(number, number + 1)
        mirrored = None if self.mirrored is None else self.mirrored[one]
        extra, other = (part and part.episode(number) for part in (self.extra, self.other))
        return Support(self.features[one], self.labels[one], self.way, mirrored, extra, other)


class Batch(NamedTuple):
    """What a training step gives to the loss. `logits` are (..., classes), and `labels` (...).

    `features` are those of the same images, and `classes` (...) their numbers among all the
    training classes. With episodes the images are the queries, and `...` is (episodes, Q).
    Only episodes have `support`, the support's (episodes, S, ...) features, and `support_labels`.
    """

    logits: Tensor
    labels: Tensor
    features: Tensor
    classes: Tensor
    support: Tensor | None = None
    support_labels: Tensor | None = None


class Learner(nn.Module):
    """A model that is scored on episodes: a `stem`, a `block`, and a `head` or its own `fit`.

    An image's features are `embed(stem(image))`, and may not depend on other images. Learners that
    hold the same `stem` object share its work.

    Attributes:
        transductive: Whether a query's logits depend on the other queries.
        adapts: Whether its `fit` is part of what was trained, so that no other head replaces it.
        mirrors: Whether `fit` needs the features of the mirrored support.
        extra_images: How many more labelled images a class it needs, if it is a control.
        batch: How many episodes `fit` takes at once.
        resolution: The side of the images that a loaded model takes, if that is known.
        label_smoothing: That of the default `loss`.
    """

    head: ScaledHead
    transductive = False
    adapts = False
    mirrors = False
    extra_images = 0
    batch = 50
    resolution: int | None = None
    label_smoothing = 0.0

    def __init__(
        self,
        stem: nn.Module | None = None,
        block: nn.Module | None = None,
        head: ScaledHead | None = None,
    ) -> None:
        super().__init__()
        self.stem: nn.Module = nn.Identity() if stem is None else stem
        self.block: nn.Module = nn.Identity() if block is None else block
        if head is not None:
            self.head = head

    def forward(self, images: Tensor) -> Tensor:
        """The features of (images, height, width, RGB), from 0 to 255."""
        return self.embed(self.stem(images))

    def embed(self, stem_features: Tensor) -> Tensor:
        return self.block(stem_features)

    def fit(self, support: Support) -> Scorer:
        """Learn from each episode's support, leaving the learner itself as it was."""
        return self.head.fit(support.features, support.labels, support.way)

    def logits(self, support: Tensor, labels: Tensor, query: Tensor, way: int) -> Tensor:
        """Fit the support's features and score the queries'. Returns (episodes, Q, way)."""
        return self.fit(Support(support, labels, way))(query)

    def vectors(self, features: Tensor) -> Tensor:
        """Some images' features as (images, D), which is how any other head takes them."""
        rows = self.head.rows(features[None])[0] if hasattr(self, "head") else features
        return rows.flatten(1)

    @property
    def size(self) -> int:
        """The number of its parameters. A head's scale changes no label, and does not count."""
        scales = {part.scale for part in self.modules() if isinstance(part, ScaledHead)}
        return sum(weight.numel() for weight in self.parameters() if weight not in scales)

    # Training

    def loss(self, batch: Batch) -> Tensor:
        return loss_and_accuracy(batch.logits, batch.labels, self.label_smoothing)[0]

    def optimizer(self, weights: list[nn.Parameter], params: SGDParams) -> Optimizer:
        return schedules.sgd(weights, params, nesterov=True)

    def rate(self, step: int, params: SGDParams) -> float:
        """The learning rate of that step."""
        return schedules.rate(params, step)

    def classifier(self, width: int, classes: int) -> nn.Module | None:
        """Its own classifier of the training classes, if the usual one will not do."""
        return None

    # Storage

    @property
    def hub(self) -> HubStem | None:
        """The frozen Hub model inside it, if there is one."""
        return next((part for part in self.modules() if isinstance(part, HubStem)), None)

    def configuration(self) -> dict[str, Any]:
        """All that `configured` needs to build this learner again."""
        raise NotImplementedError

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        """An untrained learner of that configuration, around the `hub` model that its file has."""
        raise NotImplementedError

    def save(self, path: Path, fingerprint: str, size: int | None = None) -> None:
        """Write it for `load_model`. `size` is the side of its images."""
        header = {"configuration": self.configuration(), "fingerprint": fingerprint, "size": size}
        state, frozen = self.state_dict(), self.hub_weights()
        arrays = {name: value.cpu().numpy() for name, value in state.items() if name not in frozen}
        files = self.hub.encoder.packed() if self.hub else {}
        write_arrays(path, "model", header, arrays | files)

    def hub_weights(self) -> dict[str, Tensor]:
        """The Hub model's part of the state dict, which is stored as that model's own files."""
        return {
            name: value
            for place, part in self.named_modules(remove_duplicate=False)
            if isinstance(part, HubStem)
            for name, value in part.state_dict(prefix=f"{place}.").items()
        }
