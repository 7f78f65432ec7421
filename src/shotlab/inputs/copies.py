"""Finding copies of one photo: saved again, relit, shifted, turned a little, or mirrored."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional as F

SIDE, MARGIN = 16, 2
NEIGHBOURS, PARTNERS = 20, 10
# Copies are nearer than these shares of the distance that is usual within a class: in the
# geometric mean, and in pixels alone.
NEAR, NEAR_PIXELS = 0.22, 0.3
# Were every class one photo's copies, that distance would be theirs. It is thus at least this
# share of the distance between classes.
TIGHTEST = 0.1
# In features, and in pixels. Smaller distances are noise.
FLOORS = np.array([1e-5, 1e-3])


def thumbnails(pixels: Tensor) -> Tensor:
    """(images, side, side, RGB) to (images, RGB, SIDE, SIDE)."""
    return F.adaptive_avg_pool2d(pixels.permute(0, 3, 1, 2).float(), SIDE)


def near_duplicates(features: np.ndarray, small: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each image, which its near-duplicates share, under any label.

    Features alone would confuse two clean photos of one kind of thing, and pixels alone two photos
    of one layout, so the geometric mean of both distances decides. Each is taken relative to
    these images' own, since photos from one rig are all alike.
    """
    count, generator = len(labels), np.random.default_rng(0)
    rows = np.arange(count)

    def distances(partners: np.ndarray) -> np.ndarray:
        """(images, partners) row numbers to (images, partners, 2)."""
        return np.stack([_apart(features, small, other) for other in partners.T], 1) + FLOORS

    def usual(partners: np.ndarray) -> np.ndarray:
        """Each class's upper quartile, which copies hardly move; then the median class's."""
        others = partners != rows[:, None]
        owners = labels[np.nonzero(others)[0]]
        by_class = pd.DataFrame(distances(partners)[others]).groupby(owners).quantile(0.75)
        return by_class.median().fillna(0).to_numpy()

    within, between = (np.zeros((count, PARTNERS), dtype=int) for _ in range(2))
    for label in np.unique(labels):
        own = labels == label
        within[own] = generator.choice(rows[own], (own.sum(), PARTNERS))
        between[own] = generator.choice(rows[own if own.all() else ~own], (own.sum(), PARTNERS))
    scale = np.maximum(usual(within), TIGHTEST * usual(between))

    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, count - 1), algorithm="brute")
    nearest = search.fit(features).kneighbors(return_distance=False)
    shares = distances(nearest) / scale
    near = (np.sqrt(shares.prod(2)) < NEAR) & (shares[..., 1] < NEAR_PIXELS)
    return _components(np.nonzero(near)[0], nearest[near], count)


def same_picture(small: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether thumbnails differ by no more than rounding. Their leading axes broadcast."""
    return np.abs(small - other).max((-1, -2, -3)) < 1


def joined(*groupings: np.ndarray) -> np.ndarray:
    """Images that share a group in any of the groupings, even by way of others, share one."""
    count = len(groupings[0])
    found = [np.unique(groups, return_index=True, return_inverse=True) for groups in groupings]
    leaders = np.concatenate([first[group] for _, first, group in found])
    return _components(np.tile(np.arange(count), len(groupings)), leaders, count)


def _apart(features: np.ndarray, small: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """From each image to its partner: 1 minus the features' cosine, and the same for pixels."""
    centre, others = _window(small, 0, 0), small[partner]
    correlations = [
        np.vecdot(centre, _window(view, down, across))
        for view, down, across in product((others, others[..., ::-1]), (-1, 0, 1), (-1, 0, 1))
    ]
    alike = np.stack([np.vecdot(features, features[partner]), np.max(correlations, 0)], 1)
    return (1 - alike).clip(min=0)


def _window(small: np.ndarray, down: int, across: int) -> np.ndarray:
    """The middle of each thumbnail, shifted, and free of brightness and contrast."""
    rows, columns = (slice(MARGIN + shift, SIDE - MARGIN + shift) for shift in (down, across))
    part = small[..., rows, columns]
    return normalize((part - part.mean((2, 3), keepdims=True)).reshape(len(part), -1))


def _components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    links = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(int)
