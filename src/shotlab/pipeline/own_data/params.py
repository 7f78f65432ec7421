"""The `own_data` section of params.yaml."""

from collections import Counter
from typing import Self

from pydantic import model_validator

from shotlab.config import Params


class Splits(Params):
    train: list[str]
    val: list[str]
    test: list[str]

    @model_validator(mode="after")
    def _are_apart(self) -> Self:
        for name, count in Counter(self.train + self.val + self.test).items():
            if count > 1:
                raise ValueError(f'class "{name}" is listed twice, and belongs to one split')
        for split, names in self:
            if len(names) < 2:
                raise ValueError(f"{split} needs two or more classes")
        return self


class OwnData(Params):
    """`images` is a folder of classes or a CSV."""

    images: str
    splits: Splits
