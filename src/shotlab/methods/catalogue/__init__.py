"""The catalogue's trained methods. Each is the module of its name, imported on first use."""

from importlib import import_module

from shotlab.errors import ShotlabError
from shotlab.models.network import Network

NETWORKS = {
    "baseline_plus": "BaselinePlusNetwork",
    "relation_net": "RelationNetwork",
    "feat": "FeatNetwork",
    "anil": "AnilNetwork",
    "fomaml": "FomamlNetwork",
}
# Those that have features without a support, for other heads to take.
BACKBONES = ("baseline_plus", "relation_net", "feat", "anil")


def network_class(method: str) -> type[Network]:
    if method not in NETWORKS:
        raise ShotlabError(f'This release has no method "{method}". Upgrade shotlab.')
    return getattr(import_module(f"{__name__}.{method}"), NETWORKS[method])
