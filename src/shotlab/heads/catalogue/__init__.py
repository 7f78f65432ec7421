"""The heads by name. Each is a class in the module of that name, imported on first use."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from shotlab.errors import ShotlabError
from shotlab.heads.catalogue.common.base import CatalogueHead

HEADS = {
    "prototypes": "Prototypes",
    "simpleshot": "SimpleShot",
    "matching": "Matching",
    "logistic": "Logistic",
    "ridge": "Ridge",
    "svm": "SVM",
    "finetune": "Finetune",
    "soft_kmeans": "SoftKMeans",
    "bd_cspn": "BDCSPN",
    "laplacian_shot": "LaplacianShot",
    "tim": "TIM",
    "alpha_tim": "AlphaTIM",
    "pt_map": "PTMAP",
    "transductive_finetune": "TransductiveFinetune",
}
# They are imported by name, where no walk of the imports sees them.
MODULES = [f"{__name__}.{name}" for name in HEADS]


def head_class(name: str) -> type[CatalogueHead]:
    if not isinstance(name, str) or name not in HEADS:
        raise ShotlabError(f'There is no head "{name}". Choose from {", ".join(HEADS)}.')
    return getattr(import_module(f"{__name__}.{name}"), HEADS[name])


def from_entry(entry: Mapping[str, Any], default: str = "") -> CatalogueHead:
    """Its `head` names the head, and the rest are that head's options."""
    options = dict(entry)
    return build(options.pop("head", default), options)


def build(name: str, options: Mapping[str, Any]) -> CatalogueHead:
    kind = head_class(name)
    if unknown := [option for option in options if option not in kind.model_fields]:
        known = ", ".join(kind.model_fields) or "none"
        raise ShotlabError(f'The head {name} has no option "{unknown[0]}". It has {known}.')
    try:
        # Not strict, so that a sweep may give NumPy's numbers.
        return kind.model_validate(dict(options), strict=False)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ShotlabError(
            f"The head {name} cannot take {fault['loc'][0]}={fault['input']!r}. {fault['msg']}."
        ) from None
