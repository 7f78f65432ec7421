"""Finding copies of one photo: saved again, resized, relit, flipped, turned or a little cropped."""

import logging

import numpy as np
import torch
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional as F

log = logging.getLogger(__name__)

SIDE, MARGIN = 16, 2
NEIGHBOURS, ROUNDS, PAIRS_A_CLASS, ALIGNING_STEPS = 4, 4, 24, 6
# Copies are nearer than this share of the distance that is usual within their class. Under
# different labels, they must be twice as near.
NEAR = 0.08
# Were a class one photo's copies, that distance would be theirs. It is thus at least this share of
# the distance between classes.
TIGHTEST = 0.1
# Smaller distances are noise. A class of fewer images says too little about its own.
NOISE, FEW_IMAGES = 1e-3, 6
# Aligning takes a few milliseconds an image, so larger data sets go without it.
MOST_ALIGNED = 10_000


def thumbnails(pixels: Tensor) -> Tensor:
    """(images, side, side, RGB) to (images, RGB, SIDE, SIDE)."""
    return F.adaptive_avg_pool2d(pixels.permute(0, 3, 1, 2).float(), SIDE)


def near_duplicates(
    features: np.ndarray | None, small: np.ndarray, labels: np.ndarray, *, align: bool = True
) -> np.ndarray:
    """A number for each image, which its copies share, under any label.

    The detail in the thumbnails `small` decides, relative to these images' own, since photos from
    one rig are all alike. A network's `features` only suggest pairs: they change when a photo is
    turned, and hardly between two clean photos of one thing. Without `align` it is quicker, and
    finds no copy that was cropped or tilted.
    """
    count, limits = len(labels), _limits(small, labels, align)
    views = [view for view in (_pose_free(small), features) if view is not None]
    sets = asking = leaders = np.arange(count)
    # An image's nearest neighbours may all be copies, so each set that grew asks again.
    for _ in range(ROUNDS):
        if len(leaders) < 2 or not len(asking):
            break
        first, second = np.hstack([_neighbours(view, asking, leaders) for view in views])
        first, second = np.unique(np.sort([first, second], 0)[:, first != second], axis=1)
        limit = np.minimum(limits[first], limits[second])
        limit[labels[first] != labels[second]] /= 2
        distances, same = _distances(small, first, second, align)
        near = same | (distances < limit)
        sets = joined(sets, _components(first[near], second[near], count))
        leaders = np.unique(sets, return_index=True)[1]
        asking = leaders[np.unique(sets[first[near]])]
    return sets


def copies_among(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The sets of copies among any number of (side, side, RGB) images, found without a network."""
    parts = np.array_split(pixels, 1 + len(pixels) // 64)
    small = np.concatenate([thumbnails(torch.tensor(part)).numpy() for part in parts])
    return near_duplicates(None, small, labels, align=len(labels) <= MOST_ALIGNED)


def with_copies(groups: np.ndarray, copies: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The groups, joined so that the copies within a class share one.

    An episode then has no photo in its support and a copy of it among its queries.
    """
    within_class = np.unique([copies, labels], axis=1, return_inverse=True)[1].ravel()
    together = joined(groups, within_class)
    if len(np.unique(together)) == len(np.unique(groups)):
        return groups
    log.warning(
        "%d image(s) are copies of others in their class. No episode has one in its support and "
        "another among its queries.",
        len(labels) - within_class.max() - 1,
    )
    return together


def same_picture(small: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether thumbnails differ by no more than rounding. Their leading axes broadcast."""
    return np.abs(small - other).max((-1, -2, -3)) < 1


def joined(*groupings: np.ndarray) -> np.ndarray:
    """One grouping, in which images that share a group in any of these, or a chain, share one."""
    count = len(groupings[0])
    found = [np.unique(groups, return_index=True, return_inverse=True) for groups in groupings]
    leaders = np.concatenate([first[group] for _, first, group in found])
    return _components(np.tile(np.arange(count), len(groupings)), leaders, count)


def _limits(small: np.ndarray, labels: np.ndarray, align: bool) -> np.ndarray:
    """For each image, the distance below which another is its copy."""
    generator, rows = np.random.default_rng(0), np.arange(len(labels))

    def usual(own: np.ndarray, others: np.ndarray) -> float:
        """The upper quartile of the distances between the two, which copies hardly move."""
        first, second = (generator.choice(side, PAIRS_A_CLASS) for side in (own, others))
        if not (apart := first != second).any():
            return np.nan
        return np.quantile(_distances(small, first[apart], second[apart], align)[0], 0.75)

    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    within = np.array([usual(*[rows[classes == n]] * 2) for n in range(len(sizes))])
    typical = np.nanmedian(within) if (sizes > 1).any() else 0
    rarest = classes == sizes.argmin()
    between = usual(rows[rarest], rows[~rarest]) if len(sizes) > 1 else 0
    scales = np.where(sizes < FEW_IMAGES, typical, np.minimum(within, typical))
    return NEAR * np.maximum(scales, TIGHTEST * between)[classes]


def _pose_free(small: np.ndarray) -> np.ndarray:
    """A vector for each thumbnail, which no flip or quarter turn changes.

    Those only change the signs of its cosine transform, and transpose it.
    """
    waves = np.abs(dctn(small[..., 1:-1, 1:-1], axes=(2, 3), norm="ortho")[..., :6, :6])
    waves[..., 0, 0] = 0
    paired = np.where(np.tri(6, dtype=bool), waves + waves.mT, np.abs(waves - waves.mT))
    return normalize(np.sqrt(paired).reshape(len(small), -1))


def _neighbours(view: np.ndarray, asking: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(2, pairs): the rows that are `asking`, and their nearest `among` those rows."""
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(among)), algorithm="brute")
    nearest = among[search.fit(view[among]).kneighbors(view[asking], return_distance=False)]
    return np.stack([asking.repeat(nearest.shape[1]), nearest.ravel()])


@torch.no_grad()
def _distances(
    small: np.ndarray, first: np.ndarray, second: np.ndarray, align: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of rows: 1 less their detail's correlation, and whether they are the very same.

    The second is taken in the best of its eight poses.
    """
    distances, same = [], []
    for rows in np.array_split(np.arange(len(first)), 1 + len(first) // 256):
        one, other = (torch.tensor(small[side[rows]]).float() for side in (first, second))
        poses = torch.stack([x.rot90(n, (2, 3)) for x in (other, other.flip(3)) for n in range(4)])
        same.append((poses - one).abs().amax((2, 3, 4)).amin(0) < 0.1)
        fits = torch.linalg.vecdot(_unit(_middle(poses)), _unit(_middle(one)))
        best = poses[fits.topk(2, 0).indices, torch.arange(len(one))]
        views = [_middle(best[0]), *(_aligned(pose, one) for pose in best if align)]
        alike = torch.stack([torch.linalg.vecdot(_detail(x), _detail(_middle(one))) for x in views])
        distances.append(1 - alike.amax(0) + NOISE)
    return torch.cat(distances).numpy(), torch.cat(same).numpy()


def _aligned(small: Tensor, target: Tensor) -> Tensor:
    """The middle of each thumbnail, shifted, zoomed and tilted onto its target (Lucas-Kanade).

    It is left as it was where the best fit would stretch or shear it, as no copy is.
    """
    across = (2 * torch.arange(MARGIN, SIDE - MARGIN) + 1) / SIDE - 1
    y, x = torch.meshgrid(across, across, indexing="ij")
    places, middle = torch.stack([x, y, torch.ones_like(x)]), _middle(target)
    slopes = _middle(torch.stack(torch.gradient(target, spacing=2 / SIDE, dim=(3, 2)), 1))
    effects = (slopes[:, :, None] * places[:, None]).flatten(1, 2)
    contrast = _centred(middle).norm(dim=1).clamp(min=NOISE)
    effects = _centred(effects) / contrast[:, None, None]
    solve = torch.linalg.solve(effects @ effects.mT + 0.01 * torch.eye(6), effects)
    warp, goal = torch.zeros(len(small), 2, 3), _unit(middle)

    def warped(mode: str) -> Tensor:
        grid = torch.einsum("nck,khw->nhwc", warp + torch.eye(2, 3), places)
        return F.grid_sample(small, grid, mode, "border", align_corners=False)

    for _ in range(ALIGNING_STEPS):
        step = solve @ (goal - _unit(warped("bilinear")))[..., None]
        warp = (warp + step.view_as(warp)).clamp(-0.3, 0.3)
    stretch, shear = (warp[:, 0, 0] - warp[:, 1, 1]).abs(), warp[:, 0, 1] * warp[:, 1, 0]
    warp[(stretch > 0.06) | (shear > 0.001)] = 0
    return warped("bicubic")


def _detail(small: Tensor) -> Tensor:
    """What is left without the broad shading that most photos share, and without noise."""
    line = torch.tensor([1.0, 4, 1]) / 6
    kernel = torch.outer(line, line).expand(3, 1, 3, 3)
    smooth = F.conv2d(F.pad(small, [1] * 4, "replicate"), kernel, groups=3)
    return _unit(smooth - F.avg_pool2d(smooth, 3, 1, 1, count_include_pad=False))


def _middle(small: Tensor) -> Tensor:
    return small[..., MARGIN:-MARGIN, MARGIN:-MARGIN]


def _centred(small: Tensor) -> Tensor:
    return (small - small.mean((-1, -2), keepdim=True)).flatten(-3)


def _unit(small: Tensor) -> Tensor:
    """A vector that is free of brightness and contrast. A plain colour gives about 0."""
    return F.normalize(_centred(small), dim=-1, eps=1)


def _components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    links = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(int)
