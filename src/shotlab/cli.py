"""The `shotlab` command. Imports are late, so that --help is quick."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from shotlab import __version__
from shotlab.core.memory import keep_freed_memory
from shotlab.errors import ShotlabError, plain_message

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
ClassifierMethod = Annotated[
    Literal["layers", "linear"] | None,
    typer.Option(
        help="Weigh the models' layers for the task, or put a linear head on one model's output.",
        show_default="layers",
    ),
]
UnknownBelow = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, help="Answer `unknown` below this confidence, and for an image like no class."
    ),
]
FalseRejects = Annotated[
    float | None,
    typer.Option(
        help="Answer `unknown` for an image like no class, at the cost of this share of the known "
        "classes' images.",
        show_default="as fitted; 0.05 for one class",
    ),
]
MostNovelty = Annotated[
    float | None,
    typer.Option(
        help="Answer `unknown` above this novelty, in place of --false-rejects.",
        show_default="as fitted",
    ),
]
Crop = Annotated[
    str | None,
    typer.Option(
        metavar="LEFT,TOP,RIGHT,BOTTOM",
        help="Look at this region alone: in pixels, or in shares of the sides.",
    ),
]
Fast = Annotated[bool, typer.Option("--fast", help="Use one small model, for a production line.")]
Boxes = Annotated[bool, typer.Option("--boxes", help="Also say where each image is strangest.")]
Bits = Annotated[
    int | None,
    typer.Option(
        help="How many bits of a 16-bit file the camera uses.",
        show_default="found from the labelled images",
    ),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda", "mps"],
    typer.Option(help="Where the models run. `auto` takes a GPU if there is one."),
]
FITTED = "A classifier from `fit`."
CLASSIFIER_OPTIONS = {
    *("method", "resolution", "fast", "crop", "bits", "find_duplicates", "device"),
    *("unknown_below", "false_rejects", "most_novelty"),
}


def _classifier_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that go to `Classifier` as they are."""
    return {name: value for name, value in arguments.items() if name in CLASSIFIER_OPTIONS}


def _end(unreadable: int, fate: str) -> None:
    if unreadable:
        typer.echo(f"{unreadable} image(s) could not be read, and {fate}.", err=True)
        raise typer.Exit(SOME_UNREADABLE)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"shotlab {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command()
def predict(
    images: Annotated[
        list[Path],
        typer.Argument(help="Images, or folders of them. `-` reads paths from standard input."),
    ],
    support: Annotated[
        Path | None, typer.Option(help="Labelled images: one folder a class, or a CSV.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A classifier from `fit`. With --support: a Hub model's name or folder, or a "
            "model that the pipeline trained.",
            show_default="DINOv2-small and ResNet-18",
        ),
    ] = None,
    method: ClassifierMethod = None,
    resolution: Resolution = None,
    fast: Fast = False,
    crop: Crop = None,
    unknown_below: UnknownBelow = None,
    false_rejects: FalseRejects = None,
    most_novelty: MostNovelty = None,
    bits: Bits = None,
    output: Annotated[
        Path | None,
        typer.Option(help="Write the CSV to this file. If interrupted, the same command goes on."),
    ] = None,
    explain: Annotated[
        Path | None, typer.Option(help="Write a heat map of each image into this folder.")
    ] = None,
    boxes: Boxes = False,
    maps: Annotated[
        Path | None,
        typer.Option(help="Write each image's novelty here, at its own size. Implies --boxes."),
    ] = None,
    device: Device = "auto",
) -> None:
    """Label images, as CSV. The exit status is 3 if some could not be read."""
    from shotlab.classifier.predict_command import Extras, predict

    options = _classifier_options(locals())
    extras = Extras(explain, maps, boxes)
    _end(predict(images, support, model or None, output, extras, **options), "have no label")


@app.command()
def suggest(
    images: Annotated[Path, typer.Argument(help="A folder of unlabelled images.")],
    count: Annotated[int, typer.Option(help="How many to label.")],
    model: Annotated[
        str | None,
        typer.Option(
            help="A classifier from `fit`, to pick what it lacks. Or a Hub model's name or folder.",
            show_default="DINOv2-small and ResNet-18",
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option(help="The CSV to fill in. Its contact sheet is written beside it.")
    ] = Path("suggested.csv"),
    resolution: Resolution = None,
    fast: Fast = False,
    crop: Crop = None,
    bits: Bits = None,
    device: Device = "auto",
) -> None:
    """Pick the images to label next. The exit status is 3 if some could not be read."""
    from shotlab.classifier.suggest_command import suggest

    options = _classifier_options(locals())
    _end(suggest(images, count, model or None, output, **options), "were left out")


@app.command()
def fit(
    images: Annotated[
        Path | None,
        typer.Argument(
            help="One folder a class, a CSV of path, label and optional group, or a folder of "
            "good parts alone."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            help="The classifier's file, such as parts.safetensors.",
            show_default="with --extend, that file",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A Hub model's name or folder, or a model that the pipeline trained. Repeat it "
            "to give several.",
            show_default="DINOv2-small and ResNet-18",
        ),
    ] = None,
    extend: Annotated[
        Path | None,
        typer.Option(help="Add the images to this classifier's, or correct their labels."),
    ] = None,
    remove: Annotated[
        Path | None,
        typer.Option(
            help="With --extend, take out an image, a folder of them, or those in a list."
        ),
    ] = None,
    method: ClassifierMethod = None,
    resolution: Resolution = None,
    fast: Fast = False,
    crop: Crop = None,
    false_rejects: FalseRejects = None,
    most_novelty: MostNovelty = None,
    bits: Bits = None,
    find_duplicates: Annotated[
        bool, typer.Option(help="Find near-duplicates, and keep them in one fold.")
    ] = True,
    device: Device = "auto",
) -> None:
    """Fit, measure and save a classifier, with a report beside it."""
    from shotlab.classifier.commands import fit

    fit(images, output, extend, remove, model=model or None, **_classifier_options(locals()))


@app.command()
def evaluate(
    images: Annotated[
        Path, typer.Argument(help="Labelled images that it was not fitted to, given as for `fit`.")
    ],
    model: Annotated[Path, typer.Option(help=FITTED)],
    good: Annotated[
        str | None, typer.Option(help="The class of good parts. All others are defects.")
    ] = None,
    defects_passed: Annotated[
        float | None,
        typer.Option(help="Find the threshold that lets this share of defects pass, and its cost."),
    ] = None,
    unknown_below: UnknownBelow = None,
    false_rejects: FalseRejects = None,
    most_novelty: MostNovelty = None,
    bits: Bits = None,
    output: Annotated[
        Path | None,
        typer.Option(help="The report's folder.", show_default="MODEL.evaluation.report"),
    ] = None,
    device: Device = "auto",
) -> None:
    """Measure a fitted classifier on held-out images, with a report of its errors."""
    from shotlab.classifier.commands import evaluate

    evaluate(images, model, good, defects_passed, output, **_classifier_options(locals()))


@app.command()
def export(
    model: Annotated[Path, typer.Argument(help=FITTED)],
    output: Annotated[
        Path | None,
        typer.Option(help="The ONNX file, or MLflow's folder.", show_default="MODEL.FORMAT"),
    ] = None,
    form: Annotated[Literal["onnx", "mlflow"], typer.Option("--format")] = "onnx",
    boxes: Boxes = False,
    unknown_below: UnknownBelow = None,
    false_rejects: FalseRejects = None,
    most_novelty: MostNovelty = None,
    bits: Bits = None,
) -> None:
    """Write a fitted classifier as ONNX, or as a model for MLflow's registry and server."""
    from shotlab.classifier.commands import export

    export(model, output, form, boxes, **_classifier_options(locals()))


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
    """Make a project that runs with the installed package, or bring one up to date."""
    from shotlab.pipeline.commands.init import check_room_for_images, make_project

    if images is None and (splits or stem or seed is not None):
        raise ShotlabError("--splits, --seed and --stem are for your own data. Give --images too.")
    if splits and seed is not None:
        raise ShotlabError("--seed draws the splits, and --splits gives them. Give one of the two.")
    profile = None
    if images:
        check_room_for_images(folder, images)
        from shotlab.pipeline.own_data.profile import own_profile

        profile = own_profile(images, splits, seed or 0, stem)
    for note in make_project(folder, profile):
        typer.echo(note)
    typer.echo(f"In {folder.resolve()}, `shotlab estimate` says how long `dvc repro` will take.")
    typer.echo(f"The results will be in {folder / 'reports'}, and the settings are in params.yaml.")


@app.command()
def compare(
    names: Annotated[
        list[str],
        typer.Argument(
            help="Methods, DVC experiments, commits, `workspace`, METHOD@REVISION or files of "
            "saved scores. The last is the baseline."
        ),
    ],
    test: Annotated[bool, typer.Option("--test", help="Use test episodes, to report.")] = False,
    form: Annotated[
        Literal["table", "markdown", "csv", "latex"], typer.Option("--format")
    ] = "table",
    profile: Annotated[
        str | None, typer.Option(help="Read this profile's scores.", show_default="params.yaml's")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw them against the parameter that differs: PNG or PDF.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Compare this training seed alone.")
    ] = None,
) -> None:
    """Means and paired differences with their intervals, on validation episodes."""
    from shotlab.pipeline.commands import compare as comparison

    typer.echo(comparison.compare(names, "test" if test else "val", form, profile, plot, seed))


@app.command()
def reproduce(
    method: Annotated[str, typer.Argument(help="A method that has scores in results/.")],
    dataset: Annotated[str | None, typer.Option(show_default="its first")] = None,
    seed: Annotated[int | None, typer.Option(min=0, show_default="its first")] = None,
    profile: Annotated[
        str | None, typer.Option(show_default="params.yaml's, or else the first that has it")
    ] = None,
) -> None:
    """Train and score one stored row again, apart from the project's files, and compare."""
    from shotlab.pipeline.commands.reproduce import reproduce

    for compared in reproduce(method, dataset, seed, profile):
        typer.echo(compared)


@app.command()
def estimate() -> None:
    """The time and memory that params.yaml needs on this machine, from a few timed steps."""
    from shotlab.pipeline.commands.estimate.table import estimate_table

    typer.echo(estimate_table())


@app.command()
def stages() -> None:
    """Write the stages that params.yaml needs into dvc.yaml. Stages of your own stay."""
    from shotlab.pipeline.checks import load_plan
    from shotlab.pipeline.dvc_file import renew

    typer.echo("\n".join(renew(load_plan())) or "dvc.yaml is up to date.")


@app.command()
def recover() -> None:
    """Mend dvc.lock if a kill has torn it. The next `dvc repro` trains nothing again."""
    from shotlab.pipeline.commands.recover import recover

    typer.echo("\n".join([*(recover() or ["Nothing is torn."]), "Run `dvc repro` to carry on."]))


@app.command()
def use(
    profile: Annotated[str, typer.Argument(help="demo, laptop, paper, or a file in profiles/.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Overwrite edits unasked.")] = False,
    seeds: Annotated[int | None, typer.Option(min=1, help="Keep its first N seeds.")] = None,
) -> None:
    """Write a profile into params.yaml, and its stages into dvc.yaml."""
    from shotlab.core.lab import PARAMS
    from shotlab.pipeline.checks import load_plan
    from shotlab.pipeline.dvc_file import DVC_FILE, renew
    from shotlab.pipeline.profiles import find_profile, has_edits, install, profile_text

    load_plan(source := find_profile(profile))
    text = profile_text(source, seeds)
    if not yes and has_edits():
        typer.confirm(f"{PARAMS} has edits that no profile holds. Overwrite them?", abort=True)
    install(text)
    for note in renew(load_plan()) if DVC_FILE.exists() else ():
        typer.echo(note)
    typer.echo(f"{PARAMS} now holds the {profile} profile. Run `dvc repro`.")


@app.command()
def ui(
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="Port on 127.0.0.1: 5000, or 8080 with --studies."),
    ] = None,
    studies: Annotated[
        bool, typer.Option("--studies", help="Show the studies in optuna-dashboard instead.")
    ] = False,
) -> None:
    """Compare the lab's methods and runs in MLflow, on loopback."""
    from shotlab.pipeline.commands.ui import serve_runs, serve_studies

    if studies:
        serve_studies(port or 8080)
    else:
        serve_runs(port or 5000)


def main() -> None:
    keep_freed_memory()
    gc.set_threshold(100_000)  # Or the imports would spend seconds looking for garbage.
    try:
        app()
    except Exception as error:
        if message := plain_message(error):
            sys.exit(message)
        raise
