"""Users' plug-ins in the lab."""

from collections.abc import Iterator
from functools import partial

from shotlab.core.lab import Lab
from shotlab.methods import heads
from shotlab.methods.paper import Paper
from shotlab.methods.plugins import heads_on
from shotlab.methods.plugins.entries import KINDS, Plugins
from shotlab.methods.plugins.scoring import PluginScoring

SCORINGS = [*((PluginScoring, kind) for kind in KINDS), (heads_on.HeadsOnScoring, "backbone")]


def problems(lab: Lab) -> Iterator[str]:
    names, plugins = lab.methods_on(lab.datasets[0]), lab.section("plugins", Plugins)
    for name, kind, _ in plugins.listed():
        if name in names:
            yield f"plugins.{kind}s.{name} is also under methods, or another kind. List it once."
        names.append(name)
    for dataset in plugins.more_datasets:
        if dataset not in lab.datasets[1:]:
            yield (
                f"plugins.more_datasets has {dataset}. Plug-ins always run on {lab.datasets[0]}, "
                "and any other must be listed under datasets."
            )
    yield from heads_on.problems(plugins, lab.section(heads.SECTION, heads.Entries))


PAPER = Paper(
    "plugins",
    "Plug-ins",
    [partial(step, kind=kind, more=more) for more in (False, True) for step, kind in SCORINGS],
    {"plugins": Plugins},
    problems=problems,
    empty={"plugins": {f"{kind}s": {} for kind in KINDS}},
    report="shotlab.report.plugins",
)
