"""B-SMALL in the lab."""

from collections.abc import Sequence

from shotlab.core.lab import Lab
from shotlab.methods.bsmall.data import BSMALL
from shotlab.methods.bsmall.image_scoring import ImageScoring, VariantScoring
from shotlab.methods.bsmall.params import VARIANTS, BsmallParams, Variants
from shotlab.methods.bsmall.problems import problems
from shotlab.methods.bsmall.sensors.recipe import SensorRecipe
from shotlab.methods.bsmall.sinusoid_scoring import SinusoidScoring
from shotlab.methods.paper import Paper
from shotlab.report.bsmall.claims import claims_in
from shotlab.report.bsmall.results import SparseResults
from shotlab.report.claim import Claim


class Bsmall(Paper):
    def claims_in(self, lab: Lab) -> Sequence[Claim]:
        return list(claims_in(lab))


PAPER = Bsmall(
    BSMALL,
    "B-SMALL",
    [ImageScoring, VariantScoring, SinusoidScoring, SensorRecipe],
    {BSMALL: BsmallParams, VARIANTS: Variants},
    problems=problems,
    empty={VARIANTS: {}},
    results=SparseResults,
    report="shotlab.report.bsmall",
)
