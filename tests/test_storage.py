import json

import numpy as np
import pytest

from shotlab.core.storage import atomic, read_arrays, read_json, write_arrays, write_json
from shotlab.errors import ShotlabError


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path):
    def write_half():
        with atomic(tmp_path / "result") as scratch:
            scratch.write_text("ha")
            raise OSError("disk full")

    (tmp_path / "result").write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_a_truncated_file_is_not_taken_for_a_result(tmp_path):
    write_arrays(tmp_path / "model", "model", {}, {"w": np.ones(100)})
    write_json(tmp_path / "scores", "scores", {"values": [1, 2, 3]})
    for kind, read in (("model", read_arrays), ("scores", read_json)):
        (tmp_path / kind).write_bytes((tmp_path / kind).read_bytes()[:-5])
        with pytest.raises(ShotlabError, match=f"not a whole shotlab {kind}"):
            read(tmp_path / kind, kind)


def test_another_kind_or_a_later_version_is_refused(tmp_path):
    (tmp_path / "file").write_text(json.dumps({"format": "shotlab/scores", "version": 99}))
    with pytest.raises(ShotlabError, match=r"version 99.*Upgrade"):
        read_json(tmp_path / "file", "scores")
    with pytest.raises(ShotlabError, match="not a shotlab record"):
        read_json(tmp_path / "file", "record")


def test_arrays_get_the_permissions_of_any_new_file(tmp_path):
    (tmp_path / "plain").touch()
    write_arrays(tmp_path / "arrays", "model", {}, {"a": np.zeros(1)})
    assert (tmp_path / "arrays").stat().st_mode == (tmp_path / "plain").stat().st_mode
