"""MetAdapt in the lab."""

from collections.abc import Iterator

from shotlab.core.config import Changes, Name
from shotlab.core.lab import Lab
from shotlab.core.space import StudyParams
from shotlab.methods.baselines.pretrain import pretrain_on
from shotlab.methods.metadapt.controllers.params import ControllerParams
from shotlab.methods.metadapt.learners.params import EvaluateParams
from shotlab.methods.metadapt.planted.recipe import SECTION, Control, ControlParams, PositiveControl
from shotlab.methods.metadapt.rows import SHARED, Rows
from shotlab.methods.metadapt.search.params import FeatureParams, SearchParams, TransferParams
from shotlab.methods.metadapt.search.recipe import TRANSFERRED
from shotlab.methods.paper import Paper, five_way
from shotlab.report.metadapt.claims import CLAIMS
from shotlab.report.metadapt.published import ACCURACY
from shotlab.training.pretrain_params import PretrainParams


def problems(lab: Lab) -> Iterator[str]:
    for dataset in lab.data if lab.at("pretrain") else ():
        pretrain_on(lab, dataset)
    for dataset in lab.at("transfer.datasets", []):
        if dataset not in lab.datasets[1:]:
            yield (
                f"transfer.datasets lists {dataset}, which is not in datasets after the first.\n"
                "Take it out of transfer.datasets, or add it to datasets."
            )
    ablations = lab.at("ablate", {})
    for method in lab.methods.ablate + lab.methods.ablate_with_controllers:
        if method in {*SHARED, "evaluate", "scores", TRANSFERRED}:
            yield f"an ablation cannot be named {method}, which the pipeline uses. Rename it."
        if method not in ablations:
            yield f"methods lists {method}, but ablate has only {', '.join(ablations) or 'none'}."
    for method, entry in lab.section("evaluate", EvaluateParams).learners.items():
        if entry.model == "pixels" and entry.adapts:
            yield f"evaluate.learners.{method}: alpha, flip and finetune need a searched block."


PAPER = Paper(
    "metadapt",
    "MetAdapt",
    [Rows, PositiveControl],
    {
        "search": SearchParams,
        "pretrain": PretrainParams,
        "features": FeatureParams,
        "tune": StudyParams,
        "tune_controllers": StudyParams,
        "controllers": ControllerParams,
        "ablate": dict[Name, Changes],
        "transfer": TransferParams,
        "evaluate": EvaluateParams,
        SECTION: dict[Control, ControlParams],
    },
    CLAIMS,
    problems,
    empty={SECTION: {}},
    report="shotlab.report.metadapt",
    published={
        (dataset, method): five_way(*figures, "full width, Doveh et al.")
        for dataset, methods in ACCURACY.items()
        for method, figures in methods.items()
    },
)
