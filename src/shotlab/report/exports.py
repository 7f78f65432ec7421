"""results.csv and claims.csv."""

from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from shotlab.report.results import Results, Setting
from shotlab.report.statistics import Estimate
from shotlab.report.verdict import Finding

Row = dict[str, object]
# For a lab with no claims.
CLAIM_COLUMNS = ["claim", "dataset", "way", "shot", "paper", "measured", "ci95", "verdict"]


def results_csv(results: Results) -> str:
    return _csv(
        [
            _result(results, setting, method, value)
            for dataset, method in results.scores
            for setting, value in _reported(results, dataset, method)
            if value
        ]
    )


def claims_csv(findings: list[Finding]) -> str:
    rows = []
    for finding in findings:
        claim, interval = finding.claim, _interval(finding.measured)
        checks = " ".join(finding.failed) or "passed"
        rows.append(
            {
                "claim": claim.name,
                "dataset": finding.setting.dataset,
                "way": finding.setting.way or None,
                "shot": finding.setting.shot,
                "paper": finding.paper,
                "measured": finding.measured and finding.measured.mean,
                "ci95": interval.pop("ci95"),
                "verdict": finding.verdict,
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
    return _csv(rows)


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


def _result(results: Results, setting: Setting, method: str, value: Estimate) -> Row:
    scores, val = results.scores[setting.dataset, method][0], results.mean(setting, method, "val")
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
        "note": results.warning(setting, method),
    }


def _interval(value: Estimate | None) -> Row:
    return {name: value and getattr(value, name) for name in ("ci95", "episodes", "seeds")}


def _csv(rows: list[Row]) -> str:
    counts = dict.fromkeys(("way", "episodes", "seeds"), "Int64")
    frame = pd.DataFrame(rows).astype(counts) if rows else pd.DataFrame(columns=CLAIM_COLUMNS)
    return frame.to_csv(index=False, float_format="%.4f", lineterminator="\n")
