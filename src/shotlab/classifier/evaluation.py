"""A fitted classifier's answers on labelled images that it has not seen."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.measurement import Accuracy, Measurement, share_and_count, wilson
from shotlab.classifier.held_out import held_out
from shotlab.classifier.predictions import UNKNOWN, Labelling, Thresholds
from shotlab.classifier.roster import names_of
from shotlab.core.progress import Progress
from shotlab.errors import ShotlabError
from shotlab.inputs.examples import Examples
from shotlab.inputs.images import UnreadableError, refuse
from shotlab.inputs.names import tidy

log = logging.getLogger(__name__)

# A threshold that is printed is a multiple of this, so that typing it gives the same answers.
STEP = 0.001
# It is this far below the first defect that it stops, since an export resizes a little otherwise.
MARGIN = 0.05


@dataclass(frozen=True)
class Answers(Measurement):
    """A measurement whose weights are not by class."""

    hits: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.hits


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
        self,
        labelling: Labelling,
        thresholds: Thresholds,
        examples: Examples,
        good: str | None,
        defects_passed: float | None = None,
    ) -> None:
        if defects_passed is not None and not 0 <= defects_passed < 1:
            raise ShotlabError(
                f"The share of defects passed is {defects_passed}. Give one from 0 and below 1, "
                "such as 0.02 for 2%."
            )
        examples, self.notes, self.fitted = held_out(examples, labelling)
        self.defects_passed = defects_passed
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
        if defects_passed is not None and (self.good is None or (self.truth == self.good).all()):
            raise ShotlabError(
                "--defects-passed needs defects to measure on. Give images of some, and name the "
                "class of good parts as --good."
            )
        self.scored = familiar | thresholds.rejects
        if lacking := ", ".join(np.unique(self.truth[~familiar])):
            if not self.scored.any():
                raise ShotlabError(
                    f"The classifier has none of these classes: {lacking}.\nGive the images the "
                    "labels that it was fitted with, or add --unknown-below 0."
                )
            way_out = "its images count as right if answered `unknown`"
            if not thresholds.rejects:
                way_out = "the accuracy leaves its images out. With --unknown-below 0 it has them"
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
    def by_best_class(self) -> Measurement:
        """The answers without `unknown`, weighed as in `fit`. With one class, parts weigh alike."""
        labels = pd.Index(self.known).get_indexer(self.truth)
        if len(self.known) == 1 or (labels < 0).all():
            right = self.known[self.probabilities.argmax(1)] == self.truth
            return Answers(np.arange(len(right)), self._parts, self.probabilities, right)
        rows = np.flatnonzero(labels >= 0)
        data = Labelled(labels[rows], self.data.groups[rows], len(self.known))
        return Measurement(rows, data, self.probabilities[rows])

    @property
    def defects(self) -> int:
        """How many unrelated ones there are."""
        return len(np.unique(self.data.groups[self.truth != self.good]))

    def passing(self, share: float) -> Thresholds:
        """The loosest thresholds at which a new defect passes with at most that chance.

        It is as likely to rank anywhere among the n defects here, so it passes with the chance
        (k + 1) / (n + 1) if k of them do. Where that needs more defects, none of these passes.
        """
        loose = self.thresholds._replace(most_novelty=math.inf, rejects=True)
        defective, may_pass = self.truth != self.good, self._passed(loose)
        novelty = np.where(may_pass, self.novelty, math.inf)[defective]
        order, allowed = np.argsort(novelty), max(share * (self.defects + 1) - 1, 0)
        stopped = self._parts[defective].shares[order].cumsum() > allowed + 1e-6
        first = min(novelty[order][stopped.argmax()] - MARGIN, self.novelty.max() + 2 * STEP)
        return loose._replace(most_novelty=round(STEP * math.floor(first / STEP - 0.01), 3))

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
        passed, good, parts = self._passed(thresholds), self.truth == self.good, self._parts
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

    @property
    def _parts(self) -> Labelled:
        return Labelled(np.zeros_like(self.data.labels), self.data.groups, 1)

    def _passed(self, thresholds: Thresholds) -> np.ndarray:
        answers = map(thresholds.decide, self.probabilities, self.novelty)
        return np.array([str(one.label) == self.good for one in answers])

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
