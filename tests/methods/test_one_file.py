"""docs/extending.md's method and data set, each added to a copy of the source as that page says."""

import os
import re

import pandas as pd
import pytest
from projects import MAIN_PATH, ROOT, command, dvc_stages, logged, new_project

from shotlab.core.storage import read_json

SOURCES = re.findall(
    r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S
)
ENTRIES = {
    "methods": ("quiet", "    bsmall.PAPER,", "quiet.PAPER,"),
    "datasets": ("stripes", "DATASETS = {", '"stripes": stripes.STRIPES,'),
}
CHANGES = MAIN_PATH | {
    "datasets": ["stripes"],
    "data": {"stripes": {"size": 16}},
    "methods.main": ["resnet12", "quiet"],
    "methods.first_dataset": [],
    "quiet": {"steps": 4},
}

# All in one process, which imports the copy.
RUN = """
from pathlib import Path
from projects import plan_of, run_stages, without_figures
from shotlab.pipeline.graph.dvc_file import renew

renew(plan_of(Path()), prune=True)
with without_figures():
    run_stages(Path())
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = new_project(tmp_path_factory.mktemp("lab"), CHANGES, dvc=True)
    for path, source in SOURCES:
        (folder / path).write_text(source)
    for package, (module, table, entry) in ENTRIES.items():
        file = folder / "src/shotlab" / package / "table.py"
        text = file.read_text().replace(table, table + entry)
        file.write_text(f"from shotlab.{package} import {module}\n{text}")
    path = f"PYTHONPATH=src{os.pathsep}{ROOT / 'tests/support'}"
    command(folder, "env", path, "python", "-c", RUN)
    return folder, [name.partition("@")[0] for name, *_ in dvc_stages(folder)]


def test_a_method_in_one_file_is_tuned_trained_scored_and_judged(lab):
    folder, ran = lab
    assert {"tune_quiet", "quiet", "evaluate_quiet", "report"} < set(ran)
    assert "search" not in ran
    study = read_json(folder / "results/demo/quiet/stripes/tune_quiet.json", "record")
    trained = read_json(folder / "results/demo/quiet/stripes/seed-0/quiet.json", "record")
    assert len({trial["values"]["penalty"] for trial in study["trials"]}) == 3
    assert study["trials"][study["winner"]]["values"].items() < trained["params"]["quiet"].items()
    assert logged(folder, "tags.stage = 'quiet'")[1][0].info.status == "FINISHED"

    results = pd.read_csv(folder / "reports/demo/results.csv").set_index(["method", "shot"])["mean"]
    claims = pd.read_csv(folder / "reports/demo/claims.csv").query("claim == 'quiet_vs_resnet12'")
    assert list(claims["measured"]) == pytest.approx(
        [*results["quiet"] - results["resnet12"]], abs=1e-3
    )
    assert claims["paper"].isna().all()
    assert "not run" not in set(claims["verdict"])
    assert "Small features help" in (folder / "reports/demo/README.md").read_text()


def test_a_data_set_in_one_file_goes_through_the_pipeline(lab):
    counts = read_json(lab[0] / "results/demo/stripes/download.json", "record")["counts"]
    assert counts["val"] == dict.fromkeys(map(str, range(3, 20, 3)), 40)
    assert set(pd.read_csv(lab[0] / "reports/demo/results.csv")["dataset"]) == {"stripes"}
