from pathlib import Path

import pytest


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are made, but saved as empty files. Rendering is most of a report's time."""
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch()
    )
