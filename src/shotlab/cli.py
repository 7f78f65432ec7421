"""The `shotlab` command. Imports are late, so that --help is quick."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from shotlab.errors import ShotlabError, plain_message
from shotlab.memory import keep_freed_memory

app = typer.Typer(
    help="A few-shot learning lab.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

SOME_UNREADABLE = 3
Resolution = Annotated[
    int | None,
    typer.Option(help="The side that images are squashed to.", show_default="the model's"),
]


@app.command()
def predict(
    images: Annotated[list[Path], typer.Argument(help="Images, or folders of them, to label.")],
    support: Annotated[
        Path | None, typer.Option(help="Labelled images: one folder a class, or a CSV.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A classifier from `fit`. With --support: a Hub model's name or folder, or a "
            "model that the pipeline trained.",
            show_default="DINOv2-small",
        ),
    ] = None,
    resolution: Resolution = None,
    unknown_below: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help="Answer `unknown` below this confidence, and for an image like no class.",
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Write the CSV to this file.")] = None,
) -> None:
    """Label images, as CSV. The exit status is 3 if some could not be read."""
    from shotlab.classifier import commands

    if count := commands.predict(images, support, model, resolution, unknown_below, output):
        typer.echo(f"{count} image(s) could not be read, and have no row.", err=True)
        raise typer.Exit(SOME_UNREADABLE)


@app.command()
def fit(
    images: Annotated[
        Path, typer.Argument(help="One folder a class, or a CSV of path, label and optional group.")
    ],
    output: Annotated[Path, typer.Option(help="The classifier's file, such as parts.safetensors.")],
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A Hub model's name or folder, or a model that the pipeline trained. Repeat it "
            "to choose among several.",
            show_default="DINOv2-small",
        ),
    ] = None,
    resolution: Resolution = None,
    find_duplicates: Annotated[
        bool, typer.Option(help="Find near-duplicates, and keep them in one fold.")
    ] = True,
) -> None:
    """Choose, measure and save a classifier, with a report beside it."""
    from shotlab.classifier import commands

    commands.fit(images, output, model or [], resolution, find_duplicates=find_duplicates)


@app.command()
def export(
    model: Annotated[Path, typer.Argument(help="A classifier from `fit`.")],
    output: Annotated[Path, typer.Option(help="The ONNX file.")],
) -> None:
    """Write a fitted classifier as ONNX."""
    from shotlab.classifier import commands

    commands.export(model, output)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where the project goes.")],
    images: Annotated[
        Path | None, typer.Option(help="Your own data: one folder a class, or a CSV, as for `fit`.")
    ] = None,
    splits: Annotated[
        Path | None, typer.Option(help="A CSV of label and split: train, val or test.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Draws the splits of the classes.", show_default="0")
    ] = None,
    stem: Annotated[
        str | None,
        typer.Option(
            help="A Hub model's name or folder, a ResNet-12's weights, or `none` to train one.",
            show_default="timm/resnet18.a1_in1k",
        ),
    ] = None,
) -> None:
    """Make a project that runs with the installed package, or link one to it again."""
    from shotlab.pipeline import scaffold

    if images is None and (splits or stem or seed is not None):
        raise ShotlabError("--splits, --seed and --stem are for your own data. Give --images too.")
    if splits and seed is not None:
        raise ShotlabError("--seed draws the splits, and --splits gives them. Give one of the two.")
    profile = None
    if images:
        scaffold.check_room_for_images(folder, images)
        from shotlab.pipeline.own_data.profile import own_profile

        profile = own_profile(images, splits, seed or 0, stem)
    for name in scaffold.make_project(folder, profile):
        typer.echo(f"Kept {name}. For this release's, move it away and run this again.")
    typer.echo(f"Run `dvc repro` in {folder}. `shotlab estimate` there says how long it will take.")
    typer.echo(f"The results will be in {folder / 'reports'}, and the settings are in params.yaml.")


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="A method, a DVC experiment, a commit or `workspace`.")],
    b: Annotated[str, typer.Argument(help="The same. METHOD@REVISION names one method there.")],
    test: Annotated[bool, typer.Option("--test", help="Use test episodes, to report.")] = False,
    form: Annotated[
        Literal["table", "markdown", "csv", "latex"], typer.Option("--format")
    ] = "table",
    profile: Annotated[
        str | None, typer.Option(help="Read this profile's scores.", show_default="params.yaml's")
    ] = None,
) -> None:
    """The paired difference A − B with its interval, on validation episodes."""
    from shotlab.report import comparison

    split = "test" if test else "val"
    typer.echo(comparison.formatted(comparison.compare(a, b, split, profile), (a, b), split, form))


@app.command()
def estimate() -> None:
    """The time and memory that params.yaml needs on this machine, from a few timed steps."""
    from shotlab.pipeline.forecast.table import forecast

    typer.echo(forecast())


@app.command()
def use(
    profile: Annotated[str, typer.Argument(help="demo, laptop, paper, or a file in profiles/.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Overwrite edits unasked.")] = False,
) -> None:
    """Write a profile into params.yaml."""
    from shotlab.pipeline.profiles import PARAMS, find_profile, has_edits, write_profile

    source = find_profile(profile)
    if not yes and has_edits():
        typer.confirm(f"{PARAMS} has edits that no profile holds. Overwrite them?", abort=True)
    write_profile(source)
    typer.echo(f"{PARAMS} now holds the {profile} profile. Run `dvc repro`.")


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 5000,
) -> None:
    """Open MLflow's UI on the project's store, on loopback."""
    from shotlab.pipeline.ui import serve

    serve(port)


def main() -> None:
    keep_freed_memory()
    gc.set_threshold(100_000)  # Or the imports would spend seconds looking for garbage.
    try:
        app()
    except Exception as error:
        if message := plain_message(error):
            sys.exit(message)
        raise
