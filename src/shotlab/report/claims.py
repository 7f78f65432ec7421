"""MetAdapt's claims, each as a difference between two methods, and their verdicts."""

from shotlab.report import published
from shotlab.report.book import Setting
from shotlab.report.findings import Claim, Finding
from shotlab.report.results import Results

FC100, MINI = "fc100", "mini_imagenet"
# fmt: off
CLAIMS = [
    Claim("metadapt_vs_resnet12", "MetAdapt beats ResNet-12",
          "Table 3", FC100, "metadapt", "resnet12"),
    Claim("uniform_dag", "A larger block with uniform α gains nothing",
          "Table 5b", FC100, "dag_uniform", "resnet12", also_none=True),
    Claim("optimised_alpha", "Searching α helps",
          "Table 5c", FC100, "dag_first_order", "dag_uniform"),
    Claim("second_order", "The second-order step helps",
          "Table 5d", FC100, "dag_second_order", "dag_first_order"),
    Claim("more_operations", "The 5×5 operations help",
          "Table 5e", FC100, "dag_all_ops", "dag_second_order"),
    Claim("controllers", "The controllers help",
          "Table 5f", FC100, "controllers", "dag_all_ops"),
    Claim("flip", "The test-time flip helps at 1 shot only",
          "Table 5g", FC100, "flip", "controllers", also_none=True),
    Claim("finetune", "Fine-tuning helps at 1 shot only",
          "Table 5h", FC100, "metadapt", "flip", also_none=True),
    Claim("metadapt_vs_s_metadapt", "MetAdapt beats S-MetAdapt",
          "Table 4", FC100, "metadapt", "s_metadapt"),
    Claim("smaller_gap", "Searching α narrows the generalisation gap",
          "Fig. 5", FC100, "dag_second_order", "dag_uniform"),
    Claim("metadapt_vs_resnet12", "MetAdapt beats ResNet-12",
          "Table 2", MINI, "metadapt", "resnet12"),
    Claim("transfer_vs_resnet12", "A transferred α beats ResNet-12",
          "Table 2", MINI, "metadapt_transferred", "resnet12"),
    Claim("search_vs_transfer", "A search on the target beats a transferred α",
          "Table 2", MINI, "metadapt", "metadapt_transferred"),
]
# fmt: on


def findings(results: Results) -> list[Finding]:
    return [_finding(results, claim, shot) for claim in CLAIMS for shot in published.SHOTS]


def _finding(results: Results, claim: Claim, shot: int) -> Finding:
    setting = Setting(results.playing(claim.dataset), published.WAY, shot)
    if claim.name == "smaller_gap":  # The paper shows this in a figure, and gives no number.
        return Finding(
            claim, setting, None, results.gap_difference(setting, claim.baseline, claim.method)
        )
    method, baseline = (
        published.ACCURACY[claim.dataset][name][published.SHOTS.index(shot)]
        for name in (claim.method, claim.baseline)
    )
    measured = results.difference(setting, claim.method, claim.baseline)
    return Finding(claim, setting, round(method - baseline, 2), measured)
