"""Check all of params.yaml before DVC removes any outputs, and give each stage its share of it."""

from pathlib import Path

from shotlab.core.layout import shared_root
from shotlab.errors import ShotlabError
from shotlab.pipeline.checks import check_episodes, load_plan
from shotlab.pipeline.dvc_file import renew
from shotlab.pipeline.overrides import refuse_overridden
from shotlab.pipeline.run.failures import plain_errors
from shotlab.pipeline.settings import write_settings

IN_A_COPY = (
    "This experiment needs other stages than dvc.yaml has, and runs in a copy of the project.\n"
    "In the project itself, list its methods in params.yaml and run `shotlab stages`."
)


def main() -> None:
    check_episodes(stages := load_plan())
    refuse_overridden(stages)
    if notes := renew(stages):
        again = "\n".join([*notes, "Nothing else was changed. Run the command again."])
        raise ShotlabError(again if shared_root() == Path.cwd().resolve() else IN_A_COPY)
    for stage in stages:
        write_settings(stage)


if __name__ == "__main__":
    with plain_errors():
        main()
