"""A member by itself, with a plain head for its validation."""

from typing import Any, Self

from torch import Tensor, nn

from shotlab.heads.head import Head
from shotlab.methods.best.member.backbone import Backbone
from shotlab.methods.best.member.params import MemberParams
from shotlab.models.network import Network
from shotlab.models.pretrained.hub_stem import HubStem


class LastStage(nn.Module):
    def forward(self, maps: list[Tensor]) -> Tensor:
        return maps[-1]


class Member(Network):
    stem: Backbone

    def __init__(self, params: MemberParams) -> None:
        nn.Module.__init__(self)  # It has none of ResNet-12's parts.
        self.params = params
        self.stem = Backbone(params.widths)
        self.block = LastStage()
        self.head = Head("prototypes", pool=True, normalise=True)

    def configuration(self) -> dict[str, Any]:
        return {"member": self.params.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(MemberParams.model_validate(configuration["member"]))
