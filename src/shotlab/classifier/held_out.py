"""Which labelled images are new to a fitted classifier, and so can measure it."""

import logging
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch

from shotlab.classifier.layered.memory import BY_FEATURES
from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.linear import LinearNetwork
from shotlab.classifier.predictions import Labelling
from shotlab.classifier.roster import NO_THUMBNAILS, copies_in, names_of
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import squares
from shotlab.inputs.copies import joined, thumbnails
from shotlab.inputs.examples import Examples
from shotlab.inputs.images import listing

log = logging.getLogger(__name__)


class HeldOut(NamedTuple):
    """Copies among the `examples` share a group. `notes` say what was left out or not checked.

    `fitted` names each given image that was also fitted, and says what became of it.
    """

    examples: Examples
    notes: list[str]
    fitted: list[tuple[str, str]]


def held_out(examples: Examples, labelling: Labelling) -> HeldOut:
    """The examples, less the copies of images that were fitted under the same label.

    A copy under another label stays: it may show a small defect, and it flatters nothing.
    """
    labels = examples.classes.astype(str)[examples.labels]
    sets, fitted, notes = _copies(examples, labels, labelling)
    known, sets = set(zip(sets[: len(fitted)], fitted, strict=True)), sets[len(fitted) :]
    new = np.array([pair not in known for pair in zip(sets, labels, strict=True)])
    as_fitted = dict(sorted(known))
    seen = [
        (name, f'kept, and was fitted as "{as_fitted[number]}"' if kept else "left out")
        for name, number, kept in zip(names_of(examples.sources), sets, new, strict=True)
        if number in as_fitted
    ]
    if not new.any():
        raise ShotlabError(
            f"All {len(new)} images are copies of ones that the classifier was fitted to, so they "
            "cannot measure it.\nGive images that it has not seen. If these are other parts that "
            "only look the same, `Classifier.score` counts them all."
        )
    if not new.all():
        notes.append(f"Left out {(~new).sum()} image(s) that are copies of fitted ones.")
    for note in notes:
        log.warning("%s", note)
    if seen:
        log.warning("Also fitted:\n%s", listing([f"  {name}: {fate}" for name, fate in seen]))
    present, numbers = np.unique(examples.labels[new], return_inverse=True)
    sources, groups = list(compress(examples.sources, new)), joined(sets, examples.groups)[new]
    return HeldOut(Examples(sources, examples.classes[present], numbers, groups), notes, seen)


def _copies(
    examples: Examples, labels: np.ndarray, labelling: Labelling
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The sets of copies among the fitted images and then these, the fitted labels, and notes."""
    network, bits = labelling.network, labelling.bits
    assert isinstance(network, LayeredNetwork | LinearNetwork)
    pixels = squares("Looking for copies", examples.sources, network.resolution, bits, network.crop)
    small = torch.cat([thumbnails(batch) for batch in pixels]).numpy()
    roster = network.memory.roster if isinstance(network, LayeredNetwork) else network.roster
    if roster is None:
        note = f"{NO_THUMBNAILS}, so copies of the fitted images, which flatter it, still count."
        return copies_in(None, small, labels), labels[:0], [note]
    fitted = network.classes.astype(str)[roster.labels]
    sets = copies_in(None, np.concatenate([roster.small, small]), np.r_[fitted, labels])
    if isinstance(network, LinearNetwork) or roster.pictured.all():
        return sets, fitted, []
    close = network.memory.copies_with(examples.sources, network.reader, bits, labelling.device)
    return joined(sets, close), fitted, [BY_FEATURES]
