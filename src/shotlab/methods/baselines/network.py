"""A recipe whose model is a `Network`, and the method that scores one as it is."""

from dataclasses import dataclass

from torch import Tensor

from shotlab.core.config import Changes
from shotlab.core.method import Method, Scoring
from shotlab.core.recipe import Recipe, Training
from shotlab.evaluation.learner import Learner, Support
from shotlab.heads.shapes import Scorer
from shotlab.models.network import Network
from shotlab.training.loop import Point
from shotlab.training.validation import Validation


class NetworkRecipe(Recipe):
    """Its job has a `network`, of the class that the recipe's `network` names."""

    network: type[Network] = Network

    @property
    def size(self) -> int:
        return self.lab.data[self.dataset].size

    @property
    def stem_source(self) -> "NetworkRecipe":
        """The recipe that last changes the stem."""
        return self

    def save(self, training: Training) -> Changes:
        training.job.network.save(self.model_file(), self.fingerprint, self.size)
        return {}

    def load(self) -> Network:
        return self.network.load(self.model_file())


class Ready:
    """The job of a network that needs no training, only its score on validation classes."""

    steps, validate_every, optimizers = 0, 1, ()

    def __init__(self, network: Network, validation: Validation) -> None:
        self.model = self.network = validation.hardware.place(network).eval()
        self.validation = validation

    def step(self, step: int) -> dict[str, Tensor]:
        return {}

    def validate(self) -> Point:
        return self.validation.of(self.network, self.network.head)


class FixedLearner(Learner):
    """The network's head on features that are the same for every task."""

    def __init__(self, network: Network) -> None:
        self.network, self.stem = network.eval(), network.stem
        self.transductive = network.transductive
        self.parameters = network.size

    def embed(self, stem_features: Tensor) -> Tensor:
        return self.network.block(stem_features)

    def fit(self, support: Support) -> Scorer:
        return self.network.head.fit(support.features, support.labels, support.way)


@dataclass(frozen=True)
class Fixed(Method):
    recipes: tuple[NetworkRecipe]

    def network(self, scoring: Scoring) -> Network:
        """Networks with the same frozen stem hold one object, so that they share its work."""
        network = (recipe := self.recipes[0]).load()
        network.stem = scoring.stems.setdefault(recipe.stem_source.address, network.stem)
        return scoring.hardware.place(network)

    def learner(self, scoring: Scoring) -> Learner:
        return FixedLearner(self.network(scoring))

    @property
    def has_gap(self) -> bool:
        return True

    @property
    def commands(self) -> tuple[str, ...]:
        return ("predict", "fit")

    @property
    def plain(self) -> str:
        return self.recipes[0].stage
