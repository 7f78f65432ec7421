"""The demo's synthetic data: characters drawn in the fonts that matplotlib ships."""

import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from shotlab.core.hashing import derive_seed
from shotlab.datasets.dataset import Dataset

FONTS = [
    f"{family}{style}.ttf"
    for family, styles in {
        "DejaVuSans": ("", "-Bold", "-Oblique"),
        "DejaVuSansMono": ("", "-Bold"),
        "DejaVuSerif": ("", "-Bold"),
        "STIXGeneral": ("", "Bol"),
    }.items()
    for style in styles
]
IMAGES_PER_CLASS = 80
HELD_OUT = 8
CANVAS = 48


def drawn(alphabet: str, *stands_for: str) -> Dataset:
    """No character may be another's mirror image: training and the test-time flip mirror them."""
    names = sorted(map(unicodedata.name, alphabet), key=derive_seed)
    val, test, train = names[:HELD_OUT], names[HELD_OUT : 2 * HELD_OUT], names[2 * HELD_OUT :]
    return Dataset(
        {"train": train, "val": val, "test": test},
        IMAGES_PER_CLASS,
        lambda _, names, size: {name: render(name, size) for name in names},
        stands_for=stands_for,
    )


def render(name: str, size: int) -> list[np.ndarray]:
    """The character with this Unicode name in random fonts, poses and colours, with noise."""
    generator = np.random.default_rng(derive_seed("glyph", name))
    images = []
    for _ in range(IMAGES_PER_CLASS):
        ink = _outline(unicodedata.lookup(name), FONTS[generator.integers(len(FONTS))])
        if generator.random() < 0.5:
            ink = ImageOps.mirror(ink)
        right, down = generator.uniform(-4, 4, 2)
        ink = ink.rotate(
            generator.uniform(-15, 15), Image.Resampling.BILINEAR, translate=(right, down)
        )
        cover = np.asarray(ink.resize((size, size), Image.Resampling.BILINEAR))[..., None] / 255
        paper, pen = generator.uniform(0, 100, 3), generator.uniform(155, 255, 3)
        pixels = paper + cover * (pen - paper) + generator.normal(0, 10, (size, size, 3))
        images.append(pixels.clip(0, 255).astype(np.uint8))
    return images


@cache
def _outline(character: str, font: str) -> Image.Image:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", font)
    face = ImageFont.truetype(path, 40, layout_engine=ImageFont.Layout.BASIC)
    left, top, right, bottom = face.getbbox(character)
    corner = (CANVAS - left - right) / 2, (CANVAS - top - bottom) / 2
    image = Image.new("L", (CANVAS, CANVAS))
    ImageDraw.Draw(image).text(corner, character, fill=255, font=face)
    return image


GLYPHS = drawn("ABCDEFGHJKLMNPQRSTUVWXYZabefghijkmnrty23456789", "fc100", "cifar_fs")
SYMBOLS = drawn("ΓΔΘΞΠΣΦΨΩαβγδεζηθλμξπστφψωБДЖЦЧШЫЮЯ#%&?@§£¥±÷¶", "mini_imagenet")
