"""For a user's own data: the methods in order, and the model to use."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from shotlab.evaluation.statistics import Estimate, estimate
from shotlab.report.cells import interval, markdown
from shotlab.report.results import Results


class Choice(NamedTuple):
    """`lead` is the leader's over the baseline, on validation, if those two differ."""

    method: str
    model: Path
    takes_fit: bool
    leader: str
    baseline: str | None
    lead: Estimate | None


def ranked(results: Results, dataset: str) -> list[str]:
    """By validation accuracy, averaged over the shots. Test classes decide nothing."""

    def score(method: str) -> float:
        means = [results.mean(setting, method, "val") for setting in results.settings(dataset)]
        return float(np.mean([value.mean if value else 0 for value in means]))

    return sorted((m for name, m in results.scores if name == dataset), key=score, reverse=True)


def choice(results: Results, dataset: str) -> Choice | None:
    """The best that `predict` can use, but the plain network unless that is clearly beaten."""
    usable = [method for method in ranked(results, dataset) if _usable(results, dataset, method)]
    if not usable:
        return None
    project, leader, baseline = results.project, usable[0], results.baseline(dataset)
    lead = None
    if baseline in usable[1:]:
        pairs = [results.paired(one, "val", leader, baseline) for one in results.settings(dataset)]
        lead = estimate(*((ours - theirs) / len(pairs) for ours, theirs in pairs))
    method = baseline if baseline and lead and lead.low <= 0 else leader
    model = project.model_file(dataset, method, project.seeds[0])
    assert model
    return Choice(method, model, not project.plugins.kind(method), leader, baseline, lead)


def table(results: Results, dataset: str) -> str:
    rows, baseline = [], results.baseline(dataset)
    for rank, method in enumerate(ranked(results, dataset), 1):
        note = " (transductive)" * results.scores[dataset, method][0].transductive
        note += " (a control)" * (results.project.learner(method).alpha in ("oracle", "shuffled"))
        row: dict[str, object] = {"Rank": rank, "Method": f"`{method}`{note}"}
        for split, name in (("val", "Validation"), ("test", "Test")):
            for setting in results.settings(dataset):
                row[f"{name} {setting.shot}-shot"] = interval(results.mean(setting, method, split))
        for setting in results.settings(dataset) if baseline not in (None, method) else ():
            gain = results.difference(setting, method, str(baseline))
            row[f"Test gain {setting.shot}-shot"] = interval(gain, "+")
        rows.append(row)
    return markdown(rows)


def _usable(results: Results, dataset: str, method: str) -> bool:
    """Whether `predict` does with its model what was scored, for any classes and any numbers."""
    project, learner = results.project, results.project.learner(method)
    if results.scores[dataset, method][0].transductive or learner.flip or learner.finetune:
        return False
    if kind := project.plugins.kind(method):
        return kind != "controller" or learner.alpha == "controllers"
    return learner.model != "pixels" and not (learner.adapts or project.has_controllers(method))
