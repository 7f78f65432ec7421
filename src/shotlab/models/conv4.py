"""The four-block convolutional network of MAML (Finn et al., 2017)."""

from torch import Tensor, nn
from torch.nn import functional as F


class Conv4(nn.Module):
    """The last pool has stride 1. Batch norm keeps no statistics, so it uses each batch's own."""

    def __init__(self, filters: int, size: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.convs = nn.ModuleList(
            nn.Conv2d(inputs, filters, 3, padding=1, bias=False) for inputs in (3, *[filters] * 3)
        )
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(filters, track_running_stats=False) for _ in self.convs
        )
        self.pools = nn.ModuleList(nn.MaxPool2d(2, stride) for stride in (2, 2, 2, 1))
        self.classifier = nn.Linear(filters * (size // 8 - 1) ** 2, classes)

    def forward(self, images: Tensor) -> Tensor:
        """(images, height, width, RGB) from 0 to 255, to (images, classes) logits."""
        x = (images.permute(0, 3, 1, 2) - 127.5) / 64
        for conv, norm, pool in zip(self.convs, self.norms, self.pools, strict=True):
            x = pool(norm(conv(x))).relu()  # As ReLU then pool, for a quarter of the work.
            x = F.dropout(x, self.dropout, self.training)
        return self.classifier(x.flatten(1))
