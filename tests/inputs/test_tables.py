"""Tables from Kaggle, from labelling tools and from spreadsheets."""

import numpy as np
import pandas as pd
import pytest
import torch
from photos import photo

from shotlab import benchmark
from shotlab.errors import ShotlabError
from shotlab.inputs.given import given_examples

EXPECTED = {"007": "cat", "010": "Dog", "123": "cat"}


@pytest.fixture
def table(tmp_path):
    def read(text, folders=("",), name="labels.csv", **options):
        for folder in folders:
            (tmp_path / folder).mkdir(exist_ok=True)
            for number, stem in enumerate(EXPECTED):
                photo(0, number).save(tmp_path / folder / f"{stem}.jpg")
        (tmp_path / name).write_text(text, encoding="utf-8")
        return given_examples(tmp_path / name, **options)

    return read


def labelled(found):
    stems = (path.stem for path in found.sources)
    return dict(zip(stems, found.classes[found.labels].tolist(), strict=True))


@pytest.mark.parametrize("folder", ["", "images"])
@pytest.mark.parametrize(
    "text",
    [
        "filename,label\n007.jpg,cat\n010.jpg,Dog\n123.jpg,cat",
        "id,label\n007,cat\n010,Dog\n123,cat",
        "\ufeffImage ID;Class\r\n7;cat\r\n10;Dog\r\n123;cat\r\n;\r\n",
        ",id_code,breed\n0,007,cat\n1,010,Dog\n2,123,cat",
        "id,Foto,category\n123,007.jpg,cat\n7,010.jpg,Dog\n10,123.jpg,cat",
        "filename, Dog, cat\n007.jpg, 0, 1\n010.jpg, 1, 0\n123.jpg, 0, 1",
        "image_id;cat;Dog;notes\n007;TRUE;FALSE;\n010;FALSE;TRUE;blurred\n123;1.0;;",
        "choice,id,image\ncat,1,/data/upload/3/0a1b2c3d-007.jpg\nDog,2,010.jpg\ncat,3,123.jpg",
        'id,label,note\n007,cat,"left, top,\nand right, too"\n010,Dog,5" wide\n123,cat,',
    ],
)
def test_a_table_is_read_whatever_it_calls_its_columns_and_files(table, text, folder):
    assert labelled(table(text, [folder])) == EXPECTED


def test_a_table_of_a_split_never_takes_another_splits_image(table, tmp_path):
    text = "id,label\n007,cat\n010,Dog"
    found = table(text, ["train", "test"], "trainLabels.csv")
    assert {path.parent.name for path in found.sources} == {"train"}
    with pytest.raises(ShotlabError, match=r'"007" could be .*test/007.jpg or .*train/007.jpg'):
        table(text, [])
    (tmp_path / "train" / "010.jpg").unlink()
    with pytest.raises(ShotlabError, match='line 3: there is no file "010"'):
        table(text, [], "trainLabels.csv")


def test_a_column_of_splits_keeps_the_held_out_images_from_the_fit(table):
    text = "id,label,Split\n007,cat,Training\n010,Dog,train\n123,cat,valid"
    assert labelled(table(text)) == {"007": "cat", "010": "Dog"}
    assert labelled(table(text, held_out=True)) == {"123": "cat"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,width,date\n007.jpg,48,May", "which column has the labels.*path, width, date"),
        ("number,label\n007,cat", "which column has the images' files.*number, label"),
        ("007,cat\n010,Dog", "no header"),
        ("id,label,split\n007,cat,train\n010,Dog,tets", 'line 3: the split is "tets"'),
        ("id,class,category\n007,cat,pet", 'named "class" and "category"'),
        ("id,cat,Dog\n007,1,0\n010,1,1", "line 3: there is a 1 under each of cat, Dog"),
        ("id,cat,Dog\n007,0,0\n010,0,1", "line 2: there is a 1 under none"),
        ("id,label\n1.23E+11,cat", 'no file "1.23E'),
        ('id,label,note\n007,cat,"blurred\n010,Dog,\n123,cat,', "line 2: a quote opens"),
        ('id,label,note\n007,cat,\n010,Dog,"\n123,cat,"', "line 3: a quote opens"),
        ('note;id;label\n"about;007;cat\n5";010;Dog', "line 2: a quote opens"),
        ('id,label,"note\n007,cat,\n010,Dog,5"\n123,cat,', "line 1: a quote opens"),
        *((f"id,label\n007,cat\n010,{x}", "line 3.*missing") for x in ("NaN", "None", "#N/A")),
    ],
)
def test_a_table_that_cannot_be_told_is_refused_with_what_is_missing(table, text, message):
    with pytest.raises(ShotlabError, match=message):
        table(text)


def test_a_missing_group_joins_no_images(table):
    assert len(set(table("id,label,group\n007,cat,nan\n010,Dog,nan").groups)) == 2


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None],
        ["a", ""],
        np.array(["a", np.nan]),
        torch.tensor([0, np.nan]),
        pd.Series(["a", pd.NA], dtype="string"),
        pd.Series(["a", None], dtype=object).map(str),
    ],
)
def test_a_missing_label_from_python_is_no_class(labels):
    images = torch.rand(2, 3, 8, 8)
    with pytest.raises(ShotlabError, match="Image 1 has no label"):
        given_examples(images, labels)
    with pytest.raises(ShotlabError, match="Image 1 has no label"):
        benchmark((images, labels))
