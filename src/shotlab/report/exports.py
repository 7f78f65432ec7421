"""results.csv and claims.csv."""

from collections.abc import Callable, Iterator
from statistics import fmean

import pandas as pd

from shotlab.report.results import Results, Setting
from shotlab.report.statistics import Estimate
from shotlab.report.table import divergence
from shotlab.report.verdict import Finding

Row = dict[str, object]
# What a file begins with when it has no rows.
RESULT_COLUMNS = "dataset,method,way,shot,metric,mean,ci95,episodes,seeds\n"
CLAIM_COLUMNS = "claim,dataset,way,shot,paper,measured,ci95,verdict,against_paper\n"


def results_csv(results: Results, note: Callable[[Setting, str], str]) -> str:
    """`note` gives what the method's paper has to say of one of its rows."""
    rows = [
        _result(results, setting, method, value, note(setting, method))
        for dataset, method in results.scores
        for setting, value in _reported(results, dataset, method)
        if value
    ]
    return _csv(rows) if rows else RESULT_COLUMNS


def claims_csv(findings: list[Finding]) -> str:
    rows = []
    for finding in findings:
        claim, measured, interval = finding.claim, finding.measured, _interval(finding.measured)
        checks = " ".join(finding.failed) or "passed"
        rows.append(
            {
                "claim": claim.name,
                "dataset": finding.setting.dataset,
                "way": finding.setting.way or None,
                "shot": finding.setting.shot,
                "paper": finding.paper,
                "measured": measured.mean if measured and not measured.diverged else None,
                "ci95": interval.pop("ci95"),
                "verdict": finding.verdict,
                "against_paper": finding.against_paper,
                "metric": finding.setting.metric,
                "method": claim.method,
                "baseline": claim.baseline,
                "source": claim.source,
                **interval,
                "note": finding.note,
                "primary": str(finding.primary).lower(),
                "checks": checks if finding.measured and finding.checks else "",
                "margin": claim.margin,
                "judged_ci": finding.judged and finding.judged.ci95,
                "more_seeds": finding.more_seeds or "",
            }
        )
    return _csv(rows) if rows else CLAIM_COLUMNS


def _reported(
    results: Results, dataset: str, method: str
) -> Iterator[tuple[Setting, Estimate | None]]:
    """The method's test score on each task, then the sparsity of each of its models."""
    varied = {} if results.methods[dataset, method].protocol else results.varied(dataset)
    for setting in [*results.settings(dataset, method), *varied.values()]:
        yield setting, results.mean(setting, method)
    series = (one for scores in results.scores[dataset, method] for one in scores.series)
    tasks = ((one.way, one.shot) for one in series if one.metric == "sparsity")
    for setting in (Setting(dataset, *task, "sparsity") for task in dict.fromkeys(tasks)):
        yield setting, results.size(setting, method)


def _result(results: Results, setting: Setting, method: str, value: Estimate, note: str) -> Row:
    scores, val = results.scores[setting.dataset, method][0], results.mean(setting, method, "val")
    notes = [note, results.warning(setting, method), divergence(value)]
    notes.append(divergence(val) and f"on validation, {divergence(val)}")
    kept = results.by_seed(setting, method, "parameters")
    return {
        "dataset": setting.dataset,
        "method": method,
        "way": setting.way or None,
        "shot": setting.shot,
        "metric": setting.metric,
        "mean": value.mean,
        **_interval(value),
        "val_mean": val and val.mean,
        "val_ci95": val and val.ci95,
        "parameters": round(fmean(kept)) if kept else scores.parameters,
        "transductive": scores.transductive,
        "fingerprint": scores.fingerprint[:16],
        "note": "; ".join(filter(None, notes)),
    }


def _interval(value: Estimate | None) -> Row:
    return {name: value and getattr(value, name) for name in ("ci95", "episodes", "seeds")}


def _csv(rows: list[Row]) -> str:
    counts = dict.fromkeys(("way", "episodes", "seeds"), "Int64")
    frame = pd.DataFrame(rows).astype(counts)
    return frame.to_csv(index=False, float_format="%.4f", lineterminator="\n")
