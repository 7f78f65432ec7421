"""The `shotlab` command. Imports are late, so that --help is quick."""

import sys
from typing import Annotated

import typer

from shotlab.errors import ShotlabError

app = typer.Typer(
    help="A few-shot learning lab.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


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
    try:
        app()
    except ShotlabError as error:
        sys.exit(str(error))
