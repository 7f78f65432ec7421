"""The kinds of name that params.yaml holds."""

from typing import Annotated, Any, Final, Literal

from pydantic import Field

SINUSOID: Final = "sinusoid"

# Names go into paths, stage names and commands.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
ImageDataset = Literal["fc100", "cifar_fs", "mini_imagenet", "glyphs", "symbols"]
Dataset = Literal[ImageDataset, "sinusoid"]
Changes = dict[str, Any]
