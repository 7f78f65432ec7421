"""results.csv and claims.csv."""

import pandas as pd

from shotlab.evaluation.statistics import Estimate
from shotlab.report.book import Book, Setting
from shotlab.report.bsmall.results import SparseResults
from shotlab.report.findings import Finding
from shotlab.report.results import Results

Row = dict[str, object]


def results_csv(results: Results, sparse: SparseResults) -> str:
    rows = []
    for dataset, method in results.scores:
        for setting in results.settings(dataset):
            if test := results.mean(setting, method):
                rows.append(_result(results, setting, method, test))
    for dataset in sparse.datasets:
        for method in sparse.methods(dataset):
            measured = [(s, sparse.mean(s, method)) for s in sparse.scored(dataset)]
            measured += [
                (s.of("sparsity"), sparse.size(s, method)) for s in sparse.trained(dataset)
            ]
            for setting, value in measured:
                if value:
                    kept = sparse.by_seed(sparse.model_of(setting), method, "parameters").mean()
                    own = {"parameters": round(kept), "note": sparse.warning(setting, method)}
                    rows.append(_result(sparse, setting, method, value) | own)
    return _csv(rows)


def claims_csv(findings: list[Finding]) -> str:
    rows = []
    for finding in findings:
        claim, interval = finding.claim, _interval(finding.measured)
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
            }
        )
    return _csv(rows)


def _result(book: Book, setting: Setting, method: str, value: Estimate) -> Row:
    scores, val = book.scores[setting.dataset, method][0], book.mean(setting, method, "val")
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
        "parameters": scores.parameters,
        "transductive": scores.transductive,
        "fingerprint": scores.fingerprint[:16],
        "note": "",
    }


def _interval(value: Estimate | None) -> Row:
    return {name: value and getattr(value, name) for name in ("ci95", "episodes", "seeds")}


def _csv(rows: list[Row]) -> str:
    counts = dict.fromkeys(("way", "episodes", "seeds"), "Int64")
    frame = pd.DataFrame(rows).astype(counts)
    return frame.to_csv(index=False, float_format="%.4f", lineterminator="\n")
