"""What the names of classes, folders and columns mean, however they are spelled."""

import logging
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

log = logging.getLogger(__name__)

# What pandas, Python, databases and spreadsheets write for a missing value. "NA" is a name.
NO_VALUE = {"nan", "NaN", "NAN", "None", "null", "NULL", "<NA>", "#N/A", "N/A"}
SPLIT_WORDS = {
    "train": "train(ing|val)?|trn|support|entra[iî]nement|entrenamiento|treino|训练集?|学習",
    "val": "val|valid(ation|ate|ating|aci[oó]n|ação)?|dev|eval(uation)?|验证集?|検証",
    "test": "test(ing|s|e)?|tst|holdout|heldout|query|prueba|测试集?|テスト",
}
# Words that say that a folder holds images, and not of what.
CONTAINER = "(data|set|image|img|photo|picture|pic|file|jpe?g|png|raw|split|archive)s?"
MASK = "(mask|label|annotation|seg|segmentation|trimap|matte|gt|groundtruth|truth|anno|ann)s?"


def tidy(name: str) -> str:
    """One spelling for names that look the same."""
    return " ".join(unicodedata.normalize("NFC", name).split())


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """A name's words and numbers in lower case: "trainSet_2" has train, set and 2."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(name))
    return tuple(re.findall(r"[^\W\d_]+|\d+", apart.lower()))


def split_named(name: str) -> str:
    """train, val or test, if that is all that the name says, as "TrainingSet" does. Else ""."""
    for split, pattern in SPLIT_WORDS.items():
        if re.fullmatch(f"({CONTAINER})*({pattern})({CONTAINER})*", _letters(name)):
            return split
    return ""


def split_within(name: str) -> str:
    """The one split that a name mentions, as "train_labels" does. Else ""."""
    found = {split_named(word) for word in (name, *words(name))} - {""}
    return found.pop() if len(found) == 1 else ""


def names_container(name: str) -> bool:
    """Whether it is a name such as "images" or "JPEGImages", which no class has."""
    return bool(re.fullmatch(f"(all)?({CONTAINER})+", _letters(name)))


def names_masks(name: str) -> bool:
    """Whether it is a name such as "ground_truth" or "train_masks"."""
    return any(re.fullmatch(MASK, word) for word in words(name))


def warn_of_near_names(what: str, names: Iterable[object]) -> None:
    first: dict[str, str] = {}
    for name in sorted({name for name in names if isinstance(name, str) and name}):
        if (other := first.setdefault(_plainest(name), name)) != name:
            log.warning(
                '%s "%s" and "%s" differ only in case, punctuation or the form of their letters, '
                "and stay apart. If they are one, give them one spelling.",
                *(what, other, name),
            )


def _letters(name: str) -> str:
    return "".join(word for word in words(name) if not word.isdecimal())


def _plainest(name: str) -> str:
    """Without case, wide or invisible letters, and stops. Signs and fractions still count."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    visible = "".join(letter for letter in letters if unicodedata.category(letter) != "Cf")
    return re.sub(r"[.,;:。、](?!\d)|[\s_]|(?<=\d)\.0+$", "", visible)
