import json
from functools import partial

import numpy as np
import pytest

from shotlab.core.storage import (
    atomic,
    exclusive,
    map_array,
    read_arrays,
    read_json,
    write_arrays,
    write_json,
)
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


@pytest.mark.parametrize("kind", ["classifier", "model", "sparse", "posterior", "images"])
def test_a_change_to_any_byte_of_the_arrays_or_to_a_name_is_noticed(tmp_path, kind):
    header, arrays = {"classes": ["good", "0" * 64]}, {"w": np.arange(1, 9, dtype=np.uint8)}
    for name in ("again", "file"):
        write_arrays(path := tmp_path / name, kind, header, arrays)
    whole = path.read_bytes()
    assert whole == (tmp_path / "again").read_bytes()
    assert read_arrays(path, kind)[0] == header
    assert map_array(path, kind, "w", np.uint8).tolist() == arrays["w"].tolist()
    for at in [whole.index(b"good"), *range(len(whole) - 8, len(whole))]:
        path.write_bytes(whole[:at] + b"f" + whole[at + 1 :])
        for read in (read_arrays, partial(map_array, name="w", dtype=np.uint8)):
            with pytest.raises(ShotlabError, match="is damaged"):
                read(path, kind)


def test_an_output_is_claimed_by_one_run_at_a_time_under_any_name(tmp_path):
    (link := tmp_path / "link").symlink_to(path := tmp_path / "output")
    with exclusive(path), pytest.raises(ShotlabError, match="Another run"), exclusive(link):
        pass
    with exclusive(link), exclusive(tmp_path / "another"):
        pass
    assert [*tmp_path.iterdir()] == [link]
