"""The smallest plug-in of each kind. None runs until params.yaml names it."""

import torch
from torch import nn
from torch.nn import functional as F


def cosines(support, labels, query, way):
    """From each query to each class's mean."""
    means = F.one_hot(labels, way).to(support).mT @ support
    return F.normalize(query, dim=2) @ F.normalize(means, dim=2).mT


class ConvNet(nn.Sequential):
    """A backbone: (images, RGB, height, width) from 0 to 1, to maps or to vectors."""

    def __init__(self, width=32):
        super().__init__()
        for inputs in (3, width, width):
            layers = nn.Conv2d(inputs, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()
            self.append(nn.Sequential(*layers, nn.MaxPool2d(2)))


class WeightedCosine(nn.Module):
    """A head: support is (episodes, S, features), labels (episodes, S), query (episodes, Q, …)."""

    def __init__(self, features):
        super().__init__()
        self.weights = nn.Parameter(torch.ones(features))

    def forward(self, support, labels, query, way):
        return 10 * cosines(self.weights * support, labels, self.weights * query, way)


class MeanController(nn.Module):
    """A controller: an edge's (episodes, S, channels, height, width) input to Δα."""

    def __init__(self, channels, operations):
        super().__init__()
        self.linear = nn.Linear(channels, operations, bias=False)
        nn.init.zeros_(self.linear.weight)

    def forward(self, support, labels, way):
        return self.linear(support.mean((1, 3, 4)))


class MetaBaseline(nn.Module):
    """A whole method (Chen et al., 2021): go on training the network, through cosines."""

    def __init__(self, network, channels):
        super().__init__()
        self.network = network

    def embed(self, images):
        return self.network(images).mean((2, 3))

    def forward(self, support, labels, query, way):
        return 10 * cosines(support, labels, query, way)
