"""For a user's own data: the methods in order, and the model to use."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from shotlab.report.results import Results
from shotlab.report.statistics import Estimate, estimate
from shotlab.report.table import Row, Table, interval
from shotlab.report.tables import named, scores_row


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

    return sorted(results.usual(dataset), key=score, reverse=True)


def choice(results: Results, dataset: str) -> Choice | None:
    """The best that `predict` can use, but the plain network unless that is clearly beaten."""
    methods = {name: results.methods[dataset, name] for name in ranked(results, dataset)}
    usable = [
        name
        for name, method in methods.items()
        if method.commands and not results.scores[dataset, name][0].transductive
    ]
    if not usable:
        return None
    leader, baseline = usable[0], results.baseline(dataset)
    lead = None
    if baseline in usable[1:]:
        pairs = [results.paired(one, "val", leader, baseline) for one in results.settings(dataset)]
        lead = estimate(*((ours - theirs) / len(pairs) for ours, theirs in pairs))
    method = baseline if baseline and lead and lead.low <= 0 else leader
    model = results.scorings[dataset, method][0].runs[-1].model_file()
    return Choice(method, model, "fit" in methods[method].commands, leader, baseline, lead)


def table(results: Results, dataset: str) -> Table:
    rows, baseline = [], results.baseline(dataset)
    for rank, method in enumerate(ranked(results, dataset), 1):
        row: Row = {"Rank": rank, "Method": named(results, dataset, method)}
        row |= scores_row(results, dataset, method)
        for setting in results.settings(dataset) if baseline not in (None, method) else ():
            gain = results.difference(setting, method, str(baseline))
            row[f"Test gain {setting.shot}-shot"] = interval(gain, "+")
        rows.append(row)
    return Table(rows)
