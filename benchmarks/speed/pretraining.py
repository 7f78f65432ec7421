"""Pre-training with its data, beside a DataLoader, and beside the machine's matmul rate."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torch.utils.flop_counter import FlopCounterMode
from torchvision import transforms

from benchmarks.speed import plain
from benchmarks.speed.setting import (
    PRETRAIN,
    Row,
    images,
    in_turns,
    validation,
)
from shotlab.data.imageset import ImageSet
from shotlab.training.pretrain import PretrainJob

STEPS = 6  # More than a worker reads ahead, so that its work is on the clock.
SIDE = 2048  # Of the matrices that give the machine's best rate.


class Photos(Dataset):
    def __init__(self, data: ImageSet) -> None:
        self.data = data
        self.transform = transforms.Compose(
            [
                transforms.RandomCrop(32, padding=4),
                transforms.ColorJitter(0.4, 0.4, 0.4),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(0.5, 0.25),
            ]
        )

    def __len__(self) -> int:
        return len(self.data.images)

    def __getitem__(self, row: int):
        return self.transform(Image.fromarray(self.data.images[row])), self.data.labels[row]


def rows() -> Iterator[Row | str]:
    data, params = images(60, 200), PRETRAIN
    job, numbers = PretrainJob(data, validation(), params, 0), itertools.count()
    network, classifier = model = plain.plain(job.model).train()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=5e-4, nesterov=True)

    def theirs(workers: int):
        loader = iter(DataLoader(Photos(data), params.batch_size, True, num_workers=workers))

        def steps() -> None:
            for x, labels in itertools.islice(loader, STEPS):
                maps = plain.residual(network.block, plain.stem(network, x))
                optimizer.zero_grad()
                F.cross_entropy(
                    classifier(maps.mean((2, 3))), labels, label_smoothing=0.1
                ).backward()
                optimizer.step()

        return steps

    ours, *others = in_turns(
        lambda: [job.step(next(numbers)) for _ in range(STEPS)], theirs(0), theirs(1), rounds=4
    )
    yield Row("Pre-training step", "DataLoader", ours / STEPS, min(others) / STEPS)

    with FlopCounterMode(display=False) as counter:
        job.step(0)
    rate, limit = counter.get_total_flops() / (ours / STEPS), matmul_rate(job.hardware.bfloat16)
    yield (
        f"Pre-training does {params.batch_size * STEPS / ours:.0f} images a second. That is "
        f"{rate / 1e9:.0f} GFLOP/s, or {rate / limit:.0%} of the best matmul rate here, "
        f"{limit / 1e9:.0f} GFLOP/s."
    )


def matmul_rate(bfloat16: bool) -> float:
    """The best of torch's BLAS, NumPy's, and oneDNN's through a 1×1 convolution."""
    square = torch.randn(SIDE, SIDE, dtype=torch.bfloat16 if bfloat16 else torch.float32)
    maps, kernel, array = (
        square.view(1, 32, -1, SIDE).movedim(3, 1),
        square[..., None, None],
        square.float().numpy(),
    )
    calls = (
        (lambda: square @ square),
        (lambda: F.conv2d(maps, kernel)),
        (lambda: np.matmul(array, array)),
    )
    return 2 * SIDE**3 / min(in_turns(call, rounds=5)[0] for call in calls)
