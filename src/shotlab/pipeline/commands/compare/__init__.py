"""`shotlab compare`: methods, experiments, commits or saved scores, each beside the last."""

from pathlib import Path

from shotlab.pipeline.commands.compare import plot, tables
from shotlab.pipeline.commands.compare.pairing import groups_of
from shotlab.pipeline.commands.compare.sides import sides_of


def compare(
    names: list[str],
    split: str,
    form: str,
    profile: str | None,
    file: Path | None,
    seed: int | None = None,
) -> str:
    """The table, of one `seed` or of all. With a `file`, the plot is drawn there too."""
    if file:
        plot.check_suffix(file)
    sides = sides_of(names, profile, seed)
    groups = groups_of(sides, split)
    if file:
        plot.draw(groups, sides, split, file)
    return tables.formatted(groups, sides, split, form)
