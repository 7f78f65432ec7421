import collections
import datetime
import pickle

import numpy as np
import pytest

from shotlab.datasets.pickles import read_pickle
from shotlab.errors import ShotlabError


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_and_plain_containers_load(tmp_path, protocol):
    content = {
        "images": np.arange(256, dtype=np.uint8).reshape(4, 8, 8),
        "rows": collections.defaultdict(list, {b"n01": [np.int64(3), 4]}),
        "rest": collections.OrderedDict(a=(1.5, None), b={"x"}),
    }
    (tmp_path / "p").write_bytes(pickle.dumps(content, protocol))
    images, rows, rest = read_pickle(tmp_path / "p", *content)
    np.testing.assert_array_equal(images, content["images"], strict=True)
    assert (rows, rest) == (content["rows"], content["rest"])


def test_a_python_2_pickle_loads(tmp_path):
    (tmp_path / "p").write_bytes(
        b"\x80\x02}U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b"
        b"\x87R(K\x01K\x03\x85cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xff"
        b"J\xff\xff\xff\xffK\x00tb\x89U\x03\x01\x80\xfftbs."
    )
    assert read_pickle(tmp_path / "p", "data")[0].tolist() == [1, 128, 255]


def test_a_pickle_that_would_run_code_is_refused_before_it_does(tmp_path):
    marker = tmp_path / "marker"
    (tmp_path / "p").write_bytes(pickle.dumps({"data": Calls(open, str(marker), "w")}))
    with pytest.raises(ShotlabError, match=r"refused: it names _?io\.open"):
        read_pickle(tmp_path / "p", "data")
    assert not marker.exists()


@pytest.mark.parametrize(
    "value",
    [
        datetime.date(2020, 1, 1),
        Calls(eval, "1"),
        Calls(np.load, "file"),
        Calls(np.ndarray, (1,), "O"),
        np.array([None]),
    ],
    ids=["date", "eval", "numpy function", "bare ndarray", "object array"],
)
def test_anything_else_is_refused(tmp_path, value):
    (tmp_path / "p").write_bytes(pickle.dumps({"data": value}))
    with pytest.raises(ShotlabError, match="is refused"):
        read_pickle(tmp_path / "p", "data")
