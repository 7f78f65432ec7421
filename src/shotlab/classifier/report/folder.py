"""A report's folder: what it may replace, and how its page is made."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from shotlab.classifier.csv_files import write_csv
from shotlab.core.storage import save_figure, write_text
from shotlab.errors import ShotlabError
from shotlab.markup import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIT, EVALUATION = "# Classifier report", "# Evaluation report"
# The last is never drawn, but a stored report may have it.
FIGURES = ("confusion", "coverage", "errors", "weights", "unusual", "inspection", "suspects")
FILES = ("README.md", "images.csv", *(f"{name}.png" for name in FIGURES))


def check_folder(folder: Path, title: str) -> None:
    page = folder / "README.md"
    ours = page.is_file() and page.read_bytes().startswith(title.encode())
    taken = (folder.exists() and not folder.is_dir()) or any((folder / f).exists() for f in FILES)
    if taken and not ours:
        raise ShotlabError(f"A report in {folder} would overwrite other files. Give it its own.")


def write_folder(
    folder: Path, page: str, figures: Mapping[str, "Figure"], rows: Iterable[Iterable[object]]
) -> None:
    check_folder(folder, page.partition("\n")[0])
    write_text(folder / "README.md", page)
    write_csv(folder / "images.csv", rows)
    for name in FIGURES:
        if name in figures:
            save_figure(figures[name], folder / f"{name}.png")
        else:
            (folder / f"{name}.png").unlink(missing_ok=True)


def rendered(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = as_text
    return environment.get_template(f"{template}.md.jinja").render(**values)
