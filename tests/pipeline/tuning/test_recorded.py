"""Studies that are seen from their records alone: in optuna-dashboard, and as a figure."""

import io
import shutil
from pathlib import Path
from unittest import mock

import optuna
import pytest
from matplotlib.tri import TriContourSet
from werkzeug.test import Client

from shotlab.core.storage import read_json, write_json
from shotlab.pipeline.commands.ui import serve_studies
from shotlab.pipeline.tuning.stores import open_store
from shotlab.report.studies import figure

COMMITTED = Path(__file__).parents[2] / "support" / "studies"
JOURNAL = Path("tracking/optuna.log")
ACCURACY, ERROR = "accuracy.json", "error.json"


def served():
    """The studies that `shotlab ui --studies` gives the dashboard, by name."""
    with mock.patch("socketserver.BaseServer.serve_forever", autospec=True) as serve:
        serve_studies(0)
    (server,) = serve.call_args[0]
    assert server.server_address[0] == "127.0.0.1"
    listed = Client(server.get_app()).get("/api/studies").json["study_summaries"]
    names, storage = [one["study_name"] for one in listed], open_store(JOURNAL).storage
    return {name: optuna.load_study(study_name=name, storage=storage) for name in names}


@pytest.mark.parametrize("name", [ACCURACY, ERROR])
def test_a_clone_shows_each_committed_study_with_its_winner(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("results").mkdir()
    record = read_json(path := Path(shutil.copy(COMMITTED / name, "results")), "record")
    for trials in (record["trials"][:5], record["trials"], record["trials"]):  # It was extended.
        write_json(path, "record", record | {"trials": trials})
        ((title, study),) = served().items()
        assert title == f"{record['study']} (from results)"
        assert [(one.params, one.value, one.state.name.lower()) for one in study.trials] == [
            (one["values"], one["score"], one["state"]) for one in trials
        ]
        assert study.best_trial.number == record["winner"]


def test_a_study_that_ran_in_this_lab_is_shown_once_as_it_ran(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results").mkdir()
    name = read_json(Path(shutil.copy(COMMITTED / ACCURACY, "results")), "record")["study"]
    optuna.create_study(storage=open_store(JOURNAL).storage, study_name=name)
    assert list(served()) == [name]


def test_the_figure_has_the_best_so_far_the_importances_and_a_contour():
    record = read_json(COMMITTED / ERROR, "record")
    history, importances, scores, _ = figure(record).axes
    assert set(history.lines[0].get_ydata()) == {record["trials"][0]["score"]}  # The lowest.
    assert [bar.get_width() for bar in importances.patches] == [*record["importances"].values()]
    assert any(isinstance(one, TriContourSet) for one in scores.collections)
    (star,) = (line for line in scores.lines if line.get_marker() == "*")
    assert star.get_xydata().tolist() == [[0.015, 0.01]]
    assert figure({"stage": "tune"}) is None


@pytest.mark.parametrize("names", [["kind"], ["kind", "shot"]])
def test_a_short_study_with_choices_and_a_diverged_trial_is_shown(tmp_path, monkeypatch, names):
    space = {
        "kind": {"choices": ["a", "b"], "log": False},
        "shot": {"choices": [], "low": 1, "high": 5, "log": True},
    }
    rows = [("complete", 1.0, "a", 1), ("diverged", None, "b", 2), ("complete", 2.0, "b", 5)]
    record = {"study": "$a", "winner": 2, "importances": {}}
    record["params"] = {"tune": {"space": {name: space[name] for name in names}}}
    record["trials"] = [
        {
            "number": n,
            "state": state,
            "score": score,
            "values": dict(zip(names, rest, strict=False)),
        }
        for n, (state, score, *rest) in enumerate(rows)
    ]
    (drawing := figure(record)).savefig(io.BytesIO(), format="raw", dpi=20)
    assert [label.get_text() for label in drawing.axes[-1].get_xticklabels()] == ["a", "b"]
    monkeypatch.chdir(tmp_path)
    write_json(Path("results/tune.json"), "record", record)
    assert served()["$a (from results)"].best_params["kind"] == "b"
