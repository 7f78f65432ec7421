"""A member by itself, with a plain head for its validation."""

from typing import Any, Self

from torch import Tensor, nn

from shotlab.heads.scaled import ScaledHead
from shotlab.methods.best.member.backbone import Backbone
from shotlab.methods.best.member.params import MemberParams
from shotlab.models.learner import Learner
from shotlab.models.pretrained.hub_stem import HubStem


class LastStage(nn.Module):
    def forward(self, maps: list[Tensor]) -> Tensor:
        return maps[-1]


class Member(Learner):
    stem: Backbone

    def __init__(self, params: MemberParams) -> None:
        head = ScaledHead("prototypes", pool=True, normalise=True)
        super().__init__(Backbone(params.widths), LastStage(), head)
        self.params = params

    def configuration(self) -> dict[str, Any]:
        return {"member": self.params.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(MemberParams.model_validate(configuration["member"]))
