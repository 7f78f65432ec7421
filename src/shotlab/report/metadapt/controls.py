"""The positive controls' figures, beside what each must reach."""

from collections.abc import Iterator

from shotlab.report.results import Record, Results
from shotlab.report.table import Bold, Table

MOST_NOISE, LEAST_SHARE, LEAST_LEAD = 0.02, 0.5, 2.0


def judged(record: Record) -> Iterator[tuple[str, str, str, bool]]:
    """What was measured, its value, what it must be, and whether it is."""
    found = {k: v for model in record["models"].values() for k, v in model["found"].items()}
    if "noise" in found:
        noise = max(found["noise"])
        yield (
            "The noise's largest weight on any edge",
            f"{noise:.4f}",
            f"below {MOST_NOISE}",
            noise < MOST_NOISE,
        )
        return
    fixed, told, ours, other = (
        found[n] for n in ("fixed", "told", "controllers", "controllers_shuffled")
    )
    share = (ours - fixed) / (told - fixed) if told > fixed + LEAST_LEAD else 0.0
    yield (
        "The controllers' share of the gain from being told the family",
        f"{share:.0%} (fixed α {fixed:.1f}, controllers {ours:.1f}, told {told:.1f})",
        f"at least {LEAST_SHARE:.0%}",
        share >= LEAST_SHARE,
    )
    lead = ours - other
    yield (
        "Their lead over shuffled controllers",
        f"{lead:+.1f}",
        f"at least {LEAST_LEAD:g}",
        lead >= LEAST_LEAD,
    )


def positive_controls(results: Results) -> Table:
    return Table(
        {
            "Control": stage.label,
            "Seed": stage.seed,
            "What is measured": words,
            "Measured": value,
            "Must be": bound,
            "Result": "passed" if passed else Bold("failed"),
        }
        for stage, record in results.records.items()
        if stage.dataset == "planted"
        for words, value, bound, passed in judged(record)
    )
