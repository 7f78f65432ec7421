"""Check all of params.yaml, before DVC removes any other stage's outputs."""

from itertools import chain
from pathlib import Path

from shotlab.core.layout import shared_root
from shotlab.core.storage import write_text
from shotlab.errors import ShotlabError
from shotlab.methods.plan import cells, stages
from shotlab.pipeline.config.checks import check_episodes, load_plan
from shotlab.pipeline.graph.dvc_file import renew
from shotlab.pipeline.graph.entries import checked_file
from shotlab.pipeline.graph.watched import notes_folder, write_note
from shotlab.pipeline.run.failures import plain_errors
from shotlab.pipeline.run.skipping import note_unneeded

IN_A_COPY = (
    "This experiment needs other stages than dvc.yaml has, and runs in a copy of the project.\n"
    "In the project itself, list its methods in params.yaml and run `shotlab stages`."
)


def main() -> None:
    check_episodes(plan := load_plan())
    if notes := renew(plan):
        again = "\n".join([*notes, "Nothing else was changed. Run the command again."])
        raise ShotlabError(again if shared_root() == Path.cwd().resolve() else IN_A_COPY)
    needed = {step.address for step in plan.steps}
    for step in plan.steps:
        if step.record and step.skipped:
            step.record.unlink()  # So that DVC runs it.
    every = [step for stage in stages() for step in cells(stage, plan.lab) or []]
    unneeded = {
        step.address: [path.as_posix() for path in chain(*step.outputs.values(), [step.record])]
        for step in every
        if step.record and step.address not in needed
    }
    notes_folder(plan.lab.profile).mkdir(parents=True, exist_ok=True)
    for step in every:
        if step.reads_outside:
            write_note(step, step.address in needed)
    note_unneeded(plan.lab.profile, unneeded)
    write_text(checked_file(plan.lab.profile), "Every other stage waits for this file.\n")


if __name__ == "__main__":
    with plain_errors():
        main()
