"""A model's files from the Hugging Face Hub, all of one revision."""

import json
import re
from contextlib import suppress
from pathlib import Path

from shotlab.errors import ShotlabError, plain_message
from shotlab.models.pretrained.encoder import CONFIG, PREPROCESSOR, PROCESSOR, WEIGHTS

LOG_IN = "run `hf auth login`, or set HF_TOKEN"


def download(name: str) -> Path:
    """The cache's folder for OWNER/MODEL or OWNER/MODEL@REVISION: a commit, a tag or a branch.

    A model that is in the cache is used without a request.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    model, _, revision = name.partition("@")

    def fetch(file: str, at: str | None) -> Path:
        cached = try_to_load_from_cache(model, file, revision=at)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(model, file, revision=at)
        )

    file = CONFIG
    try:
        folder = fetch(file, revision or None).parent
        for file in needed(folder):  # A branch may move on between two files, and a commit cannot.
            try:
                fetch(file, folder.name)
            except EntryNotFoundError:
                if file != PREPROCESSOR:
                    raise
                with suppress(EntryNotFoundError):
                    fetch(PROCESSOR, folder.name)
                if PROCESSOR not in needed(folder):
                    raise
    except Exception as error:  # The Hub's client raises its own errors and its HTTP library's.
        raise ShotlabError(plain_message(error) or _failure(model, revision, file, error)) from None
    return folder


def needed(folder: Path) -> list[str]:
    from_timm = "pretrained_cfg" in json.loads((folder / CONFIG).read_bytes())
    joint = (folder / PROCESSOR).exists() and not (folder / PREPROCESSOR).exists()
    return (
        [CONFIG, WEIGHTS] if from_timm else [CONFIG, PROCESSOR if joint else PREPROCESSOR, WEIGHTS]
    )


def commit_of(folder: Path) -> str | None:
    """The Hub's cache names each folder after its commit. Any other folder has none."""
    cached = folder.parent.name == "snapshots" and re.fullmatch("[0-9a-f]{40}", folder.name)
    return folder.name if cached else None


def _failure(model: str, revision: str, file: str, error: Exception) -> str:
    from huggingface_hub import errors

    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    match cause:
        case errors.GatedRepoError():
            return (
                f"{model} is gated: its owner must grant you access.\nAccept its terms at "
                f"https://huggingface.co/{model}, and then {LOG_IN}."
            )
        case errors.RepositoryNotFoundError():
            return (
                f"{model} is no file here, and the Hub shows no such model.\n"
                f"Check the name. For a private model, {LOG_IN}."
            )
        case errors.RevisionNotFoundError():
            return (
                f'{model} has no revision "{revision or "main"}", or no longer has its commit.\n'
                "After the @, give a commit, a tag or a branch from the model's page on the Hub."
            )
        case errors.EntryNotFoundError():
            return f"{model} has no {file}.\nGive a timm or Transformers image model that has one."
        case errors.HfHubHTTPError() if cause.response.status_code in (401, 403):
            return (
                f"The Hub refused access to {model} ({cause.response.status_code}).\n"
                f"With a token that may read it, {LOG_IN}."
            )
    at = f" --revision {revision}" if revision else ""
    return (
        f"{model} is no file here, is not in the cache, and could not be downloaded "
        f"({type(cause or error).__name__}).\nCheck the network, and try again. With none, run "
        f"`hf download {model}{at} --local-dir FOLDER` on another machine, copy the folder here, "
        "and give it as --model FOLDER, or in place of the name."
    )
