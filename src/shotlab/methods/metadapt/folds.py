"""The two readings of the paper's split of the training set into train_w and train_α (§3.3)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shotlab.core.hashing import derive_seed
from shotlab.data.episodes import ClassRows, halves
from shotlab.errors import ShotlabError
from shotlab.methods.metadapt.params import SearchParams

# With classes apart, α gets one class in so many.
ONE_IN = 3


class Folds(NamedTuple):
    """The rows of each class that w, α and the controllers learn from."""

    w: Sequence[np.ndarray]
    alpha: Sequence[np.ndarray]
    controllers: Sequence[np.ndarray]


def folds_of(classes: ClassRows, search: SearchParams, seed: int) -> Folds:
    """They depend on the seed, so all of a seed's searches under one reading share them."""
    seed = derive_seed(seed, "folds")
    if search.w_images == "all":
        return Folds(classes, [], classes)
    if search.alpha_fold == "images":
        return Folds(*halves(classes, seed), classes)
    of_w, of_alpha = classes_apart(classes, search.episode.way, seed)
    return Folds(of_w, of_alpha, of_alpha)


def classes_apart(classes: ClassRows, way: int, seed: int) -> tuple[ClassRows, ClassRows]:
    """w's classes and α's, at least `way` of each. α takes whole superclasses, at random."""
    names, family = np.unique(classes.superclasses or classes.names, return_inverse=True)
    turn = np.random.default_rng(seed).permutation(len(names))[family]
    wanted = max(way, -(-len(classes) // ONE_IN))
    taken = turn <= np.sort(turn)[min(wanted, len(classes)) - 1]
    if (left := len(classes) - taken.sum()) < way:
        raise ShotlabError(
            f"With α's classes apart, w has {left} of the {len(classes)} training classes, and a "
            f"{way}-way episode needs {way}.\nLower search.episode.way in params.yaml."
        )
    return classes.only(np.flatnonzero(~taken)), classes.only(np.flatnonzero(taken))
