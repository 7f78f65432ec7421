"""Accuracy against the size of the model (Fig. 1)."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from shotlab.methods.metadapt.rows import Row
from shotlab.report.metadapt import published
from shotlab.report.results import Results

NETWORKS = ["ResNet10", "ResNet12", "ResNet18", "WRN28", "DAG"]


def model_size(results: Results) -> Figure | None:
    setting = max(results.settings(results.lab.datasets[0]))
    ours = [
        (method, scores[0].parameters, accuracy)
        for (dataset, method), scores in results.scores.items()
        if dataset == setting.dataset and scores[0].parameters
        if isinstance(row := results.methods[dataset, method], Row) and not row.control
        if (accuracy := results.mean(setting, method))
    ]
    if not ours:
        return None
    figure = Figure(figsize=(12, 4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])

    table = pd.DataFrame(published.TABLE_2)
    sns.stripplot(
        table, x="architecture", y="five_shot", order=NETWORKS, jitter=False, color="0.4", ax=left
    )
    left.set(title="Published: miniImageNet, 5-way 5-shot", xlabel="network", ylabel="accuracy (%)")

    ours.sort(key=lambda point: point[1])
    colours = sns.color_palette("tab10" if len(ours) <= 10 else "tab20", len(ours))
    nudged, step = 0.0, 0.015 * ours[-1][1] / 1e6
    for (method, size, accuracy), colour in zip(ours, colours, strict=True):
        # Several methods share a network, so each is nudged sideways to stay visible.
        nudged = max(size / 1e6, nudged + step)
        right.errorbar(nudged, accuracy.mean, accuracy.ci95, fmt="o", color=colour, label=method)
    title = f"Measured: {setting.dataset}, {setting.way}-way {setting.shot}-shot"
    right.set(title=title, xlabel="parameters (millions)", ylabel="accuracy (%)")
    right.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
