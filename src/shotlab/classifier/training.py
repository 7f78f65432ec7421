"""What both methods do on the way from labelled images to a classifier."""

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.measurement import Measurement
from shotlab.classifier.network import Labeller
from shotlab.classifier.roster import Roster, copies_in
from shotlab.inputs.copies import joined
from shotlab.inputs.images import listing

log = logging.getLogger(__name__)


class Fit:
    """Keeps the features, so that the procedure can be measured without the images.

    `copies` numbers each image's set of near-duplicates, if they were looked for. `data` has the
    groups that follow from those and from the given ones.
    """

    network: Labeller

    def __init__(
        self,
        roster: Roster,
        views: Sequence[tuple[np.ndarray, np.ndarray]],
        find_duplicates: bool,
        *known: np.ndarray,
    ) -> None:
        """views: the features and the thumbnails that each model's near-duplicates are found by.

        known: sets of copies that were found otherwise, since some images have no thumbnail.
        """
        self.roster, self.copies, groups = roster, None, roster.groups
        if find_duplicates and len(groups) > 1:
            self.copies = joined(*known, *(copies_in(*view, roster.labels) for view in views))
            groups = joined(self.copies, groups)
        self.data = Labelled(roster.labels, groups, len(roster.classes))
        given = Labelled(roster.labels, roster.groups, self.data.way)
        for name in roster.classes[(self.data.units == 1) & (given.units > 1)]:
            log.warning(
                'Near-duplicates join all of class "%s", so it cannot be measured. If they show '
                "different things, use `fit --no-find-duplicates`, and give the groups yourself.",
                name,
            )
        if self.data.way > 1 and not any(self.data.folds(2)):
            log.warning(
                "No class has two unrelated images, so confidence is not calibrated, and an "
                "image like no class is not noticed."
            )
        if conflicts := self.conflicts():
            lines = [
                "  " + ", ".join(f"{roster.names[row]} ({roster.label(row)})" for row in rows)
                for rows in conflicts
            ]
            log.warning(
                "%d set(s) of near-copies have different labels. Unless they differ by a small "
                "defect, correct the labels.\n%s",
                *(len(conflicts), listing(lines)),
            )

    @cached_property
    def measurement(self) -> Measurement:
        """Each image's answer while it was held out."""
        raise NotImplementedError

    def conflicts(self) -> list[np.ndarray]:
        """For each set of near-duplicates with several labels, one image of each label."""
        if self.copies is None:
            return []
        keys, first = np.unique(self.copies * self.data.way + self.data.labels, return_index=True)
        sets = np.split(first, np.flatnonzero(np.diff(keys // self.data.way)) + 1)
        return [rows for rows in sets if len(rows) > 1]

    def similarity(self, row: int) -> np.ndarray:
        """Of each labelled image to that one, as the head sees them."""
        raise NotImplementedError
