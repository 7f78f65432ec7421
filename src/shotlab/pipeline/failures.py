"""How a stage ends when it cannot go on."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from shotlab.errors import plain_message

_SEARCH = (
    "Raise search.micro_batches, or lower search.episode.shot, search.block.width or "
    "validation.images_per_class"
)
_CONTROLLERS = "Raise controllers.micro_batches, or lower controllers.queries"
_PLUGIN = "Raise micro_batches under the plug-in's training, or make the plug-in smaller"
# By the stage's script.
FOR_MEMORY = {
    "pretrain": "Raise pretrain.micro_batches, or lower pretrain.batch_size",
    "best_member": "Raise the member's micro_batches under best_members, or lower its batch_size",
    **dict.fromkeys(["tune", "search", "transfer"], _SEARCH),
    **dict.fromkeys(["tune_controllers", "controllers"], _CONTROLLERS),
    **dict.fromkeys(
        ["tune_plugin", "train_plugin", "tune_plugin_controller", "train_plugin_controller"],
        _PLUGIN,
    ),
    "evaluate": "Lower evaluate.queries, evaluate.oracle.extra_images or the size under data",
    "bsmall": "Raise bsmall.classification.micro_batches, or lower bsmall.classification.queries",
    "bsmall_sinusoid": "Raise bsmall.sinusoid.training.micro_batches",
    "bsmall_sensors": "Lower the number of nodes under bsmall.graphs",
    "evaluate_bsmall": "Lower bsmall.evaluate.images.queries",
    "evaluate_sinusoid": "Lower bsmall.evaluate.sinusoid.points",
}


def memory_advice(script: str) -> str:
    return f"{FOR_MEMORY.get(script, 'Lower the size under data')} in params.yaml."


@contextmanager
def plain_errors(for_memory: str = "") -> Iterator[None]:
    """Show the library's log, and end on what a user can put right with its message alone."""
    logger, handler = logging.getLogger("shotlab"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except Exception as error:
        if message := plain_message(error, for_memory):
            sys.exit(f"\n{message}\n")
        raise
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Run the same command again to carry on.\n")
    finally:
        logger.removeHandler(handler)
