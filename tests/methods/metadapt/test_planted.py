"""Small versions of the positive controls, and the checks' measurements on known effects."""

import pytest
import torch
from projects import ROOT

from shotlab.core.lab import Lab
from shotlab.data.params import EpisodeShape
from shotlab.methods.metadapt import planted
from shotlab.methods.metadapt.controller_training import adaptation_summary, own_alpha_gain
from shotlab.methods.metadapt.planted import PLANTED, family_of, positive_control
from shotlab.report.metadapt.controls import judged
from shotlab.training.loop import Session, train
from shotlab.training.recipe import Run

FEW = ["zero", "skip", "mean3", "conv1"]


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    """The last step is kept, so validation decides nothing."""
    monkeypatch.setattr(planted, "VALIDATION", planted.VALIDATION.changed({"episodes": 2}))


def control(name, **entry):
    lab = Lab.read(ROOT / "profiles" / "demo.yaml")
    values = lab.values | {"positive_controls": {name: entry}}
    exact = lab.hardware.changed({"precision": "float32"})
    lab = lab.model_copy(update={"values": values, "hardware": exact})
    return Run(lab, positive_control(name), PLANTED, 0)


def outcome(run, known=()):
    """What each training found, unless that is `known` already, and the last job."""
    models = dict(known)
    for training in run.trainings():
        if training.name not in models:
            train(training.job, Session(keep_last=True))
            models[training.name] = run.save(training)
    return models, training.job


def test_a_task_keeps_to_one_family_and_both_are_drawn():
    features = next(control("families").trainings()).job.features
    tasks = features.tasks(features.classes, EpisodeShape(shot=2, queries=2), 40, 0)
    images = torch.cat([tasks.support, tasks.query], 1)
    each = family_of(images.flatten(0, 1)[:, None]).view(40, -1)
    assert (each == family_of(tasks.support)[:, None]).all()
    assert 10 < each[:, 0].sum() < 30


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "passes"), [(150, True), (2, False)])
def test_the_search_gets_rid_of_a_planted_useless_operation(steps, passes):
    search = {"steps": steps, "alpha_update": "first_order", "alpha_lr": 0.3}
    _, job = outcome(control("noise", search=search))
    assert (job.alpha.softmax(1)[:, -1].mean() < 0.02) == passes


def assert_found(passes, known=(), **controllers):
    search = {"steps": 10, "block.operations": FEW, "alpha_lr": 0.01}
    controllers |= {"validation_episodes": 20, "check_tasks": 30}
    run = control("families", search=search, controllers=controllers, test_episodes=60)
    models, job = outcome(run, known)
    assert [passed for *_, passed in judged({"models": models})] == [passes, passes]
    assert (adaptation_summary(job, 3)["spread"] > 0.02) == passes
    gain, error = own_alpha_gain(job, 3)
    assert (gain > 2 * error) == passes
    return models


@pytest.mark.slow
def test_both_kinds_of_controllers_find_planted_families_and_the_checks_agree():
    models = assert_found(True, steps=100, lr=0.05)
    assert_found(True, {"told": models["told"]}, steps=100, lr=0.3, conditioned=True)


@pytest.mark.slow
def test_controllers_that_learn_nothing_fail_the_control_and_the_checks():
    assert_found(False, steps=2, lr=1e-9)


def test_noise_that_is_left_on_one_edge_fails_the_control():
    record = {"models": {"search": {"found": {"noise": [0.001] * 5 + [0.03]}}}}
    assert [passed for *_, passed in judged(record)] == [False]
