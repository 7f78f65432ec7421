"""The kinds of name that params.yaml holds."""

from typing import Annotated, Any, Final

from pydantic import Field

SINUSOID: Final = "sinusoid"
BEST: Final = "best"
READOUT: Final = "readout"

# Names go into paths, stage names and commands.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
BUILT_IN = ("fc100", "cifar_fs", "mini_imagenet", "glyphs", "symbols")
# The last three name folders beside those of the data sets.
TAKEN = (*BUILT_IN, SINUSOID, "bsmall", "plugins", BEST)
Changes = dict[str, Any]


def member_model(member: str) -> str:
    return f"members/{member}"
