"""Any stored network, as the class that its configuration calls for."""

from pathlib import Path

from shotlab.best.member.network import Member
from shotlab.best.network import BestNetwork
from shotlab.metadapt.controllers.modules import ControlledNetwork
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.plugins.controllers import PluginControlled
from shotlab.plugins.networks import PluginNetwork
from shotlab.pretraining.network import Network
from shotlab.storage import read_header


def network_class(path: Path) -> type[Network]:
    configuration = read_header(path, "model")["configuration"]
    if "best" in configuration:
        return BestNetwork
    if "member" in configuration:
        return Member
    if "plugin" in configuration:
        return PluginNetwork
    if "controllers" in configuration:
        return PluginControlled if "use" in configuration["controllers"] else ControlledNetwork
    return SearchedNetwork if "search" in configuration else Network
