"""`best` in the lab."""

from collections.abc import Iterator

from shotlab.core.config import Changes, Name, Params
from shotlab.core.lab import Lab
from shotlab.errors import ShotlabError
from shotlab.heads import catalogue
from shotlab.methods.best.fresh import FRESH, FreshScoring
from shotlab.methods.best.member.params import MemberParams, MuonParams
from shotlab.methods.best.params import BestParams
from shotlab.methods.best.recipe import BEST
from shotlab.methods.best.single.recipe import SINGLE, SingleScoring
from shotlab.methods.best.trainval import TRAINVAL, TrainvalScoring
from shotlab.methods.best.transductive import TRANSDUCTIVE, ScoringWithHead
from shotlab.methods.paper import Paper


def problems(lab: Lab) -> Iterator[str]:
    recipes = lab.at(BEST, {})
    for dataset in recipes:
        if dataset not in lab.datasets:
            yield (
                f"{BEST} has {dataset}, which is not in datasets. Take it out, add it there, or "
                f"put it under {FRESH}."
            )
    for section in (SINGLE, TRAINVAL):
        for dataset in lab.at(section, {}):
            if dataset not in recipes:
                yield f"{section} has {dataset}, and {BEST} has not. Take it out, or add it there."
    if lab.at(FRESH) and lab.datasets[0] not in recipes:
        yield f"{FRESH} takes the recipe {BEST}.{lab.datasets[0]}, which is missing. Add it."
    for name in (BEST, SINGLE, TRAINVAL, TRANSDUCTIVE) if recipes else ():
        entry = lab.at(f"evaluate.learners.{name}", {})
        if entry.get("flip") or entry.get("finetune") or entry.get("alpha", "fixed") != "fixed":
            yield f"evaluate.learners.{name} takes only episodes: it has no block to adapt."
    if entry := lab.at(TRANSDUCTIVE):
        try:
            if not catalogue.from_entry(entry).transductive:
                yield f"{TRANSDUCTIVE}.head is {entry['head']}, which is inductive. Name another."
        except ShotlabError as error:
            yield f"{TRANSDUCTIVE}: {error}"


PAPER = Paper(
    BEST,
    "`best`",
    [ScoringWithHead, SingleScoring, TrainvalScoring, FreshScoring],
    {
        BEST: dict[Name, BestParams],
        "best_members": dict[Name, MemberParams],
        SINGLE: dict[Name, MuonParams],
        TRANSDUCTIVE: Changes,
        TRAINVAL: dict[Name, Params],
        FRESH: dict[Name, Params],
    },
    problems=problems,
    # DVC lets params.yaml replace a default only if that is a mapping.
    empty={BEST: {}, "best_members": {}, SINGLE: {}, TRAINVAL: {}, FRESH: {}},
    report="shotlab.report.best",
)
