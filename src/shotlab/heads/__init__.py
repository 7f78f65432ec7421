"""Classifiers that are fitted to a support set of features, one in each file."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from shotlab.errors import ShotlabError
from shotlab.heads.alpha_tim import AlphaTIM
from shotlab.heads.bd_cspn import BDCSPN
from shotlab.heads.finetune import Finetune
from shotlab.heads.head import Head
from shotlab.heads.laplacian_shot import LaplacianShot
from shotlab.heads.logistic import Logistic
from shotlab.heads.matching import Matching
from shotlab.heads.prototypes import Prototypes, prototype_logits
from shotlab.heads.pt_map import PTMAP
from shotlab.heads.ridge import Ridge
from shotlab.heads.simpleshot import SimpleShot
from shotlab.heads.soft_kmeans import SoftKMeans
from shotlab.heads.svm import SVM, svm_logits
from shotlab.heads.tim import TIM
from shotlab.heads.transductive_finetune import TransductiveFinetune

__all__ = ["get", "prototype_logits", "svm_logits"]

HEADS: dict[str, type[Head]] = {
    "prototypes": Prototypes,
    "simpleshot": SimpleShot,
    "matching": Matching,
    "logistic": Logistic,
    "ridge": Ridge,
    "svm": SVM,
    "finetune": Finetune,
    "soft_kmeans": SoftKMeans,
    "bd_cspn": BDCSPN,
    "laplacian_shot": LaplacianShot,
    "tim": TIM,
    "alpha_tim": AlphaTIM,
    "pt_map": PTMAP,
    "transductive_finetune": TransductiveFinetune,
}


def get(name: str, **options: Any) -> Head:
    """A head of the catalogue, to be called as `head(support, labels, query, way=way)`.

    Its attribute `transductive` says whether a query's logits depend on the other queries.
    """
    return _built(name, options)


def from_entry(entry: Mapping[str, Any], default: str = "") -> Head:
    """The head that an entry of params.yaml names under `head`, with the rest as its options."""
    options = dict(entry)
    return _built(options.pop("head", default), options)


def _built(name: str, options: Mapping[str, Any]) -> Head:
    if not isinstance(name, str) or name not in HEADS:
        raise ShotlabError(f'There is no head "{name}". Choose from {", ".join(HEADS)}.')
    kind = HEADS[name]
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
