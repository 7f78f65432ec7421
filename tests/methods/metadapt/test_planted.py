"""Small versions of the positive controls, and the checks' measurements on known effects."""

import pytest
import torch
from projects import ROOT

from shotlab.core.lab import Lab
from shotlab.data.params import EpisodeShape
from shotlab.methods.metadapt.controllers.inspection import adaptation_summary, own_alpha_gain
from shotlab.methods.metadapt.planted.families import family_of
from shotlab.methods.metadapt.planted.recipe import PositiveControl
from shotlab.report.metadapt.controls import judged
from shotlab.training.loop import Session, train

FEW = ["zero", "skip", "mean3", "conv1"]


def control(name, **entry):
    lab = Lab.read(ROOT / "profiles" / "demo.yaml")
    values = lab.values | {"positive_controls": {name: entry}}
    exact = lab.hardware.changed({"precision": "float32"})
    return PositiveControl(
        lab.model_copy(update={"values": values, "hardware": exact}), "", 0, name
    )


def outcome(recipe):
    """Whether each of its figures passes, and its last job."""
    models = {}
    for training in recipe.trainings():
        train(training.job, Session(keep_last=True))
        models[training.name] = recipe.save(training)
    return [passed for *_, passed in judged({"models": models})], training.job


def test_a_task_keeps_to_one_family_and_both_are_drawn():
    features = control("families").features
    tasks = features.tasks(features.classes, EpisodeShape(shot=2, queries=2), 40, 0)
    images = torch.cat([tasks.support, tasks.query], 1)
    each = family_of(images.flatten(0, 1)[:, None]).view(40, -1)
    assert (each == family_of(tasks.support)[:, None]).all()
    assert 10 < each[:, 0].sum() < 30


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "passes"), [(150, True), (5, False)])
def test_the_search_gets_rid_of_a_planted_useless_operation(steps, passes):
    search = {"steps": steps, "alpha_update": "first_order", "alpha_lr": 0.3}
    _, job = outcome(control("noise", search=search))
    assert (job.alpha.softmax(1)[:, -1].mean() < 0.02) == passes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("controllers", "passes"),
    [
        ({"steps": 100, "lr": 0.05}, True),
        ({"steps": 100, "lr": 0.3, "conditioned": True}, True),
        ({"steps": 5, "lr": 1e-9}, False),
    ],
)
def test_the_controllers_find_planted_families_and_the_checks_agree(controllers, passes):
    search = {"steps": 10, "block.operations": FEW, "alpha_lr": 0.01}
    found, job = outcome(
        control("families", search=search, controllers=controllers, test_episodes=60)
    )
    assert found == [passes, passes]
    assert (adaptation_summary(job, 3)["spread"] > 0.02) == passes
    gain, error = own_alpha_gain(job, 3)
    assert (gain > 2 * error) == passes


def test_noise_that_is_left_on_one_edge_fails_the_control():
    record = {"models": {"search": {"found": {"noise": [0.001] * 5 + [0.03]}}}}
    assert [passed for *_, passed in judged(record)] == [False]
