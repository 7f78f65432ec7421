import hashlib
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from shotlab.datasets import omniglot
from shotlab.datasets.download import Remote
from shotlab.errors import ShotlabError

ARCHIVES = {"images_background": "Greek/character03", "images_evaluation": "ULOG/character01"}
NAMES = [f"{name}/rot{angle:03}" for name in ARCHIVES.values() for angle in (0, 90, 180, 270)]
# SHA-256 of each of the lists in Snell et al.'s data/omniglot/splits/vinyals, its lines sorted.
PUBLISHED = {
    "train": "2c896cd81ce6e265cb77cf6b6639f5413bb98cf6396cfb69e79bf3ae783f2e26",
    "val": "aa90019d0f1878f34cd74856b44f307944e08b7408d636baebccd94ba852d517",
    "test": "871120bc00230686b507e366092d9f804988354e61d5405c4008e002223f2bcc",
}


def drawing(number):
    """One bit a pixel, with black ink in the top right corner."""
    paper, file = np.ones((105, 105), bool), io.BytesIO()
    paper[: 20 + 5 * number, 70:] = False
    Image.fromarray(paper).save(file, "png")
    return file.getvalue()


def archive(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for number in range(3):
            zipped.writestr(f"{name}/{ARCHIVES[name]}/0001_{number:02}.png", drawing(number))
        zipped.writestr(f"__MACOSX/{name}/{ARCHIVES[name]}/._0001_00.png", b"no image")
    return file.getvalue()


@pytest.fixture(autouse=True)
def served(server, monkeypatch):
    server.files = {f"{name}.zip": archive(name) for name in ARCHIVES}
    assert [remote.name for remote in omniglot.remotes()] == [*server.files]
    remotes = [
        Remote(name, f"{server.url}/{name}", hashlib.md5(content).hexdigest())
        for name, content in server.files.items()
    ]
    monkeypatch.setattr(omniglot, "remotes", lambda: remotes)


def test_the_splits_are_the_published_lists():
    for split, names in omniglot.OMNIGLOT.splits.items():
        assert hashlib.sha256("\n".join(sorted(names)).encode()).hexdigest() == PUBLISHED[split]


def test_a_download_gives_white_ink_turned_anticlockwise(tmp_path):
    classes = omniglot.read(tmp_path, NAMES, 28)
    assert {name: np.shape(images) for name, images in classes.items()} == dict.fromkeys(
        NAMES, (3, 28, 28, 3)
    )
    corners = [classes[name][0][[0, 0, -1, -1], [-1, 0, 0, -1], 0] for name in NAMES[:4]]
    assert (corners == 255 * np.eye(4)).all()


def test_unpacked_archives_give_the_same_without_a_download_even_if_copied_twice(tmp_path, server):
    for copy in ("one", "deeper/two"):
        for name in ARCHIVES:
            zipfile.ZipFile(io.BytesIO(archive(name))).extractall(tmp_path / "local" / copy)
    local = omniglot.read(tmp_path / "local", NAMES, 28)
    assert not server.starts
    np.testing.assert_equal(local, omniglot.read(tmp_path / "new", NAMES, 28))


def test_a_damaged_archive_or_an_incomplete_copy_is_named(tmp_path):
    (tmp_path / "images_background.zip").write_bytes(archive("images_background")[:100])
    with pytest.raises(ShotlabError, match=r"images_background\.zip is truncated"):
        omniglot.read(tmp_path, NAMES, 28)
    with pytest.raises(ShotlabError, match="no images of 6484 of the 6492 classes"):
        omniglot.OMNIGLOT.load(tmp_path, 28)
