"""The verdicts in tables, and as a forest plot."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from shotlab.report.table import Bold, Code, Row, Table, digits, interval, noted
from shotlab.report.verdict import MOST_SEEDS, Finding

UNSETTLED = ("not tested", "provisional", "unclear")
AGAINST = {
    "agrees": "; may be as published",
    "lower": "; below published",
    "higher": "; above published",
}


def table(findings: list[Finding]) -> Table:
    def row(finding: Finding) -> Row:
        claim, places, paper = finding.claim, digits(finding.setting.metric), finding.paper
        # The note of a claim that diverged says on which side.
        diverged = finding.measured and finding.measured.diverged and finding.note
        measured = "diverged" if diverged else interval(finding.judged, "+", places)
        unnumbered = "a gain" if claim.published else ""
        words = f"{claim.words} ({claim.source})" if claim.source else claim.words
        return {
            "Claim": Bold(words) if finding.primary else words,
            "Data set": finding.setting.dataset,
            "Task": finding.setting.task,
            "Published": unnumbered if paper is None else f"{paper:+.{places}f}",
            "Measured": noted(measured, finding.note),
            "Seeds": finding.measured and finding.measured.seeds,
            "Verdict": Bold(finding.verdict),
            "Against the paper": finding.against_paper,
            "Checks": reason(finding),
        }

    return Table(map(row, findings)).without_empty_columns()


def reason(finding: Finding) -> str:
    """Which checks failed or, for an unclear claim, how many more seeds it needs."""
    if finding.measured and finding.failed:
        low = [one.check.name for one in finding.checks if one.value is not None and not one.passed]
        absent = [name for name in finding.failed if name not in low]
        lists = {"failed": low, "not measured": absent}
        return "; ".join(f"{why}: {', '.join(names)}" for why, names in lists.items() if names)
    parts = ["passed"] if finding.measured and finding.checks else []
    if finding.verdict == "unclear" and finding.measured and not finding.measured.diverged:
        more = finding.more_seeds
        parts.append(f"needs {more} more seed(s)" if more else f"{MOST_SEEDS} seeds would not do")
    return "; ".join(parts)


def checks(findings: list[Finding]) -> Table:
    """A row for each check on each task, whichever claims need it."""
    rows = {
        (one.check.name, *finding.setting[:3], one.shown): {
            "Check": Code(one.check.name),
            "Data set": finding.setting.dataset,
            "Task": finding.setting.task,
            "Must exceed": f"{one.check.least:{one.check.form}}",
            "Measured": one.shown,
            "Result": "passed" if one.passed else Bold("failed"),
            "What is measured": one.check.words,
        }
        for finding in findings
        for one in (finding.checks if finding.measured else ())
    }
    names = [name for name, *_ in rows]
    return Table(rows[key] for key in sorted(rows, key=lambda key: names.index(key[0])))


def forest(findings: list[Finding]) -> Figure | None:
    """Effects on accuracy, the primary ones first. Those without a verdict yet are grey."""
    shown = [one for one in findings if one.measured and one.setting.metric == "accuracy"]
    if not shown:
        return None
    shown.sort(key=lambda one: not one.primary)
    figure = Figure(figsize=(13.5, 1.1 + 0.27 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for row, one in enumerate(shown):
        effect = one.judged
        assert effect
        colour = "0.45" if one.verdict in UNSETTLED else "C0"
        axes.plot(effect.by_seed, [row] * len(effect.by_seed), "|", color="0.1", zorder=3)
        axes.errorbar(effect.mean, row, xerr=effect.ci95, fmt="o", color=colour)
        if one.paper is not None:
            axes.plot(one.paper, row, "D", color="C1", markerfacecolor="none")
    names = [f"{one.claim.words}: {one.setting.dataset}, {one.setting.task}" for one in shown]
    verdicts = [one.verdict + AGAINST.get(one.against_paper, "") for one in shown]
    axes.axvline(0, color="0.2", linewidth=1)
    axes.set(xlabel="effect (points of accuracy)", ylim=(len(shown) - 0.5, -0.5))
    for side, labels in ((axes, names), (axes.secondary_yaxis("right"), verdicts)):
        side.set_yticks(range(len(shown)), labels)
        side.tick_params(axis="y", length=0)
        for label, one in zip(side.get_yticklabels(), shown, strict=True):
            label.set(fontweight="bold" if one.primary else "normal", parse_math=False)
    keys = [
        Line2D([], [], marker="o", color="0.45", label="measured, 95% (bold: Bonferroni)"),
        Line2D([], [], marker="|", color="0.1", linestyle="", label="each seed"),
        Line2D([], [], marker="D", color="C1", fillstyle="none", linestyle="", label="published"),
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=3, frameon=False)
    return figure
