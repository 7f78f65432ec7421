"""`set_controllers`: a controller for any number of classes and images, in any order."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class SetController(nn.Module):
    """Sees a task only through means: over each class's images, and then over its classes."""

    def __init__(self, channels: int, operations: int, width: int = 16) -> None:
        super().__init__()
        self.of_image = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, width), nn.ReLU())
        self.of_class = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.of_task = nn.Linear(width, operations)
        nn.init.zeros_(self.of_task.weight)  # So training starts from the searched model.
        nn.init.zeros_(self.of_task.bias)

    def forward(self, support: Tensor, labels: Tensor, way: int) -> Tensor:
        """support: (episodes, images, channels, height, width). labels: (episodes, images).

        Returns Δα as (episodes, operations).
        """
        images = self.of_image(support.mean((3, 4)))
        members = F.one_hot(labels, way).mT.to(images.dtype)
        classes = members @ images / members.sum(2, keepdim=True).clamp(min=1)
        # What a class is, and what sets it apart from the others.
        apart = (classes - classes.mean(1, keepdim=True)).abs()
        return self.of_task(self.of_class(torch.cat([classes, apart], 2)).mean(1))
