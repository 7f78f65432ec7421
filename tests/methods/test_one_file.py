"""CONTRIBUTING.md's method and data set, each added as that page says."""

import contextlib
import re
import shutil
import sys

import pandas as pd
import pytest
from projects import ONLY_BASELINES, ROOT, new_project, plan_of, run_all, run_report

import shotlab.methods
from shotlab.core import code
from shotlab.core.storage import read_json
from shotlab.datasets.table import DATASETS
from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores
from shotlab.pipeline import plan, registry

PAGE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
METHOD, DATASET = re.findall(r"```python\n# \S+\n(.*?)```", PAGE, re.S)
CHANGES = ONLY_BASELINES | {
    "datasets": ["stripes"],
    "data": {"stripes": {"size": 16}},
    "methods.main": ["resnet12", "quiet"],
    "quiet": {"steps": 4, "filters": 4},
}
RECORDS = "results/demo/quiet/stripes"


@pytest.fixture(autouse=True)
def stripes(monkeypatch):
    exec(DATASET, names := {})
    monkeypatch.setitem(DATASETS, "stripes", names["STRIPES"])


def test_a_method_in_one_file_is_tuned_trained_scored_and_judged(tmp_path):
    assert len(METHOD.splitlines()) < 60
    shutil.copytree(ROOT / "plugins", new_project(tmp_path, CHANGES) / "plugins")
    (tmp_path / "plugins/quiet.py").write_text(METHOD)
    stages = {stage.name for stage in plan_of(run_report(run_all(tmp_path)))}
    assert stages == {"download", "pretrain", "evaluate", "tune_quiet", "quiet", "evaluate_quiet"}
    study = read_json(tmp_path / RECORDS / "tune_quiet.json", "record")
    trained = read_json(tmp_path / RECORDS / "seed-0/quiet.json", "record")
    assert len({trial["values"]["penalty"] for trial in study["trials"]}) == 3
    assert study["trials"][study["winner"]]["values"].items() < trained["params"]["quiet"].items()

    report = tmp_path / "reports/demo"
    results = pd.read_csv(report / "results.csv").set_index(["method", "shot"])
    claims = pd.read_csv(report / "claims.csv").query("claim == 'quiet_vs_resnet12'")
    gains = results["mean"]["quiet"] - results["mean"]["resnet12"]
    assert list(claims["measured"]) == pytest.approx([*gains], abs=1e-3)
    assert claims["paper"].isna().all()
    assert "not run" not in set(claims["verdict"])
    assert "Small features help" in (report / "README.md").read_text(encoding="utf-8")

    counts = read_json(tmp_path / "results/demo/stripes/download.json", "record")["counts"]
    assert counts["val"] == dict.fromkeys(map(str, range(3, 20, 3)), 40)
    assert set(results["dataset"]) == {"stripes"}

    folder = tmp_path / "artifacts/demo/quiet/stripes/seed-0/quiet"
    episodes = shotlab.benchmark(
        folder.parents[3] / "stripes/data", split="test", queries=5, episodes=4
    )
    scores = Scores.load(tmp_path / RECORDS / "seed-0/scores/quiet.json")
    (series,) = [one for one in scores.series if (one.split, one.shot) == ("test", 1)]
    with contextlib.chdir(tmp_path):
        found = shotlab.evaluate(shotlab.load(folder), episodes)
    assert series.values == pytest.approx(found.accuracies, abs=1e-3)
    with contextlib.chdir(folder), pytest.raises(ShotlabError, match=r"the file plugins/quiet\.py"):
        shotlab.load(folder)


def test_the_same_file_works_among_shotlabs_own_methods(tmp_path, monkeypatch, request):
    """In a copy of the package, of which only that file is imported."""
    package = shutil.copytree(code.PACKAGE, tmp_path / "shotlab")
    (package / "methods/quiet.py").write_text(METHOD)
    for module in (registry, code, plan):
        monkeypatch.setattr(module, "PACKAGE", package)
    folders = [*shotlab.methods.__path__, str(package / "methods")]
    monkeypatch.setattr(shotlab.methods, "__path__", folders)
    request.addfinalizer(lambda: sys.modules.pop("shotlab.methods.quiet"))
    lab = run_all(new_project(tmp_path / "lab", CHANGES | {"methods.main": ["quiet"]}))
    assert Scores.load(lab / RECORDS / "seed-0/scores/quiet.json").method == "quiet"
    assert package / "methods/quiet.py" in plan_of(lab)[-1].code
