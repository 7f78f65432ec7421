"""Episodes in which no query shares a group with the support."""

from pathlib import Path

import numpy as np
import pytest
import torch
from photos import photo

import shotlab
from shotlab.core.lab import OwnData, Splits
from shotlab.data.episodes import ClassRows, halves, sample_episodes, usable_images
from shotlab.data.imageset import ImageSet, by_class, fingerprint
from shotlab.data.params import EpisodeShape, ImbalancedShape
from shotlab.errors import ShotlabError
from shotlab.pipeline.own_data.images import OwnImages, class_counts, examples_at

SHAPE = EpisodeShape(way=3, shot=2, queries=4)
ROWS = np.arange(96)
STORED = Path(__file__).parents[1] / "stored"


def classes_of(groups):
    return ClassRows(np.split(ROWS, 4), groups, "abcd")


@pytest.mark.parametrize("shape", [SHAPE, ImbalancedShape(**dict(SHAPE), imbalance=2)])
@pytest.mark.parametrize(
    "groups", [ROWS // 4, ROWS % 6, ROWS // 5, np.where(ROWS % 24 < 8, ROWS // 24, 99 + ROWS)]
)
def test_no_query_shares_a_group_with_a_support_or_extra_image_of_any_class(groups, shape):
    found = sample_episodes(classes_of(groups), shape, 0, range(30), extra=1)
    known = np.hstack([found.support, found.extra])
    labels = np.hstack([found.support_labels, found.extra_labels, found.query_labels])
    for given, query, own in zip(known, found.query, labels, strict=True):
        assert set(groups[given]).isdisjoint(groups[query])
        assert len({*given, *query}) == 21
        assert len(set(zip(np.r_[given, query] // 24, own, strict=True))) == 3
    alone = sample_episodes(classes_of(groups), shape, 0, [7])
    assert (alone.support[0] == found.support[7]).all()
    assert (alone.query[0] == found.query[7]).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_usable_images_fill_every_episode_of_a_class_and_of_its_halves(seed):
    groups = ROWS // 24 * 9 + np.random.default_rng(seed).integers(4, size=96)
    classes = classes_of(groups)
    usable = min(usable_images(groups[rows]) for rows in classes)
    for rows, count in [(classes, usable), *((half, usable // 2) for half in halves(classes, 0))]:
        shape = EpisodeShape(way=4, shot=1 + seed, queries=count - 1 - seed)
        found = sample_episodes(rows, shape, 0, range(10))
        assert not any(map(np.any, map(np.isin, groups[found.query], groups[found.support])))


def test_episodes_without_groups_are_the_ones_that_they_always_were():
    images = ImageSet.load(STORED / "images-1.safetensors")
    classes, groups = by_class(images.images, images.labels, np.arange(len(images.labels)))
    assert fingerprint(classes, groups) == fingerprint(classes)
    assert ImageSet.from_classes(classes, groups).content == images.content == "a95ce60dc768ee69"
    found = sample_episodes(classes_of(None), SHAPE, 0, [1])
    assert found.support.tolist() == [[73, 83, 29, 40, 48, 54]]
    assert found.query.tolist() == [[77, 42, 55, 53, 41, 50, 69, 88, 31, 87, 95, 35]]


def test_groups_follow_their_images_whatever_their_order_and_names(tmp_path):
    pixels, names = np.arange(18, dtype=np.uint8).reshape(6, 1, 1, 3), np.array([*"aaabbb"])
    classes = by_class(pixels[::-1], names[::-1], np.array([9, 8, 3, 3, 7, 7]))
    ImageSet.from_classes(*classes).save(tmp_path / "set", dataset="own", fingerprint="")
    images = ImageSet.load(tmp_path / "set")
    assert images.groups.tolist() == [0, 0, 2, 2, 4, 5]
    assert fingerprint(*classes) == fingerprint(*by_class(pixels, names, images.groups))
    assert fingerprint(*classes) != fingerprint(classes[0])
    some = images.sample(2)
    assert some.groups.tolist() == images.groups[some.images[:, 0, 0, 0] // 3].tolist()


def test_shots_of_one_object_do_not_raise_the_score():
    objects = torch.arange(24).repeat_interleave(4)
    # Alike, but with too much of their own to be found as copies.
    images, labels = (torch.rand(24, 3, 8, 8)[objects] + torch.rand(96, 3, 8, 8)) / 2, objects % 3
    shape = {"way": 3, "shot": 5, "queries": 4, "episodes": 50}
    loose, grouped = (
        shotlab.evaluate(torch.nn.Flatten(), shotlab.benchmark(source, **shape))
        for source in ((images, labels), (images, labels, objects))
    )
    assert abs(grouped.mean - 100 / 3) < 8 < 20 < loose.mean - 100 / 3
    with pytest.raises(ShotlabError, match="different episodes"):
        shotlab.compare(loose, grouped)
    with pytest.raises(ShotlabError, match=r"32 images in 1 group\(s\), which cannot be parted"):
        shotlab.benchmark((images, labels, labels), **shape)


def test_a_tables_groups_reach_the_labs_stored_splits_and_benchmark(tmp_path):
    lines = ["path,label,group"]
    for n in range(36):
        photo(0, n // 3).save(tmp_path / f"{n}.png")  # A group's shots are the same picture.
        lines.append(f"{n}.png,{'abcdef'[n // 6]},part {n // 3}")
    (table := tmp_path / "labels.csv").write_text("\n".join(lines))
    splits = Splits(train=["a", "b"], val=["c", "d"], test=["e", "f"])
    assert class_counts(OwnData(images=str(table), splits=splits))["val"] == {"c": 4, "d": 4}
    sets, whole = OwnImages(examples_at(table), splits, 16).load()
    sets["val"].save(tmp_path / "data" / "val.safetensors", dataset="own", fingerprint=whole)
    for source in (tmp_path / "data", table):
        episodes = shotlab.benchmark(source, way=2, queries=3, size=16)
        found = sample_episodes(episodes.protocol.classes, episodes.settings.shape, 0, range(9))
        pixels = np.asarray(episodes.protocol.images).sum((1, 2, 3))
        assert not any(map(np.any, map(np.isin, pixels[found.query], pixels[found.support])))
        assert episodes.fingerprint == whole
