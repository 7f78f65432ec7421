"""Reading params.yaml, and saying what is wrong with it."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from shotlab.errors import ShotlabError


def read_yaml(path: Path) -> Any:
    """YAML 1.2 with no repeated keys, as DVC reads it: `1e-3` is a number and `no` is a word."""
    try:
        return YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        raise ShotlabError(f"There is no {path}. Run this in the project's folder.") from None
    except UnicodeDecodeError:
        raise ShotlabError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + 1}" if mark else ""
        problem = str(getattr(error, "problem", error)).split(" with value")[0]
        raise ShotlabError(
            f"{path} is not valid YAML{line}: {problem}.\nCorrect it, and indent with spaces."
        ) from None


@contextmanager
def explained(path: Path, model: Any, under: str = "") -> Iterator[None]:
    """Turn a failure to validate `model`, written at `under` in the file, into one message."""
    try:
        yield
    except ValidationError as failure:
        errors = failure.errors()
        # A misspelt name is also a missing one. Say it once.
        misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
        lines = [
            f"{path}: {_explain(error, model, under)}"
            for error in errors
            if not (error["type"] == "missing" and error["loc"][:-1] in misspelt)
        ]
        raise ShotlabError("\n".join([*lines, f"Correct {path} and run again."])) from None


def _explain(error: ErrorDetails, model: Any, under: str) -> str:
    parts = [str(part) for part in error["loc"] if part != "[key]"]
    name = ".".join([under, *parts] if under else parts)
    match error["type"]:
        case "extra_forbidden":
            known = _names_at(model, parts[:-1])
            if close := difflib.get_close_matches(parts[-1].lower(), known, 1):
                return f"{name} is not a parameter. Did you mean {close[0]}?"
            return f"{name} is not a parameter. The ones there are {', '.join(known)}."
        case "missing":
            return f"{name} is missing."
        case "value_error":
            return f"{name}: {error['ctx']['error']}."
        case "model_type":
            return (
                f"{name} is {error['input']!r}. It should hold `name: value` pairs. "
                f"The names there are {', '.join(_names_at(model, parts))}."
            )
        case "dict_type":
            return f"{name} is {error['input']!r}. It should hold `name: value` pairs."
        case "string_pattern_mismatch":
            return f"{name} is {error['input']!r}. Use lower-case letters, digits and _."
        case _:
            return f"{name} is {error['input']!r}. {error['msg'].replace('Input', 'It', 1)}."


def _names_at(annotation: Any, parts: list[str]) -> list[str]:
    if get_origin(annotation) in (Annotated, Union, UnionType):  # The type, and not its None.
        return _names_at(get_args(annotation)[0], parts)
    if not parts:
        return list(annotation.model_fields)
    if hasattr(annotation, "model_fields"):
        return _names_at(annotation.model_fields[parts[0]].annotation, parts[1:])
    return _names_at(get_args(annotation)[-1], parts[1:])
