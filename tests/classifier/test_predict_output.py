"""`--output`: nothing of the user's is lost, and finished rows outlast an interruption."""

import gc
import os
import weakref

import pytest
from photos import class_folders, photo, shotlab

from shotlab import __version__
from shotlab.classifier import Classifier
from shotlab.classifier.layered.network import LayeredNetwork


@pytest.fixture
def queries(tmp_path):
    return class_folders(tmp_path / "new", numbers=range(10, 20))


class Watch:
    """Counts the images that the network labels, and calls `before` ahead of each batch."""

    def __init__(self, monkeypatch):
        self.count, self.before, forward = 0, lambda: None, LayeredNetwork.forward

        def counting(network, images):
            self.before()
            self.count += len(images)
            self.last = images
            return forward(network, images)

        monkeypatch.setattr(LayeredNetwork, "forward", counting)

    def interrupted(self, *words):
        def stop():
            if self.count == 16:
                raise KeyboardInterrupt

        self.count, self.before = 0, stop
        assert shotlab(*words).exit_code
        self.count, self.before = 0, lambda: None


@pytest.fixture
def watch(monkeypatch):
    return Watch(monkeypatch)


def test_the_same_command_goes_on_after_an_interruption(saved, queries, tmp_path, watch, caplog):
    words, table = ["predict", "--model", saved, queries], tmp_path / "labels.csv"
    watch.interrupted(*words, "--output", table)
    (unfinished,) = tmp_path.glob("*.csv")
    assert f"rows are in {unfinished}" in caplog.text
    with unfinished.open("a") as file:  # As a kill in the middle of a row leaves it.
        file.write(f"{queries}/green/16.png,green,0.")
    assert shotlab(*words, "--output", table).exit_code == 0
    assert watch.count == 30 - 16
    assert table.read_text() == shotlab(*words).stdout
    assert list(tmp_path.glob("*.csv")) == [table]


def test_rows_are_on_disk_while_the_command_runs_so_a_kill_loses_none(
    saved, queries, tmp_path, watch
):
    lines = []
    watch.before = lambda: lines.append(next(tmp_path.glob("*.csv")).read_text().count("\n"))
    shotlab("predict", "--model", saved, queries, "--output", tmp_path / "labels.csv")
    assert lines == [1, 9, 17, 25]


def test_no_row_is_kept_for_another_classifier_or_a_changed_image(saved, queries, tmp_path, watch):
    words, table = ["predict", "--model", saved, queries], tmp_path / "labels.csv"
    watch.interrupted(*words, "--output", table)
    (unfinished,) = tmp_path.glob("*.csv")
    (queries / "blue" / "10.png").unlink()
    while (queries / "blue" / "11.png").stat().st_ctime_ns <= unfinished.stat().st_mtime_ns:
        photo(0, 5).save(queries / "blue" / "11.png")
    shotlab(*words, "--output", table)
    assert watch.count == 15
    assert sorted(table.read_text().split()) == sorted(shotlab(*words).stdout.split())
    watch.interrupted(*words, "--output", table)
    Classifier.load(saved).extend([photo(3, 0)], ["yellow"]).save(saved)
    shotlab(*words, "--output", table)
    assert watch.count == 29


@pytest.mark.parametrize("added", [(",checked", ",yes"), ("", ",yes")])
def test_predictions_to_which_a_column_was_added_are_not_overwritten(
    saved, queries, tmp_path, added
):
    words = ["predict", "--model", saved, queries, "--output", table := tmp_path / "labels.csv"]
    for option in (["--unknown-below", 0.5, "--false-rejects", 0.1], []):
        assert shotlab(*words, *option).exit_code == 0
    lines = table.read_text().splitlines()
    table.write_text(edited := "\n".join([lines[0] + added[0], lines[1], lines[2] + added[1]]))
    assert "no column added" in str(shotlab(*words).exception)
    assert table.read_text() == edited


def test_no_command_waits_on_a_named_pipe(tiny, support, saved, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.onnx")
    (link := tmp_path / "link").symlink_to(pipe)
    for output in (pipe, link):
        for words in (
            ["fit", support, "--model", tiny],
            ["export", saved],
            ["export", saved, "--format", "mlflow"],
            ["predict", "--model", saved, support],
        ):
            assert "another --output" in str(shotlab(*words, "--output", output).exception)
    assert pipe.is_fifo()


def test_no_batch_of_pixels_outlives_the_next(saved, queries, watch):
    batches, alive = [], []

    def note():
        if watch.count:
            batches.append(weakref.ref(watch.last.untyped_storage()))
        gc.collect(0)
        alive.append(sum(batch() is not None for batch in batches))

    watch.before = note
    assert shotlab("predict", "--model", saved, queries, queries).exit_code == 0
    assert len(alive) == 8
    assert 1 <= max(alive) <= 2


def test_the_version_is_shown():
    assert shotlab("--version").stdout == f"shotlab {__version__}\n"
