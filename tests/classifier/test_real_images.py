"""Images as cameras, scanners and editors save them."""

import struct
import zlib

import numpy as np
import pytest
import torch
from photos import SIDE, photo
from PIL import Image, ImageCms

from shotlab.inputs.batches import BATCH, batches
from shotlab.inputs.images import UnreadableError, opened, read

CLEAN = photo(0, 0, (96, 64))
GREY = CLEAN.convert("L")
ORIENTATION = 0x0112
# What a camera stores, for each value of the tag that tells a viewer how to undo it.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
LOSSY = 3


def difference(source, clean=CLEAN):
    expected = np.asarray(clean.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    return np.abs(read(source, SIDE).astype(int) - expected).mean()


def saved(image, path, **options):
    image.save(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["png", "tiff", "bmp"])
def test_a_lossless_format_gives_the_same_pixels(tmp_path, suffix):
    assert difference(saved(CLEAN, tmp_path / f"a.{suffix}")) == 0


@pytest.mark.parametrize("suffix", ["jpg", "webp", "heic", "avif"])
def test_a_lossy_format_gives_nearly_the_same_pixels(tmp_path, suffix):
    assert difference(saved(CLEAN, tmp_path / f"a.{suffix}", quality=95)) < LOSSY


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp", "heic"])
def test_exif_rotation_is_undone_once(tmp_path, suffix, orientation):
    exif, turned = Image.Exif(), CLEAN.transpose(STORED[orientation])
    exif[ORIENTATION] = orientation
    options = {} if suffix == "tiff" else {"quality": 95}
    path = saved(turned, tmp_path / f"a.{suffix}", exif=exif.tobytes(), **options)
    assert difference(path) < LOSSY < difference(turned)
    with Image.open(path) as image:
        assert difference(image) < LOSSY


@pytest.mark.parametrize(
    ("image", "suffix", "clean"),
    [
        (GREY, "png", GREY),
        (GREY.convert("LA"), "png", GREY),
        (GREY.convert("1"), "tiff", GREY.convert("1")),
        (CLEAN.quantize(), "png", CLEAN.quantize()),
        (CLEAN.convert("RGBA"), "png", CLEAN),
        (CLEAN.convert("CMYK"), "tiff", CLEAN),
        (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "png", GREY),
        (Image.fromarray((np.asarray(GREY).astype(int) * 257).astype(">u2")), "tiff", GREY),
        (Image.fromarray(np.asarray(GREY).astype(np.float32) / 255), "tiff", GREY),
    ],
    ids=lambda value: getattr(value, "mode", value),
)
def test_every_mode_gives_the_same_pixels(tmp_path, image, suffix, clean):
    assert difference(saved(image, tmp_path / f"a.{suffix}"), clean) == 0


def test_a_malformed_tag_beside_the_orientation_does_no_harm(tmp_path):
    orientation = struct.pack(">HHIHH", ORIENTATION, 3, 1, 6, 0)
    resolution_as_text = struct.pack(">HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x02" + orientation + resolution_as_text + bytes(4)
    path = saved(CLEAN.transpose(STORED[6]), tmp_path / "a.jpg", exif=exif, quality=95)
    assert difference(path) < LOSSY


def test_a_cmyk_jpeg_is_not_inverted(tmp_path):
    assert difference(saved(CLEAN.convert("CMYK"), tmp_path / "a.jpg", quality=95)) < LOSSY


def png(path, width, height, depth, content):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(content)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)
    return path


def test_sixteen_bit_colour_gives_the_same_pixels(tmp_path):
    deep = (np.asarray(CLEAN).astype(int) * 257).astype(">u2")
    content = b"".join(b"\0" + row.tobytes() for row in deep)
    assert difference(png(tmp_path / "a.png", *CLEAN.size, 16, content)) == 0


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_what_is_transparent_is_white_whatever_colour_it_hides(tmp_path, mode):
    hidden, shown = CLEAN.quantize(200), CLEAN.quantize(200).convert("RGB")
    hidden.paste(255, (0, 0, 30, 64))
    hidden.putpalette((hidden.getpalette() + [0] * 768)[:768])
    hidden.info["transparency"] = 255
    shown.paste("white", (0, 0, 30, 64))
    assert difference(saved(hidden.convert(mode), tmp_path / "a.png"), shown) == 0


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")
    red, green, blue = CLEAN.split()
    stored = Image.merge("RGB", (green, red, blue))
    assert difference(saved(stored, tmp_path / "a.png", icc_profile=swapped)) < 1
    assert difference(saved(CLEAN, tmp_path / "b.png", icc_profile=b"nonsense")) == 0


@pytest.mark.parametrize("size", [(40, 300), (3000, 2000)])
def test_any_size_gives_the_same_picture(tmp_path, size):
    assert difference(saved(photo(0, 0, size), tmp_path / "a.jpg", quality=95)) < LOSSY


@pytest.mark.parametrize("size", [(400, 40), (40, 400)])
def test_no_edge_is_cropped(size):
    image = Image.new("RGB", size, "white")
    image.paste("black", (2, 2, size[0] - 2, size[1] - 2))
    square = read(image, SIDE)
    middle = SIDE // 2
    assert square[[0, -1, middle, middle], [middle, middle, 0, -1]].min() > 20
    assert square[middle, middle].max() == 0


def test_tensors_and_arrays_are_read_in_either_layout_and_range():
    array = np.array(CLEAN)
    planes = torch.tensor(array).permute(2, 0, 1)
    for source in (array, array / 255, planes, planes / 255, planes.numpy(), torch.tensor(array)):
        assert difference(source) == 0
    with pytest.raises(UnreadableError, match="between 0 and 1"):
        read(planes / 64 - 2, SIDE)
    with pytest.raises(UnreadableError, match="channels"):
        read(torch.zeros(8, 8, 8), SIDE)


@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
@pytest.mark.parametrize("suffix", ["jpg", "png", "heic"])
def test_a_file_that_is_cut_short_is_named(tmp_path, suffix, kept):
    path = saved(CLEAN, tmp_path / f"cut.{suffix}", quality=95)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UnreadableError, match=f"cut.{suffix}"):
        read(path, SIDE)


@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_and_a_phones_are_not(tmp_path, side):
    with pytest.raises(UnreadableError, match="250,000,000 pixels"):
        read(png(tmp_path / "huge.png", side, side, 8, b""), SIDE)
    with opened(png(tmp_path / "phone.png", 16_320, 12_240, 8, b"")) as image:
        assert image.width == 16_320


def test_only_two_batches_are_read_ahead_of_their_use():
    taken = []
    stream = batches((taken.append(number) or CLEAN for number in range(1000)), SIDE)
    for number, _ in zip(range(1, 4), stream, strict=False):
        assert len(taken) == (number + 1) * BATCH
