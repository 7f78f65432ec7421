"""What B-SMALL's models were trained with."""

from collections.abc import Iterator

from shotlab.core.config import flattened
from shotlab.methods.bsmall.section import SINUSOID
from shotlab.report.bsmall import models
from shotlab.report.results import Record, Results
from shotlab.report.table import Code, Row, Table


def recipes(results: Results) -> Table:
    return Table(
        {"Data set": dataset, "Task": task, "Model": Code(name)} | _described(params)
        for dataset, task, name, params in _used(results)
    ).without_empty_columns()


def _used(results: Results) -> Iterator[tuple[str, str, str, Record]]:
    methods = results.lab.at("bsmall.methods")
    main = [(setting, method) for setting in models.trained_tasks(results) for method in methods]
    for setting, name in main + [(one.setting, one.name) for one in models.entries(results)]:
        for model in models.models(results, setting, name)[:1]:
            yield setting.dataset, setting.task, name, model["params"]
    for network in results.lab.at("bsmall.networks"):
        if runs := results.record(SINUSOID, f"sensors-{network}").get("params"):
            run = max(runs.values(), key=lambda run: bool(run["dropout"]))
            yield SINUSOID, "a node", network, flattened(run["meta"] | {"dropout": run["dropout"]})


def _described(params: Record) -> Row:
    def listed(*names: str) -> str:
        values = filter(None, map(params.get, names))
        return ", ".join(one if isinstance(one, str) else f"{one:.3g}" for one in values)

    return {
        "Steps × tasks": f"{params['steps']:,} × {params['tasks_per_step']}",
        "Queries": params["queries"],
        "Outer rate": f"{listed('lr')}, {params['schedule']}",
        "Inner rate": listed("inner_lr"),
        "Inner steps (training, test)": listed("inner_steps", "test_steps"),
        "KL weight, ramp": listed("dropout.kl_weight", "dropout.kl_ramp"),
        "log σ (start, rate)": listed("dropout.log_sigma", "dropout.log_sigma_lr"),
        "Decay or dropout": listed("weight_decay", "unit_dropout"),
    }
