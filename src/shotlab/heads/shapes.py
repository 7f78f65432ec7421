"""The arguments that every head takes."""

from collections.abc import Callable

from torch import Tensor

# (episodes, Q, ...) features of the queries to (episodes, Q, way) logits
Scorer = Callable[[Tensor], Tensor]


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
