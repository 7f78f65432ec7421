"""Conv-4 (Vinyals et al., 2016): four blocks of a convolution, batch norm, a pool and a ReLU."""

from collections.abc import Callable, Iterable

from torch import Tensor, nn
from torch.nn import functional as F

BLOCKS = 4
Layer = Callable[[Tensor], Tensor]


def conv4(x: Tensor, blocks: Iterable[Iterable[Layer]], dropout: float = 0.0) -> Tensor:
    """Pass (images, RGB, height, width) through blocks, each a convolution, a norm and a pool.

    Pooling before the ReLU gives the same as after it, for a quarter of the work.
    """
    for convolution, norm, pool in blocks:
        x = F.dropout(pool(norm(convolution(x))).relu(), dropout, training=dropout > 0)
    return x


def convolutions(filters: int, bias: bool = False) -> list[nn.Conv2d]:
    inputs = 3, *[filters] * (BLOCKS - 1)
    return [nn.Conv2d(channels, filters, 3, padding=1, bias=bias) for channels in inputs]


def flat_width(filters: int, side: int) -> int:
    """The number of features that `Embedding` gives for an image of that side."""
    return filters * (side >> BLOCKS) ** 2


class Embedding(nn.ModuleList):
    """Conv-4 as a stem. Each of the first `pools` blocks halves the maps' side."""

    def __init__(self, filters: int, pools: int = BLOCKS) -> None:
        super().__init__()
        for number, convolution in enumerate(convolutions(filters)):
            pool = nn.MaxPool2d(2) if number < pools else nn.Identity()
            self.append(nn.Sequential(convolution, nn.BatchNorm2d(filters), pool))

    def forward(self, images: Tensor) -> Tensor:
        """(images, height, width, RGB) from 0 to 255, to (images, filters, height, width) maps."""
        return conv4(images.permute(0, 3, 1, 2) / 255, self)  # type: ignore[arg-type]


def last_cells(size: int) -> int:
    """The number of places in `Conv4`'s last maps, for an image of that side."""
    return (size // 8 - 1) ** 2


class Conv4(nn.Module):
    """Conv-4 with a linear classifier, as in MAML (Finn et al., 2017).

    The last pool has stride 1. Batch norm keeps no statistics, so it uses each batch's own.
    """

    def __init__(self, filters: int, size: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.convs = nn.ModuleList(convolutions(filters))
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(filters, track_running_stats=False) for _ in self.convs
        )
        self.pools = nn.ModuleList(nn.MaxPool2d(2, stride) for stride in (2, 2, 2, 1))
        self.classifier = nn.Linear(filters * last_cells(size), classes)

    def forward(self, images: Tensor) -> Tensor:
        """(images, height, width, RGB) from 0 to 255, to (images, classes) logits."""
        blocks = zip(self.convs, self.norms, self.pools, strict=True)
        x = (images.permute(0, 3, 1, 2) - 127.5) / 64
        return self.classifier(conv4(x, blocks, self.dropout * self.training).flatten(1))
