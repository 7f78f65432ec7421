"""What the methods' networks share: how they are stored, and the base of their heads."""

from typing import Any, ClassVar, Self

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.core.config import Params
from shotlab.heads.head import Head
from shotlab.models.network import Network
from shotlab.models.pretrained.hub_stem import HubStem


class CatalogueNetwork(Network):
    """A subclass gives its `method`, the type of its parameters as `model`, and its `parts`."""

    method: ClassVar[str]
    model: ClassVar[type[Params]]

    def __init__(self, params: Any, side: int) -> None:
        nn.Module.__init__(self)  # It has none of ResNet-12's parts.
        self.params, self.side, self.block = params, side, nn.Identity()
        self.stem, self.head = self.parts()

    def parts(self) -> tuple[nn.Module, Head]:
        """What each image passes by itself, and what is fitted to a support."""
        raise NotImplementedError

    def configuration(self) -> dict[str, Any]:
        params = self.params.model_dump()
        return {"catalogue": {"method": self.method, "params": params, "side": self.side}}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        stored = configuration["catalogue"]
        return cls(cls.model.model_validate(stored["params"]), stored["side"])


class UnscaledHead(Head):
    """It learns no scale of its logits. A subclass gives `fit`."""

    def __init__(self) -> None:
        super().__init__("prototypes")
        self.scale.requires_grad_(False)


def class_means(rows: Tensor, labels: Tensor, way: int) -> Tensor:
    """rows: (episodes, images, features). labels: (episodes, images). Returns a row a class."""
    members = F.one_hot(labels.long(), way).to(rows)
    return (members / members.sum(1, keepdim=True).clamp(min=1)).mT @ rows
