import hashlib
import io
import pickle
import tarfile
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageCms, ImageOps
from server import WEB_PAGE

from shotlab.datasets import cifar100, glyphs, mini_imagenet
from shotlab.datasets.dataset import read_class_folders
from shotlab.datasets.download import Remote
from shotlab.datasets.table import class_splits, load_dataset
from shotlab.errors import ShotlabError

SHEETS = Path(__file__).parents[3] / "shared" / "data" / "cifar100"


def random_classes(dataset, side):
    rng = np.random.default_rng(0)
    names = sorted(name for split in class_splits(dataset).values() for name in split)
    return {name: rng.integers(256, size=(2, side, side, 3), dtype=np.uint8) for name in names}


def expected_fingerprint(classes):
    rows = (row for images in classes.values() for row in sorted(map(np.ndarray.tobytes, images)))
    return hashlib.sha256(b"".join(rows)).hexdigest()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path, "PNG", compress_level=0)
    else:
        path.write_bytes(content)


def write_folders(folder, classes, upper=lambda name, index: ""):
    for name, images in classes.items():
        for index, image in enumerate(images):
            write(folder / upper(name, index) / name / f"{index}.PNG", image)
    for litter in (".DS_Store", f"{name}/._0.png", f"{name}/Thumbs.db", f"__MACOSX/{name}/0.png"):
        write(folder / litter, b"litter")


def serve(server, name, content):
    server.files[name] = content
    return Remote(name, f"{server.url}/{name}", hashlib.md5(content).hexdigest())


CIFAR, MINI = random_classes("fc100", 32), random_classes("mini_imagenet", 84)


def cifar_parts():
    parts = {"meta": {"fine_label_names": list(CIFAR)}}
    for index, part in enumerate(("test", "train")):
        planes = np.stack([images[index].transpose(2, 0, 1).ravel() for images in CIFAR.values()])
        parts[part] = {"data": planes[::-1], "fine_labels": list(range(100))[::-1]}
    return {f"cifar-100-python/{name}": pickle.dumps(part, 2) for name, part in parts.items()}


def cifar_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in cifar_parts().items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("layout", ["download", "archive", "unpacked", "folders", "two_levels"])
def test_every_cifar_layout_gives_one_fingerprint(layout, tmp_path, server, monkeypatch):
    folder, served = tmp_path / "cifar100", b"not to be asked for"
    match layout:
        case "download":
            served = cifar_archive()
        case "archive":
            write(folder / cifar100.ARCHIVE, cifar_archive())
        case "unpacked":
            for name, content in cifar_parts().items():
                write(folder / name, content)
        case "folders":
            write_folders(folder, CIFAR)
        case "two_levels":  # One of CIFAR-100's classes is itself called "train".
            write_folders(folder, CIFAR, lambda _, index: ("train", "test")[index])
    monkeypatch.setattr(cifar100, "remote", lambda: serve(server, cifar100.ARCHIVE, served))
    splits, fingerprint = load_dataset("fc100", tmp_path, 32)
    assert fingerprint == expected_fingerprint(CIFAR)
    assert {split: list(part.counts) for split, part in splits.items()} == class_splits("fc100")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: WEB_PAGE, "a web page"),
        (lambda whole: whole[: len(whole) // 2], "truncated or damaged"),
        (lambda whole: whole[:-4], "truncated or damaged"),
        (lambda whole: b"", "truncated or damaged"),
    ],
)
def test_a_bad_local_archive_is_named_and_left_in_place(tmp_path, damage, cause):
    path = tmp_path / "cifar100" / cifar100.ARCHIVE
    write(path, damage(cifar_archive()))
    with pytest.raises(ShotlabError, match=f"tar.gz is {cause}.*\nDelete it"):
        load_dataset("fc100", tmp_path, 32)
    assert path.exists()


def test_the_default_archive_is_torchvisions():
    assert cifar100.remote().url.endswith(f"/{cifar100.ARCHIVE}")


def test_a_missing_class_and_an_unreadable_image_are_named(tmp_path):
    write_folders(tmp_path / "cifar100", {k: v for k, v in CIFAR.items() if k != "otter"})
    with pytest.raises(ShotlabError, match=r'no images of 1 of the 100 classes, such as "otter"'):
        load_dataset("fc100", tmp_path, 32)
    write(tmp_path / "cifar100" / "otter" / "0.png", b"not an image")
    with pytest.raises(ShotlabError, match=r"otter/0.png cannot be read"):
        load_dataset("fc100", tmp_path, 32)


@pytest.mark.parametrize("link", ["raw", "raw/cifar100"])
def test_a_link_to_a_disk_that_is_gone_is_named_before_any_download(tmp_path, link, monkeypatch):
    monkeypatch.delattr("requests.get")
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "disk")
    with pytest.raises(ShotlabError, match=f"{link} links to .*disk, which is not there"):
        load_dataset("fc100", tmp_path / "raw", 32)


@pytest.mark.skipif(not SHEETS.exists(), reason="needs CIFAR-100 in ../shared/data")
def test_real_cifar_100_has_the_reference_fingerprint():
    from shotlab.data.imageset import fingerprint

    def images(sheet):
        grid = np.asarray(Image.open(sheet).convert("RGB")).reshape(20, 32, 30, 32, 3)
        return list(grid.swapaxes(1, 2).reshape(600, 32, 32, 3))

    assert fingerprint({s.stem: images(s) for s in SHEETS.glob("*.webp")}) == cifar100.FINGERPRINT


def mini_thirds():
    """Three files' worth of (names, images), which cut across the real splits."""
    for start in range(3):
        names = list(MINI)[start::3]
        yield names, np.concatenate([MINI[name] for name in names])


def mini_caches(key=str):
    for names, images in mini_thirds():
        rows = {key(name): [2 * n + 1, 2 * n] for n, name in enumerate(names)}
        yield pickle.dumps({key("image_data"): images, key("class_dict"): rows})


def write_lists(folder, header="filename,label\n", row="{},{}\n"):
    for (names, images), listing in zip(mini_thirds(), mini_imagenet.LISTS, strict=True):
        files = [(f"{name}{index}.jpg", name) for name in names for index in range(2)]
        for (file, _), image in zip(files, images, strict=True):
            write(folder / "images" / file, image)
        write(folder / listing, (header + "".join(row.format(*pair) for pair in files)).encode())


MINI_LAYOUTS = "download cache cache_bytes metaoptnet lists spreadsheet folders by_class by_image"


@pytest.mark.parametrize("layout", MINI_LAYOUTS.split())
def test_every_mini_imagenet_layout_gives_one_fingerprint(layout, tmp_path, server, monkeypatch):
    folder, names = tmp_path / "mini_imagenet", [remote.name for remote in mini_imagenet.REMOTES]
    remotes = [serve(server, *pair) for pair in zip(names, mini_caches(), strict=True)]
    monkeypatch.setattr(mini_imagenet, "REMOTES", remotes)
    match layout:
        case "cache" | "cache_bytes":
            key, val = (str, "validation") if layout == "cache" else (str.encode, "val")
            for name, content in zip(names, mini_caches(key), strict=True):
                write(folder / name.replace("validation", val), content)
        case "metaoptnet":
            for name, (classes, images) in zip(
                mini_imagenet.METAOPTNET, mini_thirds(), strict=True
            ):
                label_of = {name: 64 + n for n, name in enumerate(classes)}
                labels = [64 + n // 2 for n in range(len(images))]
                content = {"data": images, "labels": labels, "catname2label": label_of}
                write(folder / name, pickle.dumps(content, 2))
            write(folder / "miniImageNet_category_split_train_phase_val.pickle", b"not a split")
        case "lists":
            write_lists(folder)
        case "spreadsheet":
            write_lists(folder, "\ufeffA title\r\n\r\nLabel;Filename\r\n", '{1}; "{0}"\r\n;\r\n')
        case "folders":
            write_folders(folder, MINI)
        case "by_class":
            write_folders(folder, MINI, lambda name, _: ("train", "test")[int(name[1:]) % 2])
        case "by_image":
            write_folders(folder, MINI, lambda _, index: ("train", "val")[index])
    splits, fingerprint = load_dataset("mini_imagenet", tmp_path, 84)
    assert fingerprint == expected_fingerprint(MINI)
    assert {k: list(part.counts) for k, part in splits.items()} == class_splits("mini_imagenet")
    assert len(server.starts) == (3 if layout == "download" else 0)


def test_a_web_page_saved_as_a_pickle_is_named(tmp_path):
    for remote in mini_imagenet.REMOTES:
        write(tmp_path / "mini_imagenet" / remote.name, WEB_PAGE)
    with pytest.raises(ShotlabError, match=r"train.pkl is a web page"):
        load_dataset("mini_imagenet", tmp_path, 84)


def test_a_listed_image_that_is_absent_is_named(tmp_path):
    write(tmp_path / "mini_imagenet" / "train.csv", b"filename,label\n\ngone.jpg,n01532829\n")
    with pytest.raises(ShotlabError, match=r'Line 3 of .* "gone.jpg", which is not in images/'):
        load_dataset("mini_imagenet", tmp_path, 84)


def test_images_of_any_size_are_resized(tmp_path):
    write_folders(tmp_path / "mini_imagenet", {k: v[:, :50, :70] for k, v in MINI.items()})
    assert load_dataset("mini_imagenet", tmp_path, 32)[0]["val"].images.shape == (32, 32, 32, 3)


@pytest.mark.parametrize(
    ("dataset", "sizes"),
    [
        ("fc100", [60, 20, 20]),
        ("cifar_fs", [64, 16, 20]),
        ("mini_imagenet", [64, 16, 20]),
        ("glyphs", [30, 8, 8]),
        ("symbols", [30, 8, 8]),
    ],
)
def test_no_class_is_in_two_splits(dataset, sizes):
    splits = class_splits(dataset).values()
    assert [len(split) for split in splits] == sizes
    assert len(set().union(*splits)) == sum(sizes)


def test_every_font_has_every_glyph():
    names = [
        name
        for one in (glyphs.GLYPHS, glyphs.SYMBOLS)
        for part in one.counts.values()
        for name in part
    ]
    assert len(names) > 50
    for font in glyphs.FONTS:
        covered = FT2Font(str(Path(get_data_path(), "fonts", "ttf", font))).get_charmap()
        missing = [name for name in names if ord(unicodedata.lookup(name)) not in covered]
        assert not [unicodedata.name(character) for character in missing], font


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "JPEG"), ("CMYK", "jpg"), ("RGBA", "png")])
def test_a_data_sets_pixels_are_pillows_own_whatever_the_profile(tmp_path, rng, mode, suffix):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")
    (exif := Image.Exif())[0x0112] = 6
    noise = Image.frombytes(mode, (90, 70), rng.bytes(90 * 70 * len(mode)))
    noise.save(path := tmp_path / f"a.{suffix}", icc_profile=swapped, exif=exif)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB")
    (found,) = read_class_folders([path], [tmp_path.name], 8)[tmp_path.name]
    np.testing.assert_array_equal(found, upright.resize((8, 8), Image.Resampling.LANCZOS))
