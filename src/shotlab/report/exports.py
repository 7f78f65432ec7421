"""results.csv and claims.csv."""

import pandas as pd

from shotlab.evaluation.statistics import Estimate
from shotlab.report.claims import Finding
from shotlab.report.results import Results


def results_csv(results: Results) -> str:
    rows = []
    for (dataset, method), (scores, *_) in results.scores.items():
        for setting in results.settings(dataset):
            test, val = (results.mean(setting, method, split) for split in ("test", "val"))
            if test and val:
                rows.append(
                    {
                        "dataset": dataset,
                        "method": method,
                        "way": setting.way,
                        "shot": setting.shot,
                        "metric": "accuracy",
                        "mean": test.mean,
                        **_interval(test),
                        "val_mean": val.mean,
                        "val_ci95": val.ci95,
                        "parameters": scores.parameters,
                        "transductive": scores.transductive,
                        "fingerprint": scores.fingerprint[:16],
                    }
                )
    return _csv(rows)


def claims_csv(findings: list[Finding]) -> str:
    rows = []
    for finding in findings:
        claim, interval = finding.claim, _interval(finding.measured)
        rows.append(
            {
                "claim": claim.name,
                **finding.setting._asdict(),
                "paper": finding.paper,
                "measured": finding.measured and finding.measured.mean,
                "ci95": interval.pop("ci95"),
                "verdict": finding.verdict,
                "method": claim.method,
                "baseline": claim.baseline,
                "source": claim.source,
                **interval,
            }
        )
    return _csv(rows)


def _interval(value: Estimate | None) -> dict[str, object]:
    return {name: value and getattr(value, name) for name in ("ci95", "episodes", "seeds")}


def _csv(rows: list[dict[str, object]]) -> str:
    frame = pd.DataFrame(rows)
    counts = {name: "Int64" for name in ("episodes", "seeds") if name in frame}
    return frame.astype(counts).to_csv(index=False, float_format="%.3f", lineterminator="\n")
