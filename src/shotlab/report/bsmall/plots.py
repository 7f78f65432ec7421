"""B-SMALL's figures."""

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from shotlab.methods.bsmall.section import SINUSOID
from shotlab.report.bsmall import models
from shotlab.report.results import Record, Results, Setting, series_of

BLUE, ORANGE, GREEN = sns.color_palette("tab10", 3)
COLOURS = {"maml": BLUE, "bsmall": ORANGE, "maml_pruned": GREEN}


def figures(results: Results) -> dict[str, Figure | None]:
    networks = {
        f"sensors_{name}": sensors(results, name) for name in results.lab.at("bsmall.networks")
    }
    return {
        "sinusoids": sinusoids(results),
        "loss_gap": loss_gap(results),
        "sparsity_curve": sparsity_curve(results),
        "sweep": sweep(results),
        **networks,
    }


def sinusoids(results: Results) -> Figure | None:
    """Fig. 1 over all seeds, and the first seed's fitted curves."""
    seeds = [record["pictures"] for record in results.every_record(SINUSOID, "evaluate")]
    if not seeds:
        return None
    shared = next(iter(seeds[0].values()))
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    by_step, *tasks = figure.subplots(1, 1 + len(shared["truth"]))
    for number, axes in enumerate(tasks):
        axes.plot(shared["x"], shared["truth"][number], color="0.75", linewidth=4, label="truth")
        points = shared["support_x"][number], shared["support_y"][number]
        axes.scatter(*points, color="black", s=16, zorder=3, label="support")
        axes.set(title=f"Test task {number + 1}", xlabel="x")
    for method, picture in seeds[0].items():
        errors = np.mean([seed[method]["mse_by_step"] for seed in seeds], axis=0)
        by_step.plot(errors, ".-", color=COLOURS[method])
        for axes, after in zip(tasks, picture["after"], strict=True):
            axes.plot(picture["x"], picture["before"], ":", color=COLOURS[method])
            axes.plot(picture["x"], after, color=COLOURS[method], label=method)
    by_step.set(title="Error by step", xlabel="gradient steps", ylabel="MSE")
    _log_scale(by_step)
    figure.legend(*tasks[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def loss_gap(results: Results) -> Figure | None:
    """Fig. 2, for the first seed of each setting of the first data set."""
    curves: dict[Setting, dict[str, list[Record]]] = {}
    for setting in models.image_tasks(results):
        for method in results.lab.at("bsmall.methods"):
            for model in models.models(results, setting, method)[:1]:
                curves.setdefault(setting, {})[method] = model["curve"]
    if not (shown := [one for one in curves if one.dataset == next(iter(curves)).dataset]):
        return None
    figure = Figure(figsize=(2.6 + 3.2 * len(shown), 3.4), layout="constrained")
    (grid,) = figure.subplots(1, len(shown), squeeze=False)
    for axes, setting in zip(grid, shown, strict=True):
        for method, curve in curves[setting].items():
            for key, style in (("train_loss", "-"), ("val_loss", "o--")):
                steps, losses = ([p[k] for p in curve if key in p] for k in ("step", key))
                label = f"{method}, {'training' if key == 'train_loss' else 'validation'}"
                axes.plot(steps, losses, style, color=COLOURS[method], markersize=4, label=label)
        axes.set(title=f"{setting.dataset}, {setting.task}", xlabel="step")
        axes.locator_params("x", nbins=4)
    grid[0].set_ylabel("loss on the queries")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def sparsity_curve(results: Results) -> Figure | None:
    lines: dict[tuple[Setting, str], list[tuple[float | None, float, float]]] = {}
    for entry in models.pruned_entries(results):
        if accuracy := results.mean(entry.setting, entry.name):
            key = entry.setting, "bsmall" if entry.model.dropout else "maml"
            lines.setdefault(key, []).append((entry.model.sparsity, accuracy.mean, accuracy.ci95))
    if not (settings := [*dict.fromkeys(setting for setting, _ in lines)]):
        return None
    figure = Figure(figsize=(7 * len(settings), 3.8), layout="constrained")
    (grid,) = figure.subplots(1, len(settings), squeeze=False)
    for (setting, method), points in lines.items():
        axes, (sparsity, mean, width) = grid[settings.index(setting)], zip(*points, strict=True)
        label = {"bsmall": "B-SMALL", "maml": "MAML, pruned and retrained"}[method]
        axes.errorbar(
            sparsity, mean, width, fmt="o-", capsize=3, color=COLOURS[method], label=label
        )
        axes.set(
            title=f"{setting.dataset}, {setting.task}",
            xlabel="sparsity that was set (%)",
            xlim=(-3, 100),
        )
    grid[0].set_ylabel("test accuracy (%)")
    grid[0].legend()
    return figure


def sweep(results: Results) -> Figure | None:
    if not models.swept(results):
        return None
    setting = models.sinusoid_task(results)
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    columns = zip(*models.swept(results).values(), strict=True)
    for method, names in zip(("bsmall", "maml_pruned"), columns, strict=True):
        points = sorted(
            (np.mean(results.by_seed(setting, name)), error.mean)
            for name in names
            if (error := results.mean(setting, name)) and not error.diverged
        )
        axes.plot(*np.array(points).reshape(-1, 2).T, "o-", color=COLOURS[method], label=method)
    seeds = results.lab.at("bsmall.sinusoid.sweep_seeds")
    maml = [one for one in results.scores.get((SINUSOID, "maml"), []) if one.seed in seeds]
    if dense := [series.values for series in series_of(maml, setting, "test")]:
        axes.axhline(
            np.mean(dense).item(), color=COLOURS["maml"], linestyle="--", label="maml, dense"
        )
    axes.set(xlabel="pruned weights (%)", ylabel="MSE after 10 steps", xlim=(0, 100))
    _log_scale(axes)
    axes.legend()
    return figure


def sensors(results: Results, network: str) -> Figure | None:
    if not (runs := results.record(SINUSOID, f"sensors-{network}").get("models")):
        return None
    schemes = list(dict.fromkeys(name.split("-")[1] for name in runs))
    figure = Figure(figsize=(4 * len(schemes), 3.4), layout="constrained")
    (grid,) = figure.subplots(1, len(schemes), sharex=True, sharey=True, squeeze=False)
    for name, model in runs.items():
        method, scheme = name.split("-")
        points = [(p["bytes"] / 1e6, p["val_mse"]) for p in model["curve"] if "bytes" in p]
        axes = grid[schemes.index(scheme)]
        axes.plot(*zip(*points, strict=True), ".-", color=COLOURS[method], label=method)
        axes.set(title=scheme, xlabel="megabytes sent by all nodes")
        _log_scale(axes)
    grid[0].set_ylabel("validation MSE")
    grid[0].legend()
    return figure


def _log_scale(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
