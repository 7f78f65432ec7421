"""B-SMALL's tables."""

import numpy as np

from shotlab.methods.bsmall.section import ADAPTED_SPARSITY, SINUSOID, STEPS
from shotlab.report.bsmall import models, published
from shotlab.report.results import DIVERGED, Results, Setting, pruned_away
from shotlab.report.statistics import estimate, over_seeds
from shotlab.report.table import Code, Row, Table, digits, divergence, interval, noted


def headline(results: Results) -> Table:
    rows = []
    for setting in models.trained_tasks(results):
        order = ("bsmall", "maml") if setting.way else ("maml", "bsmall")
        gain = results.difference(setting, *order)
        rows.append(
            _where(setting)
            | {"Metric": "accuracy (transductive)" if setting.way else "MSE"}
            | _scores(results, setting, "maml", "bsmall")
            | {"Paired gain": interval(gain, "+", digits(setting.metric))}
            | _sparsities(results, setting)
            | {"Seeds": gain and gain.seeds}
        )
    return Table(rows).without_empty_columns()


def images(results: Results) -> Table:
    """The settings that are listed, those of Tables 1 and 2 first, beside the published figures."""
    pairs = [(setting, "maml", "bsmall") for setting in models.image_tasks(results)]
    pairs += [(a.setting, b.name, a.name) for a, b in models.other_recipes(results)]
    papers, rows = models.published_rows(results), []
    order = [*papers, *(pair[0] for pair in pairs)]
    for setting, maml, bsmall in sorted(pairs, key=lambda pair: order.index(pair[0])):
        paper, main = papers.get(setting), bsmall == "bsmall"
        rows.append(
            _where(setting)
            | ({} if main else {"Task": (setting.task, ", as ", Code(maml), " and ", Code(bsmall))})
            | {Code("maml"): _score(results, setting, maml)}
            | {"Published MAML": paper and f"{paper.maml:.2f}"}
            | {Code("bsmall"): _score(results, setting, bsmall)}
            | {"Published B-SMALL": paper and f"{paper.bsmall:.2f}"}
            | _sparsities(results, setting, bsmall)
            | {"After adapting": _adapted_sparsity(results, setting) if main else None}
            | {"Published sparsity": paper and f"{paper.sparsity:.0f}"}
            | {"Seeds": len(results.series(setting, maml, "test"))}
        )
    return Table(rows).without_empty_columns()


def single_episodes(results: Results) -> Table:
    """How far B-SMALL's gain ranges from one episode to the next, beside the published gain."""
    papers, rows = models.published_rows(results), []
    for setting in models.image_tasks(results):
        paper = papers.get(setting)
        if paper and (scores := results.paired(setting, "test", "bsmall", "maml")):
            gains, claimed = scores[0] - scores[1], paper.gain
            rows.append(
                _where(setting)
                | {
                    "Mean gain": f"{gains.mean():+.2f}",
                    "Standard deviation": f"{gains.std():.1f}",
                    "Middle 95%": "{:+.1f} to {:+.1f}".format(*np.percentile(gains, [2.5, 97.5])),
                    "Published gain": f"{claimed:+.2f}",
                    "Episodes that reach it (%)": f"{100 * (gains >= claimed).mean():.0f}",
                }
            )
    return Table(rows)


def batch_norm(results: Results) -> Table:
    methods = ("maml", "maml_inductive", "bsmall", "bsmall_inductive")
    return Table([_where(s) | _scores(results, s, *methods) for s in models.image_tasks(results)])


def modes(results: Results) -> Table:
    methods = ("bsmall", "bsmall_unpruned", "bsmall_noisy", "maml_pruned")
    return Table([_where(s) | _scores(results, s, *methods) for s in models.image_tasks(results)])


def overfitting(results: Results) -> Table:
    rows = []
    for entry in models.on_little_data(results):
        name, setting = entry.name, entry.setting
        row = _where(setting) | {"Model": Code(name), "Regulariser": entry.regulariser}
        row["Training"] = interval(results.mean(setting, name, "train"))
        row["Validation"] = interval(results.mean(setting, name, "val"))
        row["Gap"] = interval(results.gap(setting, name))
        rows.append(row | {"Test": _score(results, setting, name)})
    return Table(rows)


def curve(results: Results) -> Table:
    return Table(
        _where(ours.setting)
        | {
            "Pruned to (set)": f"{ours.model.sparsity:g}",
            "MAML, retrained": _score(results, ours.setting, theirs.name),
            "B-SMALL": _score(results, ours.setting, ours.name),
            "Paired gain": interval(results.difference(ours.setting, ours.name, theirs.name), "+"),
            "Measured sparsity": _prunable(results, ours.setting, ours.name),
        }
        for ours, theirs in models.pairs(models.pruned_entries(results), "sparsity")
    )


def sinusoids(results: Results, last: bool = False) -> Table:
    """Table 3, or with `last` only its rows after the last step, and the sparsity."""
    rows = []
    for setting in (one for one in models.tasks(results) if one.dataset == SINUSOID):
        step = int(setting.metric.rpartition("_")[2])
        if last and step != STEPS[-1]:
            continue
        row: Row = {"K": setting.shot, "Steps": step}
        row |= _scores(results, setting, "maml", "bsmall")
        if models.few_diverged(errors := results.paired(setting, "test", "maml", "bsmall")):
            for method, own in zip(("maml", "bsmall"), errors, strict=True):
                words = f"median {np.median(own, 1).mean():.3f}", divergence(estimate(own))
                row[Code(method)] = "; ".join(filter(None, words))
        row["Error lower by (%)"] = interval(
            models.reduction(results, setting, "bsmall", "maml"), "+", 1
        )
        if paper := published.SINUSOIDS.get(setting.shot):
            row["Published MAML"] = f"{paper['maml'][STEPS.index(step)]:.3f}"
            row["Published B-SMALL"] = f"{paper['bsmall'][STEPS.index(step)]:.3f}"
            ratio = paper["bsmall"][STEPS.index(step)] / paper["maml"][STEPS.index(step)]
            row["Published, lower by (%)"] = f"{100 * (1 - ratio):+.1f}"
        if last:
            row |= _sparsities(results, models.sinusoid_task(results))
            row["Published sparsity"] = "{} to {}".format(*published.SINUSOID_SPARSITY)
        rows.append(row)
    return Table(rows).without_empty_columns()


def sizes(results: Results) -> Table:
    rows = []
    for setting in models.trained_tasks(results):
        layers = models.layers(results, setting, "bsmall")
        row = _where(setting) | _sparsities(results, setting)
        kept = (one["best"]["step"] for one in models.models(results, setting, "bsmall"))
        row["Step kept"] = ", ".join(f"{step:,.0f}" for step in dict.fromkeys(kept))
        row["Pruned, by layer"] = ", ".join(f"{share:.0f}" for share in layers)
        for method in ("maml", "bsmall"):
            size = results.size(setting, method, "bytes")
            row["Bytes of ", Code(method)] = f"{size.mean:,.0f}" if size else "not run"
        rows.append(row)
    return Table(rows)


def sweep(results: Results) -> Table:
    setting = models.sinusoid_task(results)
    return Table(
        [
            {
                "KL weight": weight,
                # The main KL weight has no model of its own.
                **_sparsities(
                    results, setting, ours if models.models(results, setting, ours) else "bsmall"
                ),
                Code("bsmall"): _score(results, setting, ours),
                Code("maml_pruned"): _score(results, setting, pruned),
            }
            for weight, (ours, pruned) in models.swept(results).items()
        ]
    ).without_empty_columns()


def sensors(results: Results, network: str) -> Table:
    rows: list[Row] = []
    for name, model in results.record(SINUSOID, f"sensors-{network}").get("models", {}).items():
        method, scheme = name.split("-")
        kept = model["best"]
        rows.append(
            {
                "Scheme": scheme,
                "Method": Code(method),
                "Step": f"{kept['step']:,.0f}",
                "Validation MSE": noted(
                    f"{kept['val_mse']:.3f}" if kept["val_mse"] <= DIVERGED else "diverged",
                    pruned_away(model["lost_layers"]),
                ),
                "Measured sparsity": f"{kept['sparsity']:.1f}",
                "Megabytes sent": f"{kept['bytes'] / 1e6:.1f}",
            }
        )
    return Table(rows)


def _sparsities(results: Results, setting: Setting, method: str = "bsmall") -> Row:
    """The share of weights with log α > 3 and, apart from it, any sparsity that was set."""
    size = results.size(setting, method)
    if not (size and models.sparsity_was_set(results, setting, method)):
        return {"Measured sparsity": interval(size, places=1), "Pruned to (set)": None}
    return {
        "Measured sparsity": _prunable(results, setting, method),
        "Pruned to (set)": f"{size.mean:.0f}",
    }


def _adapted_sparsity(results: Results, setting: Setting) -> str | None:
    found = results.size(setting, "bsmall_noisy", ADAPTED_SPARSITY)
    return interval(found, places=1) if found else None


def _prunable(results: Results, setting: Setting, method: str) -> str:
    return interval(over_seeds([*models.prunable(results, setting, method).values()]), places=1)


def _where(setting: Setting) -> Row:
    return {"Data set": setting.dataset, "Task": setting.task}


def _scores(results: Results, setting: Setting, *methods: str) -> Row:
    return {Code(method): _score(results, setting, method) for method in methods}


def _score(results: Results, setting: Setting, method: str) -> object:
    score = interval(results.mean(setting, method), places=digits(setting.metric))
    return noted(score, results.warning(setting, method))
