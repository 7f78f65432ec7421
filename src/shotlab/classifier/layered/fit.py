"""From remembered images to the default classifier."""

from dataclasses import replace

import numpy as np

from shotlab.classifier.layered.memory import Memory
from shotlab.classifier.layered.mixing import cross_validate, fit_mix
from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.layered.novelty import FEWEST_GROUPS, usual
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.training import Fit
from shotlab.errors import ShotlabError


class LayeredFit(Fit):
    network: LayeredNetwork

    def __init__(self, memory: Memory, reader: Reader, bits: int, *, find_duplicates: bool) -> None:
        roster, features = memory.roster, memory.features
        outputs = features[:, : reader.sizes[0]].numpy()
        close = [memory.close_copies()] if find_duplicates and not roster.pictured.all() else []
        super().__init__(roster, [(outputs, roster.small)], find_duplicates, *close)
        if self.data.way == 1 and (groups := self.data.units[0]) < FEWEST_GROUPS:
            raise ShotlabError(
                f'There is one class, "{roster.classes[0]}", with {groups} unrelated image(s).\n'
                f"Give it at least {FEWEST_GROUPS}, to show how they vary, or add another class."
            )
        scale, self.measurement = cross_validate(
            features, reader.sizes, self.data, focused=reader.fast
        )
        mix = fit_mix(features, reader.sizes, self.data, focused=reader.fast)
        self.network = LayeredNetwork(
            reader,
            replace(memory, copies=self.copies),
            mix._replace(weight=scale * mix.weight),
            usual(outputs, memory.patches, reader.grid**2, self.data),
            bits,
        )
        self.network.estimate = self.measurement.accuracy()

    def similarity(self, row: int) -> np.ndarray:
        return self.network.similarity(self.network.memory.features[row, None])
