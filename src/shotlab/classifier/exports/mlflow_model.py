"""A fitted classifier as an MLflow model. MLflow's server loads it through this module."""

import json
import os
import re
import shutil
import tempfile
import warnings
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import shotlab
from shotlab.classifier.estimator import Classifier
from shotlab.classifier.predictions import UNKNOWN, Prediction
from shotlab.core.storage import exclusive
from shotlab.errors import ShotlabError
from shotlab.inputs.images import UnreadableError

CLASSIFIER, SETTINGS = "classifier.safetensors", "settings.json"
PIPELINE_ONLY = {"dvc", "optuna"}
WRITTEN = {"MLmodel", "code", "conda.yaml", "data", "python_env.yaml", "requirements.txt"}
UNREADABLE = Prediction(UNKNOWN, 0.0, "", "unreadable", 0.0)


class Served:
    """Takes a column `image` of files' contents. It never opens a path that a client names."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        images = [np.frombuffer(content, np.uint8) for content in model_input["image"]]
        decide = self.classifier._thresholds().decide
        found = {
            id(one.source): decide(one.probabilities, one.novelty)
            for one in self.classifier._labelling()(images)
            if not isinstance(one, UnreadableError)
        }
        rows = [found.get(id(image), UNREADABLE) for image in images]
        return pd.DataFrame(rows, columns=Prediction._fields).astype(
            {"label": str, "best_class": str}
        )


def export(classifier: Classifier, folder: Path) -> None:
    """The folder has a copy of shotlab's code, nothing pickled, and no image's name or pixels."""
    check_folder(folder)
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    kinds = {"confidence": "double", "novelty": "double"}
    outputs = [ColSpec(kinds.get(name, "string"), name) for name in Prediction._fields]
    (folder := folder.resolve()).parent.mkdir(parents=True, exist_ok=True)
    beside = tempfile.TemporaryDirectory(".partial", f".{folder.name}.", folder.parent)
    with beside as scratch, exclusive(folder), warnings.catch_warnings():
        data, code, model = (Path(scratch, name) for name in ("classifier", "shotlab", "model"))
        classifier._frozen().save(data / CLASSIFIER, classifier._stored_options())
        (data / SETTINGS).write_text(json.dumps({"unknown_below": classifier.unknown_below}))
        unneeded = shutil.ignore_patterns("__pycache__", "project")
        shutil.copytree(Path(shotlab.__file__).parent, code, ignore=unneeded)
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(model),
            loader_module=__name__,
            data_path=str(data),
            uv_project_path=scratch,  # Or the lock file of the caller's own project would be taken.
            code_paths=[str(code)],
            signature=ModelSignature(Schema([ColSpec("binary", "image")]), Schema([*outputs])),
            pip_requirements=_requirements(),
        )
        if folder.exists():
            folder.rename(Path(scratch, "earlier"))
        model.rename(folder)


def check_folder(folder: Path) -> None:
    """Only an earlier export is replaced, and only if nothing was added to it."""
    if not folder.exists():
        return
    held = {path.name for path in folder.iterdir()} if folder.is_dir() else None
    ours = (folder / "data" / "classifier" / CLASSIFIER).is_file()
    if held is None or (held and not (ours and held <= WRITTEN)):
        raise ShotlabError(
            f"{folder} exists, and is not just an earlier MLflow export. Give another --output."
        )


def _requirements() -> list[str]:
    """shotlab's own, at the installed versions. A build's tag, as in 2.14+cpu, is on no index."""
    lines = [line for line in requires("shotlab") or [] if "extra ==" not in line]
    names = {"mlflow", *(re.split(r"[^\w.-]", line)[0] for line in lines)} - PIPELINE_ONLY
    return [f"{name}=={version(name).partition('+')[0]}" for name in sorted(names)]


def _load_pyfunc(data_path: str) -> Served:
    settings = json.loads(Path(data_path, SETTINGS).read_text())
    return Served(Classifier.load(Path(data_path, CLASSIFIER), **settings))
