"""`shotlab.load`: a trained or a pretrained model, as a module that gives features."""

from os import PathLike

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.api.layout import check_images, to_stored
from shotlab.core.storage import kind_of
from shotlab.errors import ShotlabError
from shotlab.models.learner import Learner
from shotlab.models.loading import file_of_model, load_model


class Model(nn.Module):
    """Maps (images, RGB, height, width), from 0 to 1, to (images, features).

    Images are first resized to `resolution`, if the model has one.
    """

    def __init__(self, inner: Learner) -> None:
        super().__init__()
        self.inner, self.resolution = inner, inner.resolution

    def forward(self, images: Tensor) -> Tensor:
        return self.inner.vectors(self.unpooled(images))

    def unpooled(self, images: Tensor) -> Tensor:
        """What a trained network's own head takes."""
        check_images(images)
        images = images.to(next(self.parameters()))
        if self.resolution and images.shape[2:] != (side := (self.resolution,) * 2):
            images = F.interpolate(images, side, mode="bilinear", antialias=True)
        return self.inner(to_stored(images))


def load(model: str | PathLike[str], *, resolution: int | None = None) -> Model:
    """Open a network that the pipeline trained, or a timm or Transformers model.

    `model` is a model's file, its stage's folder, or a Hub model's name or folder. The result maps
    images to (images, features), on the CPU and in evaluation mode. It first resizes them to
    `resolution`, by default the one that it was trained at.

    A MetAdapt network runs at its searched α, without its controllers. MAML and B-SMALL have no
    features to give: `SparseModel` opens them.
    """
    if kind_of(path := file_of_model(model)) == "sparse":
        raise ShotlabError(
            f"{path} is not a stored network. It has no features: open it with "
            "shotlab.bsmall.export.SparseModel.load."
        )
    return Model(load_model(model, resolution)).eval()
