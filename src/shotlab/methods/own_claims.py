"""The claims that a user makes in params.yaml. They are judged as a paper's are."""

from collections.abc import Sequence

from pydantic import PositiveFloat

from shotlab.core.config import Name, Params
from shotlab.core.lab import Lab
from shotlab.methods.paper import Paper
from shotlab.report.claim import Claim


class ClaimEntry(Params):
    """`method` beats `baseline` by `margin` points or more. `dataset` is the first, unless set."""

    method: Name
    baseline: Name
    margin: PositiveFloat = 0.5
    dataset: Name | None = None


class OwnClaims(Paper):
    def claims_in(self, lab: Lab) -> Sequence[Claim]:
        """All are primary, so each is corrected for their number."""
        tasks = [(shape.way, shape.shot) for shape in map(lab.protocol.shape, lab.protocol.shots)]
        return [
            Claim(
                name,
                f"{one.method} beats {one.baseline}",
                one.method,
                one.baseline,
                one.dataset or "",
                margin=one.margin,
                primary=tasks,
            )
            for name, one in lab.section("claims", self.sections["claims"]).items()
        ]


PAPER = OwnClaims("own", "This lab", [], {"claims": dict[Name, ClaimEntry]})
