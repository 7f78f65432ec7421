"""Note a digest of one plug-in's code, so that editing another's reruns nothing of this one."""

from shotlab.core.storage import write_text
from shotlab.methods.plugins.building import code_of
from shotlab.methods.plugins.steps import PluginCode
from shotlab.pipeline.run.start import run_stage


def main(step: PluginCode) -> None:
    write_text(step.product[0], code_of(step.entry.use, within=("",)) + "\n")


if __name__ == "__main__":
    run_stage(main)
