"""The verdicts in words, in tables, and as a forest plot."""

from collections.abc import Iterator

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from shotlab.report.table import Bold, Code, Row, Table, digits, interval, noted
from shotlab.report.verdict import MOST_SEEDS, Checked, Finding

ANSWERS = {
    "supported": "Holds",
    "smaller": "Holds, with a smaller gain than published",
    "contradicted": "The method does worse",
    "no effect": "No gain that matters",
    "less than claimed": "Less than published, if there is a gain at all",
    "inconclusive": "Too close to tell",
    "consistent": "Agrees with the paper's small or negative effect",
    "differs": "Differs from the paper's small or negative effect",
    "provisional": "Too few seeds for a verdict",
    "not tested": "Not tested, since a check was not passed",
}
UNSETTLED = ("not tested", "provisional", "inconclusive")


def in_words(findings: list[Finding]) -> str:
    """Each claim that was run, under its answer. Where its tasks differ in that, they are named."""
    claims: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(findings, key=lambda one: not one.primary):
        if finding.measured:
            claims.setdefault((finding.claim.words, finding.setting.dataset), []).append(finding)

    def having(verdict: str) -> Iterator[str]:
        for (words, dataset), every in claims.items():
            if some := [one for one in every if one.verdict == verdict]:
                mark = "**" * any(one.primary for one in some)
                tasks = f" ({', '.join(one.setting.task for one in some)})"
                yield f"{mark}“{words}”{mark} on {dataset}" + tasks * (len(some) < len(every))

    return "\n".join(
        f"- *{answer}:* {'; '.join(some)}."
        for verdict, answer in ANSWERS.items()
        if (some := [*having(verdict)])
    )


def table(findings: list[Finding]) -> Table:
    def row(finding: Finding) -> Row:
        claim, places, paper = finding.claim, digits(finding.setting.metric), finding.paper
        unnumbered = "a gain" if claim.published else ""
        words = f"{claim.words} ({claim.source})" if claim.source else claim.words
        return {
            "Claim": Bold(words) if finding.primary else words,
            "Data set": finding.setting.dataset,
            "Task": finding.setting.task,
            "Published": unnumbered if paper is None else f"{paper:+.{places}f}",
            "Measured": noted(interval(finding.judged, "+", places), finding.note),
            "Seeds": finding.measured and finding.measured.seeds,
            "Verdict": Bold(finding.verdict),
            "Checks": reason(finding),
        }

    return Table(map(row, findings))


def reason(finding: Finding) -> str:
    """Which checks failed or, for an inconclusive claim, how many more seeds it needs."""
    if finding.measured and finding.failed:
        low = [one.check.name for one in finding.checks if one.value is not None and not one.passed]
        absent = [name for name in finding.failed if name not in low]
        lists = {"failed": low, "not measured": absent}
        return "; ".join(f"{why}: {', '.join(names)}" for why, names in lists.items() if names)
    parts = ["passed"] if finding.measured and finding.checks else []
    if finding.verdict == "inconclusive":
        more = finding.more_seeds
        parts.append(f"needs {more} more seed(s)" if more else f"{MOST_SEEDS} seeds would not do")
    return "; ".join(parts)


def checks(findings: list[Finding]) -> Table:
    """A check that has one value for all shots has one row."""
    shots: dict[tuple[str, int, Checked], set[int]] = {}
    for finding in findings:
        for one in finding.checks if finding.measured else ():
            shots.setdefault((*finding.setting[:2], one), set()).add(finding.setting.shot)
    return Table(
        {
            "Check": Code(one.check.name),
            "Data set": dataset,
            "Ways": way or "",
            "Shots": ", ".join(map(str, sorted(some))),
            "What is measured": one.check.words,
            "Must exceed": f"{one.check.least:{one.check.form}}",
            "Measured": one.shown,
            "Result": "passed" if one.passed else Bold("failed"),
        }
        for (dataset, way, one), some in shots.items()
    )


def forest(findings: list[Finding]) -> Figure | None:
    """Effects on accuracy, the primary ones first. Those without a verdict yet are grey."""
    shown = [one for one in findings if one.measured and one.setting.metric == "accuracy"]
    if not shown:
        return None
    shown.sort(key=lambda one: not one.primary)
    figure = Figure(figsize=(14, 1.1 + 0.27 * len(shown)), layout="constrained")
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
    verdicts = [
        f"{one.verdict} (seeds: {one.measured.seeds}" + f"; {reason(one)}" * bool(reason(one)) + ")"
        for one in shown
        if one.measured
    ]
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
