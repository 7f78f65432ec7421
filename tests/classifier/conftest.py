import shutil
from pathlib import Path

import pytest
from photos import class_folders

from shotlab.classifier import Classifier


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are made, but saved as empty files. Rendering is most of a report's time."""
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch()
    )


@pytest.fixture(scope="session")
def fitted_once(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    Classifier(tiny).fit(class_folders(folder / "support")).save(folder / "parts.safetensors")
    return folder


@pytest.fixture
def saved(fitted_once, support, tmp_path):
    """A test's own copy of a classifier of the images in `support`."""
    shutil.copytree(fitted_once, tmp_path, dirs_exist_ok=True)
    return tmp_path / "parts.safetensors"
