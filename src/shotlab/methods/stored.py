"""Any stored network, as the class that its configuration calls for."""

from pathlib import Path

from shotlab.core.storage import read_header
from shotlab.methods import catalogue
from shotlab.methods.baselines.conv4 import Conv4Network
from shotlab.methods.best.member.network import Member
from shotlab.methods.best.network import BestNetwork
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.search.network import SearchedNetwork
from shotlab.methods.plugins.controllers import PluginControlled
from shotlab.methods.plugins.networks import PluginNetwork
from shotlab.models.network import Network


def network_class(path: Path) -> type[Network]:
    configuration = read_header(path, "model")["configuration"]
    if "best" in configuration:
        return BestNetwork
    if "member" in configuration:
        return Member
    if "catalogue" in configuration:
        return catalogue.network_class(configuration["catalogue"]["method"])
    if "conv4" in configuration:
        return Conv4Network
    if "plugin" in configuration:
        return PluginNetwork
    if "controllers" in configuration:
        return PluginControlled if "use" in configuration["controllers"] else ControlledNetwork
    return SearchedNetwork if "search" in configuration else Network
