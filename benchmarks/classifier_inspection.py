"""Good parts alone: what the default threshold costs, and where the boxes fall.

    python benchmarks/classifier_inspection.py [default | fast]

A draw fits GOOD_PARTS good parts, and scores up to UNSEEN others and as many defects. The
threshold by rank is that of commit 4a57fbc, on the same novelties. Each ± is a 95% interval over
draws. The rule was chosen on other draws of these three sets.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from classifier_images import GOOD, RAW
from classifier_sets import Pool, real_images, real_pool, report
from PIL import Image
from sklearn.metrics import roc_auc_score

from shotlab.classifier.fitting.familiarity import FALSE_ALARMS
from shotlab.classifier.layered.locating import Locator, Place
from shotlab.classifier.layered.novelty import most_novelty_by_rank, reject_range
from shotlab.inputs.images import read

DRAWS, GOOD_PARTS, UNSEEN, SEED = 20, 20, 40, 100
# So many good parts lose this share of their length, to see whether that is noticed.
CUT_PARTS, CUT = 10, 0.2


def outlines(name: str) -> dict[int, np.ndarray]:
    """By row, the mask of each defect that has one."""
    files = (
        RAW / "outlines" / name / one.parent.name / one.name for one in real_images(name).sources
    )
    masks = {
        row: np.array(Image.open(file).convert("L")) > 127
        for row, file in enumerate(files)
        if file.exists()
    }
    return {row: mask for row, mask in masks.items() if mask.any()}


def cut_off(name: str, pool: Pool, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """The features and patches of these parts with one end missing from the frame."""
    sources, squares = real_images(name).sources, []
    for image in (Image.open(sources[row]) for row in rows):
        shorter = image.crop((0, 0, image.width, (1 - CUT) * image.height))
        squares.append(read(shorter, pool.reader.resolution))
    return pool.reader(torch.tensor(np.stack(squares)))


def covered(shares: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    """The share of the mask that lies in the box, and the box's share of the image."""
    place = Place(np.zeros(0), shares, mask.shape[::-1], None)
    left, top, right, bottom = place.box
    return mask[top:bottom, left:right].sum() / mask.sum(), place.area / mask.size


def box_figures(shares: np.ndarray, masks: list[np.ndarray]) -> dict[str, float]:
    """Of the rejected defects. Each is also given the next one's box, which shows chance."""
    own, other = (
        np.array([*map(covered, boxes, masks)]).reshape(-1, 2)
        for boxes in (shares, np.roll(shares, 1, 0))
    )
    figures = {
        "box touches the defect": own[:, 0] > 0,
        "box has half of it": own[:, 0] >= 0.5,
        "another's box touches it": other[:, 0] > 0,
        "box's share of the image": own[:, 1],
    }
    return {name: 100 * values.mean() if len(masks) else np.nan for name, values in figures.items()}


@torch.no_grad()
def draws(name: str, kind: str) -> Iterator[tuple[dict[str, float], dict[str, float]]]:
    pool, masks, generator = real_pool(name, kind), outlines(name), np.random.default_rng(SEED)
    good = pool.labels == pool.classes.index(GOOD[name])
    to_cut, usable = np.split(np.flatnonzero(good), [CUT_PARTS])
    cut = cut_off(name, pool, to_cut)
    for _ in range(DRAWS):
        taken = generator.permutation(usable)[:GOOD_PARTS]
        sides = np.setdiff1d(np.flatnonzero(good), taken), np.flatnonzero(~good)
        rows = np.concatenate([generator.permutation(side)[:UNSEEN] for side in sides])
        network, fine = pool.layered(taken).network, good[rows]
        locator = Locator(network, most := network.most_novelty(None))
        parts = np.array_split(rows, 1 + len(rows) // 8)
        found = [locator.answers(pool.features[p], pool.patches[p].float()) for p in parts]
        _, novelty, _, shares = (torch.cat(one).numpy() for one in zip(*found, strict=True))
        held_out = network.usual.scores.numpy(), network.usual.weights.numpy()
        row = {"AUROC": roc_auc_score(~fine, novelty)}
        for how, limit in {
            "": most,
            ", by rank": most_novelty_by_rank(*held_out, FALSE_ALARMS),
        }.items():
            row[f"defects passed{how}"] = 100 * (novelty[~fine] <= limit).mean()
            row[f"false rejects{how}"] = 100 * (novelty[fine] > limit).mean()
        row["change in defects passed"] = row["defects passed"] - row["defects passed, by rank"]
        low, high = reject_range(*held_out, most)
        row["range holds"] = low <= row["false rejects"] <= high
        row["cut parts passed"] = 100 * (network.answers(*cut)[1] <= most).float().mean().item()
        boxed = np.isin(rows, [*masks]) & (novelty > most)
        yield row, box_figures(shares[boxed], [masks[row] for row in rows[boxed]])


def main(kind: str = "default") -> None:
    found = {name: [*map(pd.DataFrame, zip(*draws(name, kind), strict=True))] for name in GOOD}
    report(f"{GOOD_PARTS} good parts alone (%)", {name: own for name, (own, _) in found.items()})
    for name, (_, boxes) in found.items():
        if len(boxes := boxes.dropna()) > 1:
            report(f"The boxes of rejected defects, in {len(boxes)} draws (%)", {name: boxes})


if __name__ == "__main__":
    main(*sys.argv[1:])
