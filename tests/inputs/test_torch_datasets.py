"""A torch `Dataset` in place of a folder, or of images and labels."""

import pytest
import torch
from photos import photo
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

from shotlab import benchmark
from shotlab.classifier import Classifier
from shotlab.errors import ShotlabError
from shotlab.inputs.given import given_examples

SHAPE = {"way": 3, "queries": 2, "episodes": 2}
LABELS = torch.arange(12) // 4
IMAGES = torch.stack([ToTensor()(photo(n // 4, n, (16, 16))) for n in range(12)])


class Stream(IterableDataset):
    def __iter__(self):
        return ({"image": x, "label": y} for x, y in zip(IMAGES, LABELS, strict=True))


@pytest.mark.parametrize("dataset", [TensorDataset(IMAGES, LABELS), Stream()])
def test_a_dataset_of_tensors_gives_the_episodes_of_those_tensors(dataset):
    expected = benchmark((IMAGES, LABELS), **SHAPE)
    assert benchmark(dataset, **SHAPE).protocol.content == expected.protocol.content


@pytest.mark.parametrize("transform", [None, ToTensor()])
def test_an_image_folder_gives_the_episodes_of_its_folder(support, transform):
    expected = benchmark(support, **SHAPE).protocol.content
    assert benchmark(ImageFolder(support, transform), **SHAPE).protocol.content == expected


def test_a_classifier_fits_and_scores_parts_of_an_image_folder_by_their_class_names(tiny, support):
    folder = ImageFolder(support)
    fitted = Classifier(tiny).fit(Subset(folder, [0, 1, 4, 5]) + Subset(folder, [8, 9]))
    assert fitted.predict(Subset(folder, [11, 3])).tolist() == ["red", "blue"]
    assert fitted.score(folder) == 1
    numbered = TensorDataset(IMAGES, LABELS)
    assert Classifier(tiny).fit(numbered, groups=torch.arange(12) // 2).score(numbered) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (TensorDataset(IMAGES), "no labelled images"),
        (DataLoader(TensorDataset(IMAGES, LABELS)), "Give its `dataset`"),
        (TensorDataset(torch.empty(10**6, 0), torch.empty(10**6, 0)), "The limit is"),
        (TensorDataset(4 * IMAGES - 2, LABELS), "between 0 and 1"),
    ],
)
def test_a_dataset_that_cannot_be_used_is_refused_with_the_cause(source, message):
    for read in (given_examples, benchmark):
        with pytest.raises(ShotlabError, match=message):
            read(source)
