"""Each head that easyfsl also has, with the options that give both the same settings.

The settings are easyfsl's defaults. Its features are normalised by its own option, as ours are.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmarks.heads.tasks import Batch

WIDTH = 512  # Of the features.


class Pair(NamedTuple):
    peer: Callable[[], Any]
    options: dict[str, Any]
    iterative: bool = False


def easyfsl(name: str, **options: Any) -> Any:
    """That method of easyfsl's, which is imported only now."""
    return getattr(import_module("easyfsl.methods"), name)(**options)


def on_unit_features(name: str, norm: int = 2) -> Callable[[], Any]:
    return partial(easyfsl, name, feature_normalization=norm)


def matching() -> Any:
    """With no weights, its LSTMs pass the features through."""
    peer = easyfsl("MatchingNetworks", feature_normalization=2, feature_dimension=WIDTH)
    for weight in peer.parameters():
        torch.nn.init.zeros_(weight)
    return peer


PAIRS = {
    "prototypes": Pair(partial(easyfsl, "PrototypicalNetworks"), {}),
    "simpleshot": Pair(on_unit_features("SimpleShot"), {"metric": "cosine"}),
    "matching": Pair(matching, {"scale": 1}),
    "finetune": Pair(on_unit_features("Finetune"), {"steps": 200, "lr": 1e-4, "scale": 1}, True),
    "bd_cspn": Pair(on_unit_features("BDCSPN"), {"top": None, "scale": 1, "keep_shift": False}),
    # The peer counts a query among its own `knn`.
    "laplacian_shot": Pair(
        on_unit_features("LaplacianShot"),
        {"neighbours": 2, "weight": 0.7, "scale": 1, "keep_shift": False},
        True,
    ),
    "tim": Pair(
        on_unit_features("TIM"),
        {"steps": 50, "lr": 1e-4, "scale": 10, "cross_entropy": 1, "metric": "cosine"},
        True,
    ),
    # The square root of features that sum to 1 has unit length, which the paper asks for.
    "pt_map": Pair(on_unit_features("PTMAP", 1), {"steps": 10, "centre": False}, True),
    "transductive_finetune": Pair(
        on_unit_features("TransductiveFinetuning"), {"scale": 1, "metric": "euclidean"}, True
    ),
}


@torch.no_grad()
def labels_of(peer: Any, batch: Batch) -> Tensor:
    """(episodes, Q). The peer takes one episode at a time."""
    found = []
    for support, labels, query, _ in zip(*batch, strict=True):
        peer.process_support_set(support, labels)
        found.append(peer(query).argmax(1))
    return torch.stack(found)
