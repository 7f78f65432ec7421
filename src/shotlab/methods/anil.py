"""ANIL (Raghu et al., 2020, "Rapid Learning or Feature Reuse?"): MAML on the last layer alone."""

from collections.abc import Iterator

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.core.lab import Lab
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Method, Scoring
from shotlab.heads.head import Scorer
from shotlab.heads.scaled import UnscaledHead
from shotlab.methods.catalogue import BRANCH, catalogued
from shotlab.models.conv4 import Embedding, flat_width
from shotlab.training.from_scratch import EpisodicParams, FromScratch, from_scratch
from shotlab.training.recipe import Recipe, Run


class InnerLoopParams(EpisodicParams):
    """The support gets `inner_steps` at `inner_lr` in training, and `test_steps` afterwards."""

    filters: PositiveInt = 32
    episodes_per_step: PositiveInt = 4
    inner_steps: PositiveInt = 5
    test_steps: PositiveInt = 10
    inner_lr: PositiveFloat = 0.1


class InnerLoop(UnscaledHead):
    """A learned start for gradient steps on the support, with an output for each class."""

    def __init__(self, params: InnerLoopParams, side: int) -> None:
        super().__init__()
        self.params = params
        self.linear = nn.Linear(flat_width(params.filters, side), params.episode.way)

    @property
    def steps(self) -> int:
        return self.params.inner_steps if self.training else self.params.test_steps

    def start(self, way: int) -> tuple[Tensor, Tensor]:
        """The weights and biases of the first `way` outputs."""
        if way > (outputs := self.linear.out_features):
            raise ShotlabError(
                f"This model has outputs for {outputs} classes, and the task has {way}.\n"
                f"Train it with an episode.way of {way}."
            )
        return self.linear.weight[:way], self.linear.bias[:way]


class LastLayer(InnerLoop):
    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        """Descend the support's cross-entropy, in all episodes at once.

        Its gradient is written out, so training differentiates through it: that is second order.
        """
        rows, targets = self.rows(support), F.one_hot(labels.long(), way)
        weight, bias = self.start(way)
        for _ in range(self.steps):
            errors = ((rows @ weight.mT + bias).softmax(2) - targets) / rows.shape[1]
            weight = weight - self.params.inner_lr * errors.mT @ rows
            bias = bias - self.params.inner_lr * errors.sum(1, keepdim=True)
        return lambda query: self.rows(query) @ weight.mT + bias


class Anil(FromScratch):
    Params = InnerLoopParams

    def __init__(self, params: InnerLoopParams, side: int) -> None:
        super().__init__(params, side, Embedding(params.filters), LastLayer(params, side))


def inner_loop_recipe(name: str, learner: type[FromScratch]) -> Recipe:
    """The recipe of a learner whose outputs must be enough for the validation's classes."""

    def params(run: Run) -> InnerLoopParams:
        for problem in _too_few_outputs(run.lab, name, "validation.way", run.lab.validation.way):
            raise run.lab.error(problem)
        return run.lab.section(name, InnerLoopParams)

    return from_scratch(name, learner, params=params, branch=BRANCH)


def inner_loop_method(lab: Lab, recipe: Recipe) -> Iterator[Method]:
    """The method of such a recipe, which is scored only with as many classes as it has outputs."""

    def problems(scoring: Scoring) -> Iterator[str]:
        return _too_few_outputs(lab, recipe.name, "evaluate.way", scoring.protocol.way)

    ways = range(2, lab.section(recipe.name, InnerLoopParams).episode.way + 1)
    return catalogued(lab, recipe, ways=ways, commands=(), problems=problems)


def _too_few_outputs(lab: Lab, name: str, place: str, way: int) -> Iterator[str]:
    if way > (outputs := lab.section(name, InnerLoopParams).episode.way):
        yield (
            f"{name} has outputs for {outputs} classes, and {place} is {way}.\n"
            f"Raise {name}.episode.way."
        )


RECIPE = inner_loop_recipe("anil", Anil)
SECTIONS = {"anil": InnerLoopParams}


def methods(lab: Lab) -> Iterator[Method]:
    return inner_loop_method(lab, RECIPE)
