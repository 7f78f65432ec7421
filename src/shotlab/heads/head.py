"""The interface of a head: a classifier that is fitted to the features of a support set."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.core.config import Params

# (episodes, Q, ...) features of the queries to (episodes, Q, way) logits
Scorer = Callable[[Tensor], Tensor]


class Head(Params):
    """A head's fields are its options. One that is not `differentiable` runs without autograd."""

    transductive: ClassVar[bool] = False
    differentiable: ClassVar[bool] = True
    # On a CPU, episodes go in groups whose features stay in the cache from one pass to the next.
    group_bytes: ClassVar[int] = 8 << 20

    def __call__(self, support: Tensor, labels: Tensor, query: Tensor, *, way: int) -> Tensor:
        """support: (episodes, S, D). labels: (episodes, S), in any order and balance.

        query: (episodes, Q, D). Returns (episodes, Q, way) logits.
        """
        check_episodes(support, labels, query, way)
        dtype = torch.promote_types(torch.result_type(support, query), torch.float32)
        targets = F.one_hot(labels.long(), way).mT.to(support.device, dtype).contiguous()
        if len(absent := (targets.sum(2) == 0).nonzero()):
            episode, label = absent[0].tolist()
            raise ValueError(
                f"Episode {episode} has no support for class {label}. Give each of the {way} "
                "classes an example, or lower `way`."
            )
        if not query.numel():
            return query.new_zeros(*query.shape[:2], way)
        size = (support[0].numel() + query[0].numel()) * dtype.itemsize
        group = max(self.group_bytes // size, 1) if support.is_cpu else len(support)
        parts = (x.split(group) for x in (support.to(dtype), targets, query.to(dtype)))
        with (
            torch.autocast("cuda" if support.is_cuda else "cpu", enabled=False),
            torch.set_grad_enabled(self.differentiable and torch.is_grad_enabled()),
        ):
            logits = torch.cat([self.logits(*part).mT for part in zip(*parts, strict=True)])
        return logits.to(query.dtype).contiguous()

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        """The function from queries to logits. A head may override it to solve only once."""
        return lambda query: self(support, labels, query, way=way)

    @abstractmethod
    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """support: (episodes, S, D). targets: (episodes, way, S), one-hot. query: (episodes, Q, D).

        Returns (episodes, way, Q). Classes come before images in every head, since a softmax over
        a short last axis is several times slower.
        """


def check_episodes(support: Tensor, labels: Tensor, query: Tensor, way: int) -> None:
    if (
        support.ndim != 3
        or query.ndim != 3
        or labels.shape != support.shape[:2]
        or query.shape[::2] != support.shape[::2]
        or support.shape[1] == 0
    ):
        raise ValueError(
            "Expected support (episodes, S, D), labels (episodes, S) and query (episodes, Q, D), "
            f"with S > 0; got {tuple(support.shape)}, {tuple(labels.shape)}, {tuple(query.shape)}."
        )
    if not (support.is_floating_point() and query.is_floating_point()):
        raise ValueError(f"Features must be floats; got {support.dtype} and {query.dtype}.")
    if way < 2:
        raise ValueError(f"A head needs at least two classes; got way={way}.")
    if labels.is_floating_point() or ((labels < 0) | (labels >= way)).any():
        raise ValueError(f"Labels must be integers from 0 to {way - 1}.")
