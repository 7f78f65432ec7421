"""MetAdapt's claims, each as a difference between two methods."""

from dataclasses import replace

from shotlab.evaluation.claim import Claim
from shotlab.report.metadapt import checks
from shotlab.report.metadapt.published import ACCURACY, SHOTS, WAY
from shotlab.report.results import Results, Setting
from shotlab.report.statistics import Estimate

FC100, MINI = "fc100", "mini_imagenet"
TASKS = [(WAY, shot) for shot in SHOTS]
SEARCHED = checks.moved("alpha_moved", "search")
FIRST = checks.moved("first_order_moved", "dag_first_order")
SECOND = checks.moved("second_order_moved", "dag_second_order")
TRANSFERRED = checks.moved("transferred_moved", "metadapt_transferred")


def claims(_: Results) -> list[Claim]:
    return CLAIMS


def smaller_gap(results: Results, setting: Setting, claim: Claim) -> Estimate | None:
    return results.gap_difference(setting, claim.baseline, claim.method)


def as_published(claim: Claim) -> Claim:
    """With the difference between the paper's two figures, and the check that every row needs."""
    ours, theirs = (ACCURACY[claim.dataset][name] for name in (claim.method, claim.baseline))
    gains = (round(a - b, 2) for a, b in zip(ours, theirs, strict=True))
    claim = replace(claim, checks=[checks.TRAINED, *claim.checks])
    if claim.effect:  # The paper shows it in a figure, and gives no number.
        return replace(claim, published=dict.fromkeys(TASKS))
    return replace(claim, published=dict(zip(TASKS, gains, strict=True)))


# fmt: off
CLAIMS = list(map(as_published, [
    Claim("metadapt_vs_resnet12", "MetAdapt beats ResNet-12",
          "metadapt", "resnet12", FC100, "Table 3", primary=TASKS, checks=[SEARCHED]),
    Claim("uniform_dag", "A larger block with uniform α gains nothing",
          "dag_uniform", "resnet12", FC100, "Table 5b"),
    Claim("optimised_alpha", "Searching α helps",
          "dag_first_order", "dag_uniform", FC100, "Table 5c", primary=TASKS, checks=[FIRST]),
    Claim("second_order", "The second-order step helps",
          "dag_second_order", "dag_first_order", FC100, "Table 5d", checks=[checks.ORDERS]),
    Claim("more_operations", "The 5×5 operations help",
          "dag_all_ops", "dag_second_order", FC100, "Table 5e", checks=[checks.LARGE_KERNELS]),
    Claim("controllers", "The controllers help",
          "controllers", "dag_all_ops", FC100, "Table 5f", primary=TASKS,
          checks=checks.CONTROLLERS),
    Claim("flip", "The test-time flip helps at 1 shot only",
          "flip", "controllers", FC100, "Table 5g"),
    Claim("finetune", "Fine-tuning helps at 1 shot only",
          "metadapt", "flip", FC100, "Table 5h", checks=checks.FINETUNING),
    Claim("metadapt_vs_s_metadapt", "MetAdapt beats S-MetAdapt",
          "metadapt", "s_metadapt", FC100, "Table 4", checks=[SEARCHED]),
    Claim("smaller_gap", "Searching α narrows the generalisation gap",
          "dag_second_order", "dag_uniform", FC100, "Fig. 5", checks=[SECOND],
          effect=smaller_gap),
    Claim("metadapt_vs_resnet12", "MetAdapt beats ResNet-12",
          "metadapt", "resnet12", MINI, "Table 2", checks=[SEARCHED]),
    Claim("transfer_vs_resnet12", "A transferred α beats ResNet-12",
          "metadapt_transferred", "resnet12", MINI, "Table 2", checks=[TRANSFERRED]),
    Claim("search_vs_transfer", "A search on the target beats a transferred α",
          "metadapt", "metadapt_transferred", MINI, "Table 2", checks=[SEARCHED, TRANSFERRED]),
]))
# fmt: on
