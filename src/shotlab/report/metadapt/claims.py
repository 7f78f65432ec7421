"""MetAdapt's claims, each as a difference between two methods."""

from dataclasses import replace

from shotlab.evaluation.claim import Check, Claim
from shotlab.methods.metadapt.recipes import APART
from shotlab.report.metadapt import checks
from shotlab.report.metadapt.published import SHOTS, WAY, figures
from shotlab.report.metadapt.tables import TABLE_5
from shotlab.report.results import Results, Setting
from shotlab.report.statistics import Estimate

FC100, MINI = "fc100", "mini_imagenet"
TASKS = [(WAY, shot) for shot in SHOTS]


def claims(_: Results) -> list[Claim]:
    """Table 5 is claimed under each reading of what α is searched on."""
    apart = [
        replace(claim, name=claim.name + APART, words=f"{claim.words}, with classes apart")
        for claim in _of_table_5(APART)
    ]
    return [*map(as_published, [*_of_table_5(""), *_of_fc100(), *apart, *_of_table_2()])]


def smaller_gap(results: Results, setting: Setting, claim: Claim) -> Estimate | None:
    return results.gap_difference(setting, claim.baseline, claim.method)


def as_published(claim: Claim) -> Claim:
    """With the difference between the paper's two figures, and the checks of FC100's baseline."""
    ours, theirs = (figures(claim.dataset, name) for name in (claim.method, claim.baseline))
    gains = (round(a - b, 2) for a, b in zip(ours, theirs, strict=True))
    if claim.dataset == FC100:
        claim = replace(claim, checks=[*checks.STRONG_BASELINE, *claim.checks])
    if claim.effect:  # The paper shows it in a figure, and gives no number.
        return replace(claim, published=dict.fromkeys(TASKS))
    return replace(claim, published=dict(zip(TASKS, gains, strict=True)))


def _searched(reading: str = "") -> Check:
    return checks.moved(f"alpha_moved{reading}", f"search{reading}")


# fmt: off
def _of_table_5(reading: str) -> list[Claim]:
    """`reading` is the ending of the rows' names."""
    uniform, first, second, every, controllers, flip, metadapt = (
        name + reading for name in [*TABLE_5][1:]
    )
    return [
        Claim("metadapt_vs_resnet12", "MetAdapt beats ResNet-12",
              metadapt, "resnet12", FC100, "Table 3", primary=TASKS, checks=[_searched(reading)]),
        Claim("uniform_dag", "A larger block with uniform α gains nothing",
              uniform, "resnet12", FC100, "Table 5b"),
        Claim("optimised_alpha", "Searching α helps",
              first, uniform, FC100, "Table 5c", primary=TASKS,
              checks=[checks.moved(f"first_order_moved{reading}", first)]),
        Claim("second_order", "The second-order step helps",
              second, first, FC100, "Table 5d", checks=[checks.orders_differ(reading)]),
        Claim("more_operations", "The 5×5 operations help",
              every, second, FC100, "Table 5e", checks=[checks.large_kernels(reading)]),
        Claim("controllers", "The controllers help",
              controllers, every, FC100, "Table 5f", primary=TASKS,
              checks=checks.controllers(reading)),
        Claim("flip", "The test-time flip helps at 1 shot only",
              flip, controllers, FC100, "Table 5g"),
        Claim("finetune", "Fine-tuning helps at 1 shot only",
              metadapt, flip, FC100, "Table 5h", checks=checks.finetuning(metadapt)),
    ]


def _of_fc100() -> list[Claim]:
    return [
        Claim("metadapt_vs_s_metadapt", "MetAdapt beats S-MetAdapt",
              "metadapt", "s_metadapt", FC100, "Table 4", checks=[_searched()]),
        Claim("smaller_gap", "Searching α narrows the generalisation gap",
              "dag_second_order", "dag_uniform", FC100, "Fig. 5",
              checks=[checks.moved("second_order_moved", "dag_second_order")], effect=smaller_gap),
    ]


def _of_table_2() -> list[Claim]:
    transferred = checks.moved("transferred_moved", "metadapt_transferred")
    return [
        Claim("metadapt_vs_resnet12", "MetAdapt beats ResNet-12",
              "metadapt", "resnet12", MINI, "Table 2", checks=[_searched()]),
        Claim("transfer_vs_resnet12", "A transferred α beats ResNet-12",
              "metadapt_transferred", "resnet12", MINI, "Table 2", checks=[transferred]),
        Claim("search_vs_transfer", "A search on the target beats a transferred α",
              "metadapt", "metadapt_transferred", MINI, "Table 2",
              checks=[_searched(), transferred]),
    ]
# fmt: on
