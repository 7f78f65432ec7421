"""10- and 12-bit data in 16-bit files."""

import struct
import zlib

import numpy as np
import pytest
from photos import SIDE, photo, rows, shotlab
from PIL import Image

from shotlab import benchmark
from shotlab.classifier import Classifier
from shotlab.core.lab import Splits
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import found_bits
from shotlab.inputs.images import UnreadableError, read
from shotlab.pipeline.own_data.images import OwnImages, examples_at


def deep(image, bits):
    return (np.asarray(image) / 255 * (2**bits - 1)).round().astype(np.uint16)


def grey_folders(root, bits, numbers=range(4)):
    for label in range(3):
        (root / str(label)).mkdir(parents=True)
        for number in numbers:
            values = deep(photo(label, number).convert("L"), bits)
            Image.fromarray(values).save(root / str(label) / f"{number}.tiff")
    return root


def colour_png(values):
    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2, 0, 0, 0)
    body = zlib.compress(b"".join(b"\0" + row.tobytes() for row in values.astype(">u2")))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + body, b"IEND")
    )


def colour_tiff(values, order, compressed):
    body = values.astype(f"{order}u2").tobytes()
    body = zlib.compress(body) if compressed else body
    height, width = values.shape[:2]
    tags = {256: width, 257: height, 258: 16, 259: 8 if compressed else 1, 262: 2, 273: 122}
    tags |= {277: 3, 278: height, 279: len(body)}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, x, 0) for tag, x in tags.items())
    mark = b"II" if order == "<" else b"MM"
    return mark + struct.pack(f"{order}HIH", 42, 8, len(tags)) + entries + bytes(4) + body


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize(
    "form",
    [
        colour_png,
        lambda values: colour_tiff(values, "<", False),
        lambda values: colour_tiff(values, ">", False),
        lambda values: colour_tiff(values, ">", True),
        lambda values: values,
    ],
)
def test_deep_colour_loses_no_level(tmp_path, form, bits):
    source = form(deep(image := photo(0, 0), bits))
    if isinstance(source, bytes):
        (tmp_path / "a").write_bytes(source)
        source = tmp_path / "a"
    assert found_bits([source]) == bits
    np.testing.assert_array_equal(read(source, SIDE, bits), read(image, SIDE))


@pytest.mark.parametrize("method", ["layers", "linear"])
def test_the_depth_is_found_stored_and_gives_the_answers_of_the_full_range(
    tiny, tmp_path, method, caplog
):
    answers = []
    for bits in (16, 12, 10):
        fitted = Classifier(tiny, method=method).fit(grey_folders(tmp_path / str(bits), bits))
        fitted.save(model := tmp_path / "model")
        new = grey_folders(tmp_path / f"new {bits}", bits, [9])
        answers.append(
            [row["confidence"] for row in rows(shotlab("predict", "--model", model, new))]
        )
        assert (f"read as {bits}-bit data" in caplog.text) == (bits < 16)
    assert answers[0] == answers[1] == answers[2] != []


def test_another_cameras_images_are_noticed_and_bits_puts_them_right(tiny, tmp_path, caplog):
    Classifier(tiny, bits=14).fit(grey_folders(tmp_path / "a", 14)).save(model := tmp_path / "m")
    expected = rows(shotlab("predict", "--model", model, grey_folders(tmp_path / "b", 14, [9])))
    for bits, sign, status in ((10, "nearly black", 0), (16, "14 bits end at 16383", 3)):
        words = ["predict", "--model", model, grey_folders(tmp_path / str(bits), bits, [9])]
        assert shotlab(*words).exit_code == status
        assert sign in caplog.text
        found = rows(shotlab(*words, "--bits", bits))
        assert [row["confidence"] for row in found] == [row["confidence"] for row in expected]
    assert caplog.text.count("nearly black") == 1
    with pytest.raises(ShotlabError, match="Give 8 to 16"):
        Classifier(tiny, bits=4).fit(tmp_path / "a")


def test_a_few_highlights_become_white_and_eight_bit_images_are_left_alone():
    values = np.full((SIDE, SIDE), 512, np.uint16)
    values[0, 0] = 4000
    assert read(values, SIDE, 10)[0, :2, 0].tolist() == [255, 128]
    with pytest.raises(UnreadableError, match="--bits"):
        read(values * 4, SIDE, 10)
    assert found_bits([photo(0, 0)]) == 16
    np.testing.assert_array_equal(read(photo(0, 0), SIDE, 10), read(photo(0, 0), SIDE))


def test_the_lab_and_benchmark_read_ten_bits_as_fit_does(tmp_path):
    found = [
        benchmark(grey_folders(tmp_path / str(bits), bits), way=3, queries=2, size=16).fingerprint
        for bits in (10, 16)
    ]
    assert found[0] == found[1]
    splits = Splits.model_construct(train=["0"], val=["1"], test=["2"])
    assert OwnImages(examples_at(tmp_path / "10"), splits, 16).load()[1] == found[0]


@pytest.mark.parametrize(("bits", "black"), [(16, 65535), (10, 1023), (10, 65535), (16, 1.0)])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_whose_white_is_zero_is_not_read_as_its_negative(tmp_path, bits, black, compression):
    grey = photo(0, 0).convert("L")
    values = black - deep(grey, bits) if black > 1 else 1 - np.asarray(grey, np.float32) / 255
    path = tmp_path / "a.tiff"
    Image.fromarray(values).save(path, tiffinfo={262: 0}, compression=compression)
    assert found_bits([path]) == bits
    np.testing.assert_array_equal(read(path, SIDE, bits), read(grey, SIDE))
