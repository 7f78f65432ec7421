"""The plug-ins' part of the report."""

from collections.abc import Iterator

from shotlab.methods.plugins.entries import KINDS
from shotlab.report.results import Results
from shotlab.report.table import Code, Row, Table, interval


def pairs(results: Results, dataset: str) -> Iterator[tuple[str, str, str]]:
    """Each method, its kind, and one that it stands beside.

    A controller stands beside the paper's and beside a fixed α, a head on a plug-in backbone
    beside that backbone, and the others beside the plain network.
    """
    for kind in KINDS:
        stages = ("controllers", "search") if kind == "controller" else ("pretrain",)
        others = [other for stage in stages if (other := results.baseline(dataset, stage))]
        for name in results.lab.at(f"plugins.{kind}s", {}):
            yield from ((name, kind, other) for other in others or [""])
    for backbone, heads in results.lab.at("plugins.heads_on", {}).items():
        yield from ((f"{backbone}_{head}", "head", backbone) for head in heads)


def headline(results: Results) -> Table:
    rows, more = [], results.lab.at("plugins.more_datasets", [])
    for dataset in [results.lab.datasets[0], *more]:
        for name, kind, other in pairs(results, dataset):
            scores = results.scores.get((dataset, name))
            note = ", transductive" if scores and scores[0].transductive else ""
            row: Row = {"Data set": dataset} if more else {}
            row |= {"Method": Code(name), "Kind": f"{kind}{note}"}
            for setting in results.settings(dataset):
                row[f"{setting.shot}-shot"] = interval(results.mean(setting, name))
            row["Seeds"] = len(scores or ())
            row["Beside"] = other and Code(other)
            for setting in results.settings(dataset):
                gain = results.difference(setting, name, other)
                row[f"Gain {setting.shot}-shot"] = interval(gain, "+")
            rows.append(row)
    return Table(rows)
