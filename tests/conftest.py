import os
import sys

import numpy as np
import pytest
import torch
from filelock import FileLock
from helpers import PRETRAIN, VALIDATION, blobs
from photos import class_folders, transformers_model
from server import serving

from shotlab.classifier import Classifier
from shotlab.methods.metadapt.features import StemFeatures
from shotlab.models.network import PretrainedNetwork
from shotlab.training.device import Hardware
from shotlab.training.seeding import seeded
from shotlab.training.validation import Validation

os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT", "DVC_EXP_NAME", "OPTUNA_STORAGE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(sys, "path", sys.path.copy())  # Plug-ins come from each test's project.
    for name in [name for name in sys.modules if name.partition(".")[0] == "plugins"]:
        del sys.modules[name]
    with seeded(0):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def validation():
    return Validation(blobs(seed=1), VALIDATION, Hardware())


@pytest.fixture
def pretrained():
    """Untrained, but with batch norms that are far from the identity."""
    network = PretrainedNetwork(PRETRAIN)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.weight.uniform_(0.5, 1.5)
                module.bias.normal_(0, 0.2)
                module.momentum = 1.0
        network(torch.tensor(blobs().images))
    return network.eval()


@pytest.fixture
def features(pretrained, validation, tmp_path):
    return StemFeatures(pretrained, blobs(), validation, 2, tmp_path / "features.npy")


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """An untrained DINOv2, which is enough to tell colours apart."""
    with seeded(0):
        return transformers_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def support(tmp_path):
    return class_folders(tmp_path / "support")


@pytest.fixture
def saved(tiny, support, tmp_path):
    Classifier(tiny).fit(support).save(tmp_path / "parts.safetensors")
    return tmp_path / "parts.safetensors"


@pytest.fixture(scope="session")
def trained_lab(tmp_path_factory):
    """The whole demo at a few steps a stage, with its report. Copy it before you change it.

    The workers of one test run share it.
    """
    from projects import new_project, run_all, run_script

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.getenv("PYTEST_XDIST_WORKER") else base) / "trained_lab"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "reports" / "demo" / "README.md").exists():
            run_script(run_all(new_project(folder)), "report")
    return folder
