"""A fitted classifier's answers on labelled images that it has not seen."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.measurement import Accuracy, share_and_count, wilson
from shotlab.classifier.held_out import held_out
from shotlab.classifier.predictions import UNKNOWN, Labelling, Thresholds
from shotlab.classifier.roster import names_of
from shotlab.core.progress import Progress
from shotlab.errors import ShotlabError
from shotlab.inputs.examples import Examples
from shotlab.inputs.images import UnreadableError, refuse
from shotlab.inputs.names import tidy

log = logging.getLogger(__name__)


class Inspection(NamedTuple):
    """A part passes if it is given the good class. Each is None if there is no such part."""

    defects_passed: Accuracy | None
    good_rejected: Accuracy | None


class Evaluation:
    """Classes are compared as text, since a folder's name is.

    For a class that the classifier lacks, the right answer is "unknown". If it never gives that
    answer, the class is not `scored`. Copies of the fitted images are not among the `examples`.
    """

    def __init__(
        self, labelling: Labelling, thresholds: Thresholds, examples: Examples, good: str | None
    ) -> None:
        examples, self.notes = held_out(examples, labelling)
        self.labelling, self.thresholds, self.examples = labelling, thresholds, examples
        self.names = names_of(examples.sources)
        self.known = known = thresholds.classes.astype(str)
        self.truth = examples.classes.astype(str)[examples.labels]
        self.data = Labelled(examples.labels, examples.groups, len(examples.classes))
        self.good = tidy(good) if good is not None else known[0] if len(known) == 1 else None
        if self.good is not None and self.good not in known:
            raise ShotlabError(
                f'The classifier has no class "{good}". Give one of its classes as --good: '
                f"{', '.join(known)}."
            )
        familiar = np.isin(self.truth, known)
        if len(known) == 1 and good is None and not familiar.any():
            raise ShotlabError(
                f'None of these images is labelled "{known[0]}", the classifier\'s one class.\n'
                f"Give the good parts' label as --good, or --good {known[0]} if all are defects."
            )
        self.scored = familiar | thresholds.rejects
        if lacking := ", ".join(np.unique(self.truth[~familiar])):
            if not self.scored.any():
                raise ShotlabError(
                    f"The classifier has none of these classes: {lacking}.\nGive the images the "
                    "labels that it was fitted with, or add --unknown-below 0."
                )
            way_out = "they count as right if answered `unknown`"
            if not thresholds.rejects:
                way_out = "the accuracy leaves them out. With --unknown-below 0 it has them"
            log.warning("The classifier has no class %s, so %s.", lacking, way_out)
        self.probabilities, self.novelty = self._outputs()
        self.predictions = list(map(thresholds.decide, self.probabilities, self.novelty))
        self.answers = np.array([str(one.label) for one in self.predictions])
        self.right = self.answers == np.where(familiar, self.truth, UNKNOWN)

    def accuracy(self, label: int | None = None) -> Accuracy | None:
        """Balanced accuracy, or one class's recall."""
        chosen = self.scored if label is None else self.scored & (self.data.labels == label)
        return (
            wilson(*share_and_count(self.right[chosen], self.data[chosen]))
            if chosen.any()
            else None
        )

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts of images, with a row for each label and a column for each possible answer."""
        answers = [*self.known, *[UNKNOWN] * self.thresholds.rejects]
        return pd.crosstab(self.truth, self.answers).reindex(columns=answers, fill_value=0)

    @property
    def errors(self) -> np.ndarray:
        """Their rows: defects that passed, then the surest, then the most novel."""
        confidence = self.probabilities.max(1)
        order = np.lexsort([-self.novelty, -confidence, self.answers != self.good])
        return order[(self.scored & ~self.right)[order]]

    def inspection(self, thresholds: Thresholds) -> Inspection:
        """Every part weighs the same, whatever its kind of defect."""
        labels = [one.label for one in map(thresholds.decide, self.probabilities, self.novelty)]
        passed, good = np.array(list(map(str, labels))) == self.good, self.truth == self.good
        parts = Labelled(np.zeros_like(self.data.labels), self.data.groups, 1)
        return Inspection(
            *(
                wilson(*share_and_count(faults[among], parts[among])) if among.any() else None
                for faults, among in ((passed, ~good), (~passed, good))
            )
        )

    @property
    def auroc(self) -> float | None:
        """The chance that a defect looks less like the good class than a good part does."""
        if (good := self.truth == self.good).all() or not good.any():
            return None
        if len(self.known) == 1:
            return float(roc_auc_score(good, -self.novelty))
        return float(roc_auc_score(good, self.probabilities[:, self.known == self.good][:, 0]))

    def _outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each image's probabilities, and its novelty."""
        probabilities, novelty, faults = [], [], []
        with Progress("Labelling", len(self.truth), unit="images") as progress:
            for done, one in enumerate(self.labelling(self.examples.sources), 1):
                if isinstance(one, UnreadableError):
                    faults.append(one)
                else:
                    probabilities.append(one.probabilities)
                    novelty.append(one.novelty)
                progress.update(done)
        refuse(faults)
        return np.array(probabilities), np.array(novelty)
