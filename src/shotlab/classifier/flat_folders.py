"""When the name of a folder of nothing but images may stand for their class."""

from pathlib import Path

from shotlab.errors import ShotlabError
from shotlab.inputs.examples import Examples
from shotlab.inputs.names import names_container, split_named, tidy


def check_tells_class(given: Path, examples: Examples, *, one_class: bool) -> None:
    """Refuse a folder of nothing but images whose name, such as "images", could be any class's.

    Among several classes, "train" may be one. Else it is a split.
    """
    name = _flat_name(given, examples)
    if name and (names_container(name) or (one_class and split_named(name))):
        raise ShotlabError(
            f'{given} has no folders of classes, and the name "{name}" does not tell the class of '
            "its images.\nList them in a CSV with the columns path and label, and give that. Or "
            "name every such folder after its class, the fitted one too."
        )


def check_may_join(given: Path, more: Examples, only: object) -> None:
    """A folder with no folders in it joins a classifier's one class only if it has its name."""
    check_tells_class(given, more, one_class=only is not None)
    if only is not None and (name := _flat_name(given, more)) and name != str(only):
        raise ShotlabError(
            f'{given} is not named after the classifier\'s one class, "{only}", so its images may '
            f'be more of that class or a new one.\nTo add them to "{only}", label them so in a '
            f'CSV, or give the folder that name. To make them the class "{name}", put the folder '
            "into an empty one, and give that one."
        )


def _flat_name(given: Path, examples: Examples) -> str:
    """The folder's name, if it is all that labels the images. Else ""."""
    name = tidy(given.resolve().name)
    flat = all(isinstance(one, Path) and one.parent == given for one in examples.sources)
    return name if flat and examples.classes.tolist() == [name] else ""
