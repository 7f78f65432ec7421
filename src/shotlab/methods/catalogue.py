"""What the catalogue's five trained methods share: their folder, and the stage that scores them."""

from collections.abc import Iterator
from typing import Any

from shotlab.core.lab import Lab
from shotlab.evaluation.method import Group, Method
from shotlab.training.recipe import Recipe

BRANCH = "trained"
GROUP = Group("evaluate_trained", BRANCH, "trained", "Trained methods of the catalogue")


def catalogued(lab: Lab, recipe: Recipe, **fields: Any) -> Iterator[Method]:
    """The method of that recipe's name, unless params.yaml gives the name to a model of its own."""
    usual = {"group": GROUP, "splits": ("val", "test", "train"), "commands": ("predict",)}
    if not lab.describes(recipe.name):
        yield Method(recipe.name, [recipe], plain=True, **usual | fields)  # type: ignore[arg-type]
