"""What w, α and the controllers each learn from."""

import numpy as np
import pytest
from helpers import CONTROL, SEARCH

from shotlab.data.imageset import ImageSet
from shotlab.datasets.cifar100 import CIFAR_FS, FC100, SUPERCLASSES
from shotlab.datasets.dataset import Dataset
from shotlab.errors import ShotlabError
from shotlab.methods.metadapt.controller_training import ControllerJob, own_alpha_gain
from shotlab.methods.metadapt.folds import classes_apart
from shotlab.methods.metadapt.search import SearchJob

APART = SEARCH.changed({"alpha_fold": "classes"})
FAMILY = {name: key for key, members in SUPERCLASSES.items() for name in members}


def stored_rows(dataset, folder):
    """Its training classes as a stage reads them, with one blank image each."""

    def read(_, names, size):
        return {name: [np.zeros((size, size, 3), np.uint8)] for name in names}

    sets, _ = Dataset(dataset.splits, 1, read, superclasses=dataset.superclasses).load(folder, 2)
    sets["train"].save(folder / "train.safetensors", dataset="any", fingerprint="")
    return ImageSet.load(folder / "train.safetensors").rows


@pytest.mark.parametrize(("dataset", "sizes"), [(FC100, {20}), (CIFAR_FS, set(range(22, 27)))])
def test_alpha_takes_a_third_of_the_classes_in_whole_superclasses(dataset, sizes, tmp_path):
    rows, chosen = stored_rows(dataset, tmp_path), set()
    for seed in range(5):
        of_w, of_alpha = classes_apart(rows, 5, seed)
        assert sorted([*of_w.names, *of_alpha.names]) == sorted(dataset.splits["train"])
        assert not {*map(FAMILY.get, of_w.names)} & {*map(FAMILY.get, of_alpha.names)}
        assert len(of_alpha) in sizes
        chosen.add(tuple(of_alpha.names))
    assert len(chosen) == 5


def test_too_few_classes_for_w_are_refused(tmp_path):
    with pytest.raises(ShotlabError, match="w has 25 of the 60"):
        classes_apart(stored_rows(FC100, tmp_path), 31, 0)


def classes_drawn(features, monkeypatch):
    """A list that gets the set of classes of each draw of tasks."""
    drawn, draw = [], features.draw
    labels = np.concatenate([np.full(len(rows), n) for n, rows in enumerate(features.classes)])

    def noted(*arguments):
        episodes = draw(*arguments)
        drawn.append({*labels[episodes.support].flat, *labels[episodes.query].flat})
        return episodes

    monkeypatch.setattr(features, "draw", noted)
    return drawn


def test_w_never_meets_the_classes_that_alpha_and_the_controllers_learn_from(features, monkeypatch):
    drawn, search = classes_drawn(features, monkeypatch), SearchJob(features, APART, 3)
    for step in range(4):
        search.step(step)
    of_w, of_alpha = set.union(*drawn[::2]), set.union(*drawn[1::2])
    assert len(of_w) == len(of_alpha) == 3
    assert not of_w & of_alpha
    assert sum(map(len, search.w_fold)) == sum(map(len, features.classes)) / 2

    drawn.clear()
    controllers = ControllerJob(features, search.network, CONTROL, 3)
    controllers.step(0)
    own_alpha_gain(controllers, 1)
    assert set.union(*drawn) == of_alpha


def test_a_uniform_alpha_leaves_w_the_same_classes_as_a_searched_one(features):
    searched, uniform = (
        SearchJob(features, APART.changed({"alpha_update": update}), 1).w_fold.names
        for update in ("first_order", "none")
    )
    assert searched == uniform


def test_with_images_apart_the_controllers_learn_from_every_image(features):
    job = ControllerJob(features, SearchJob(features, SEARCH, 0).network, CONTROL, 0)
    assert job.classes is features.classes
