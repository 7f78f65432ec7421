"""Copies of one photo are joined, and distinct photos are not."""

import io

import numpy as np
import pytest
import torch
from photos import SIDE, photo
from PIL import Image, ImageEnhance, ImageOps
from sklearn.preprocessing import normalize

from shotlab.api.images import images_of
from shotlab.classifier import Classifier
from shotlab.core.lab import Splits
from shotlab.data.episodes import sample_episodes
from shotlab.data.params import EpisodeShape
from shotlab.inputs.copies import copies_among, joined, near_duplicates, thumbnails
from shotlab.inputs.images import read
from shotlab.pipeline.own_data.images import OwnImages, examples_at


def as_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file)


def duplicates_among(images, labels):
    """With each channel's sorted values as features, which like a network's ignore position."""
    pixels = np.stack([read(image, SIDE) for image in images])
    features = normalize(np.sort(pixels.reshape(len(images), -1, 3), 1).reshape(len(images), -1))
    return near_duplicates(features, thumbnails(torch.tensor(pixels)).numpy(), np.array(labels))


@pytest.mark.parametrize(
    "copy",
    [
        as_jpeg,
        ImageOps.mirror,
        ImageOps.flip,
        lambda image: as_jpeg(image.transpose(Image.Transpose.ROTATE_90)),
        lambda image: image.transpose(Image.Transpose.TRANSVERSE).resize((64, 64)),
        lambda image: image.resize((100, 70)),
        lambda image: image.crop((1, 1, 48, 40)),
        lambda image: ImageEnhance.Brightness(image).enhance(0.8),
    ],
)
def test_a_copy_joins_its_original_under_any_label_and_nothing_else_is_joined(copy):
    images = [photo(label, number) for label in range(3) for number in range(8)]
    found = duplicates_among(
        [*images, copy(images[0]), copy(images[9])], [*np.arange(24) // 8, 0, 2]
    )
    assert found.tolist() == [*range(24), 0, 9]


def test_photos_from_one_rig_are_not_all_taken_for_copies():
    rig = photo(4, 0)
    images = [Image.blend(rig, photo(label, n), 0.2) for label in range(3) for n in range(8)]
    assert duplicates_among(images, np.arange(24) // 8).tolist() == list(range(24))


def test_classes_that_are_one_photos_copies_are_each_one_set():
    images = [photo(label, 0, (side, side)) for label in range(3) for side in range(40, 44)]
    labels = np.arange(12) // 4
    assert duplicates_among(images, labels).tolist() == labels.tolist()


def test_groups_and_duplicates_join_through_each_other():
    assert joined(np.array([5, 5, 6, 7, 8]), np.array([0, 1, 1, 2, 3])).tolist() == [0, 0, 0, 1, 2]


def test_distinct_photos_with_one_horizon_or_one_outline_stay_apart():
    sky = Image.linear_gradient("L").resize((48, 40)).convert("RGB")
    leaf = Image.radial_gradient("L").resize((48, 40)).convert("RGB")
    plain = [Image.blend(x, photo(0, n), 0.3) for n, x in enumerate([sky, leaf] * 6)]
    images = [*(photo(label, number) for label in range(3) for number in range(8)), *plain]
    assert duplicates_among(images, [*np.arange(24) // 8, *[0, 1, 2] * 4]).tolist() == [*range(36)]


def test_a_photo_in_more_poses_than_an_image_has_neighbours_is_one_set():
    originals = [photo(label, number) for label in range(2) for number in range(3)]
    crops = [image.crop(box) for image in originals for box in ((0, 0, 48, 40), (1, 1, 48, 40))]
    images = [image.transpose(pose) for image in crops for pose in Image.Transpose]
    assert duplicates_among(images, np.arange(84) // 42).tolist() == (np.arange(84) // 14).tolist()


def test_cropped_copies_are_found_without_a_network():
    boxes = (0, 0, 48, 40), (2, 1, 47, 39)
    images = [photo(0, number).crop(box) for number in range(12) for box in boxes]
    pixels, photos = np.stack([read(image, SIDE) for image in images]), np.arange(24) // 2
    assert copies_among(pixels, photos % 2).tolist() == photos.tolist()


def augmented(root, classes):
    """Photos whose classes mean nothing, each also saved turned and flipped."""
    for number in range(8 * classes):
        (folder := root / str(number % classes)).mkdir(exist_ok=True)
        image = photo(0, number)
        for pose, copy in enumerate([image, image.rotate(90, expand=True), ImageOps.flip(image)]):
            copy.save(folder / f"{number} {pose}.png")
    return root


def test_turned_and_flipped_copies_do_not_raise_the_estimate(tiny, tmp_path):
    fitted = Classifier(tiny).fit(augmented(tmp_path, 3))
    assert fitted._fit.data.units.tolist() == [8, 8, 8]
    assert fitted.measure().low < 100 / 3


def test_no_episode_has_a_photo_in_its_support_and_a_copy_among_its_queries(tmp_path):
    splits = Splits(train=["0", "1"], val=["2", "3"], test=["4", "5"])
    of_the_lab = OwnImages(examples_at(augmented(tmp_path, 6)), splits, SIDE).load()[0]["test"]
    for images in (of_the_lab, images_of(tmp_path, "test", SIDE, tmp_path).split):
        shape = EpisodeShape(way=2, shot=3, queries=3)
        episodes = sample_episodes(images.rows, shape, 0, range(20))
        # Turning or flipping an image leaves the sum of its pixels as it is.
        sums = images.images.sum((1, 2, 3), dtype=int)
        gaps = np.abs(sums[episodes.support][:, :, None] - sums[episodes.query][:, None])
        assert gaps.min() > 0
        assert len(np.unique(sums)) < len(sums)


def test_the_lab_finds_a_turned_copy_in_another_split(tmp_path):
    photo(0, 0).rotate(180).save(augmented(tmp_path, 6) / "5" / "again.jpg", quality=95)
    splits = Splits(train=["0", "1"], val=["2", "3"], test=["4", "5"])
    assert OwnImages(examples_at(tmp_path), splits, SIDE).warn_of_leaks() == 1
