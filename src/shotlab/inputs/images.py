"""The one reader of images: files, their bytes, PIL images, tensors and arrays."""

import io
import re
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from shotlab.errors import ShotlabError
from shotlab.inputs.crop import Crop, Size, region

if TYPE_CHECKING:  # Listing images should not wait for torch to load.
    from torch import Tensor

# An array of bytes with one axis is a file's content.
Source: TypeAlias = "Path | Image.Image | Tensor | np.ndarray"

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
MAX_PIXELS = 250_000_000
# How many faults a message lists.
NAMED = 10
FULL_BITS = 16
# A few values above the range are highlights, and become white. More mean another range.
MOST_CLIPPED = 0.01
DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow's own limit refuses a phone's 200 megapixels.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
_FILTERING = threading.Lock()  # The filters of `warnings` are shared by all threads.


class UnreadableError(ShotlabError):
    """One image cannot be used. The others may be fine."""


def refuse(faults: list[UnreadableError]) -> None:
    """Raise one error that names the unreadable images, if there are any."""
    if faults:
        raise UnreadableError(f"{listing(faults)}\nReplace or remove each such image.")


def listing(lines: Sequence[object]) -> str:
    """The first few, and how many more there are."""
    more = [f"… and {len(lines) - NAMED} more."] * (len(lines) > NAMED)
    return "\n".join([*map(str, lines[:NAMED]), *more])


def read(source: Source, side: int, bits: int = FULL_BITS, crop: Crop | None = None) -> np.ndarray:
    """The image as a viewer shows it, or its `crop`, squashed to (side, side, RGB) bytes.

    `bits` says how many of a 16-bit image's bits the camera uses.
    """
    return read_sized(source, side, bits, crop)[0]


def read_sized(source: Source, side: int, bits: int, crop: Crop | None) -> tuple[np.ndarray, Size]:
    """What `read` gives, and the size of the whole upright image."""
    with opened(source) as image:
        width, height = image.size
        if is_file(source) and crop is None:
            image.draft(None, (2 * side, 2 * side))  # A large JPEG decodes faster in part.
        profile, in_part = image.info.get("icc_profile"), image.size != (width, height)
        upright = _opaque(_upright(_eight_bit(source, image, bits), image))
        size = upright.size
        if in_part:
            sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            size = (height, width) if sideways else (width, height)
        seen = upright.crop(region(crop, size)) if crop else upright
        return np.asarray(_srgb(seen.resize((side, side), Image.Resampling.BICUBIC), profile)), size


def read_plain(source: Source, mode: str = "RGB", name: Path | None = None) -> np.ndarray:
    """The upright image at its own size, with no colour profile applied.

    Published data sets are defined so. `name` stands for a file's content in errors.
    """
    with opened(source, name) as image:
        return np.asarray(_upright(_eight_bit(source, image, FULL_BITS), image).convert(mode))


@contextmanager
def opened(source: Source, name: Path | None = None) -> Iterator[Image.Image]:
    """The image with only its header read. Any failure in the block names it."""
    try:
        if is_file(source):
            with _open(source) as image:
                yield _within_limit(image)
        else:
            yield _within_limit(source if isinstance(source, Image.Image) else _of_array(source))
    except Exception as error:  # A decoder may raise anything on a damaged file.
        kind = "file" if is_file(source) else type(source).__name__
        what = name or (source if isinstance(source, Path) else f"A given {kind}")
        raise UnreadableError(f"{what} cannot be read as an image: {_cause(error)}.") from None


def is_file(source: Source) -> bool:
    """Whether it is a path or a file's content, as opposed to pixels."""
    return isinstance(source, Path) or (isinstance(source, np.ndarray) and source.ndim == 1)


def sixteen_bit_peak(source: Source) -> int | None:
    """The largest value of a 16-bit image. None for any other, or if it cannot be read."""
    with suppress(UnreadableError), opened(source) as image:
        values = _sixteen_bit(source, image)
        if values is not None and _white_is_zero(image):
            return int(min(values.max(), 2**FULL_BITS - 1 - values.min()))
        return None if values is None else int(_colours(values).max())
    return None


def _open(source: Any) -> Image.Image:
    if isinstance(source, Path) and not source.is_file():
        raise ValueError("there is no such file")
    # Pillow warns of the sizes that `_within_limit` refuses.
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with _FILTERING, quiet:
        file = source if isinstance(source, Path) else io.BytesIO(source)
        return Image.open(file, formats=FORMATS)


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"it has more than {MAX_PIXELS:,} pixels, so shrink it"
    if isinstance(error, UnidentifiedImageError):
        return f"it is damaged, or is none of {', '.join(FORMATS)}"
    return str(error).strip().rstrip(".")


def _within_limit(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _channels_last(values: Any) -> np.ndarray:
    """Channels come first or last. Where both could hold, torch has them first and NumPy last."""
    if first := not isinstance(values, np.ndarray):
        values = (values.float() if values.is_floating_point() else values).numpy(force=True)
    values = np.atleast_3d(values)
    front, back = (values.shape[axis] in (1, 3, 4) for axis in (0, -1))
    if values.ndim != 3 or not (front or back):
        raise ValueError(f"its shape {values.shape} has no axis of 1, 3 or 4 channels at an end")
    if front and (first or not back):
        values = values.transpose(1, 2, 0)
    return values[..., 0] if values.shape[2] == 1 else values


def _of_array(given: Any) -> Image.Image:
    if (values := _channels_last(given)).dtype != np.uint8:
        top = 65535 if values.dtype == np.uint16 else 1 if values.dtype.kind in "fb" else 255
        values = _bytes(values, top)
    return Image.fromarray(values)


def _bytes(values: np.ndarray, top: int) -> np.ndarray:
    if not (values.min() >= -0.001 * top and values.max() <= 1.001 * top):
        raise ValueError(
            f"its {values.dtype} values run from {values.min():g} to {values.max():g}, and must "
            f"lie between 0 and {top}"
        )
    return (values.astype(np.float32) * (255 / top)).round().astype(np.uint8)


def _upright(pixels: Image.Image, image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also rewrites the other tags, and fails on a malformed one."""
    image.load()  # A TIFF turns itself here.
    turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return pixels if turn is None else pixels.transpose(turn)


def _eight_bit(source: Source, image: Image.Image, bits: int) -> Image.Image:
    """Pillow's `convert` would clip deep greys to white. Of deep colours it keeps the top byte."""
    if image.mode[0] in "IF" or bits < FULL_BITS:
        values = _sixteen_bit(source, image)
        if values is not None and _white_is_zero(image):  # Black ends either range.
            values = 2 ** (bits if values.max() < 2**bits else FULL_BITS) - 1 - values
        if values is not None:
            return Image.fromarray(_scaled(values, bits))
    if image.mode != "F":
        return image
    greys = _bytes(np.asarray(image), 1)
    return Image.fromarray(255 - greys if _white_is_zero(image) else greys)


def _white_is_zero(image: Image.Image) -> bool:
    """Whether it is a TIFF that stores its negative. Pillow undoes that only up to 8 bits."""
    return getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0


def _opaque(image: Image.Image) -> Image.Image:
    """What is transparent becomes white, as a viewer shows it."""
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    profiled = image.mode == "CMYK" and image.info.get("icc_profile")
    return image if profiled or image.mode in ("RGB", "L") else image.convert("RGB")


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Phones save Display P3 and printers CMYK. Viewers too ignore a profile that does not fit."""
    if profile:
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")  # type: ignore[return-value]
    return image.convert("RGB")


def _sixteen_bit(source: Source, image: Image.Image) -> np.ndarray | None:
    """(height, width) greys or (height, width, channels) colours. None for an 8-bit image.

    Pillow has no mode for deep colour, and decodes each value's top byte. The file is therefore
    decoded again as if its bytes came in the other order, which gives the bottom byte.
    """
    if not (isinstance(source, Image.Image) or is_file(source)):
        return values if (values := _channels_last(source)).dtype == np.uint16 else None
    if image.mode[0] == "I":
        return np.asarray(image)
    tiles = getattr(image, "tile", []) if is_file(source) else []
    if not (tiles and all(DEEP_COLOUR.fullmatch(_layout(tile)) for tile in tiles)):
        return None
    with _open(source) as other:
        other.tile = [_other_order(tile) for tile in tiles]  # type: ignore[attr-defined]
        return np.asarray(image).astype(np.uint16) << 8 | np.asarray(other)


def _colours(values: np.ndarray) -> np.ndarray:
    """The channels without the opacity, which spans all 16 bits whatever the camera."""
    return values[..., :3] if values.ndim == 3 else values


def _scaled(values: np.ndarray, bits: int) -> np.ndarray:
    """Bytes, from values that use so many of their 16 bits."""
    top, light = 2**bits - 1, _colours(values)
    if light.min() < 0 or light.max() >= 2**FULL_BITS:
        raise ValueError(
            f"its values run from {light.min()} to {light.max()}, and must lie between 0 and 65535"
        )
    if (light > top).mean() > MOST_CLIPPED:
        raise ValueError(
            f"its values reach {light.max()}, and {bits} bits end at {top}. Give the camera's "
            "depth as --bits"
        )
    scaled = (values.clip(max=top).astype(np.float32) * (255 / top)).round().astype(np.uint8)
    if light.shape != values.shape:
        scaled[..., 3] = values[..., 3] >> 8
    return scaled


def _layout(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _other_order(tile: Any) -> Any:
    layout = _layout(tile)
    big = layout[-1] == "B" or (layout[-1] == "N" and sys.byteorder == "big")
    other = layout[:-1] + ("L" if big else "B")
    return tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
