"""A network that comes trained, in place of pre-training."""

import logging
from pathlib import Path

from shotlab.core.storage import kind_of, read_header
from shotlab.errors import ShotlabError
from shotlab.models.network import PretrainedNetwork
from shotlab.models.pretrained import hub
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.models.pretrained.resnet12_weights import read_resnet12, widths_of
from shotlab.training.pretrain_params import PretrainParams

log = logging.getLogger(__name__)


def given_network(params: PretrainParams, size: int, root: Path) -> PretrainedNetwork:
    """The network that `params.stem` names, for images of side `size`. Paths start at `root`."""
    assert params.stem
    if name := params.stem.hub:
        folder = (root / name).resolve() if (root / name).is_dir() else hub.download(name)
        encoder = hub.pretrained(name, folder, size)
        if (pinned := encoder.pinned_name) != name and not (root / name).is_dir():
            log.warning(
                "%s may mean other weights on another day or machine. To keep these, set "
                "pretrain.stem.hub to %s in params.yaml.",
                *(name, pinned),
            )
            name = pinned
        return PretrainedNetwork(params.changed({"stem.hub": name}), HubStem(encoder)).eval()

    weights = read_resnet12(path := root / str(params.stem.weights))
    if kind_of(path) == "model":
        if "pretrain" not in (configuration := read_header(path, "model")["configuration"]):
            raise ShotlabError(f"{path} is a plug-in's. Give a model of the `pretrain` stage.")
        own = PretrainParams.model_validate(configuration["pretrain"])
        (mean, std), side = own.pixel_statistics, params.stem_side or own.stem_side
        params = params.changed({"stem.mean": mean, "stem.std": std, "stem_side": side})
    elif None in params.pixel_statistics:
        raise ShotlabError(
            f"{path} does not say how its pixels were scaled.\nGive the three channels' "
            "pretrain.stem.mean and pretrain.stem.std in params.yaml, for pixels from 0 to 1."
        )
    if (widths := widths_of(weights)) != params.backbone.widths:
        raise ShotlabError(
            f"{path} has the widths {widths}. Set pretrain.backbone.widths to them in params.yaml."
        )
    network = PretrainedNetwork(params)
    missing = network.load_state_dict(weights, strict=False).missing_keys
    if lost := [name for name in missing if name.endswith(("bias", "running_mean", "running_var"))]:
        raise ShotlabError(f"{path} has nothing for {lost[0]}. Save the whole state dict.")
    return network.eval()
