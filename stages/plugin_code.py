"""Note a digest of one plug-in's files, so that editing another's reruns nothing of this one."""

import sys
from pathlib import Path

from shotlab.pipeline.checks import load_project
from shotlab.pipeline.failures import plain_errors
from shotlab.plugins.files import code_of
from shotlab.storage import write_text


def main(name: str) -> None:
    project = load_project(Path("params.yaml"))
    layout = project.branch_of(project.datasets[0], name)
    assert layout is not None
    write_text(layout.artifacts("code.txt"), code_of(project.plugins.entry(name).use) + "\n")


if __name__ == "__main__":
    with plain_errors():
        main(*sys.argv[1:])
