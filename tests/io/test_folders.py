"""A folder with a subfolder for each class."""

from pathlib import Path

import pytest

from fusewise.errors import InputError
from fusewise.io.atomic import check_output
from fusewise.io.files import read_table, stream_table


@pytest.fixture
def folder(tmp_path, monkeypatch):
    def make(names, content=b""):
        for name in names.split():
            Path("d", name).parent.mkdir(parents=True, exist_ok=True)
            Path("d", name).write_bytes(content)
        return Path("d")

    monkeypatch.chdir(tmp_path)
    return make


def rows(*paths, split=None):
    table = read_table(paths, split=split)
    labels = table.column("label") if table.find("label") else [None] * len(table)
    return [(Path(file).name, label) for file, label in zip(table.column("file"), labels)]


@pytest.mark.parametrize(
    ("names", "split", "expected"),
    [
        (
            "a/10.png a/2.png b/x/3.png a/.DS_Store README.md",
            "train",
            [("2.png", "a"), ("10.png", "a"), ("3.png", "b")],
        ),
        ("car/1.wav train/2.wav", "train", [("1.wav", "car"), ("2.wav", "train")]),
        ("train/a/1.mp4 val/a/2.mp4 test/a/3.mp4", "train", [("1.mp4", "a")]),
        ("train/a/1.mp4 val/a/2.mp4 test/3.mp4", "test", [("3.mp4", None)]),
        ("set/Training/a/1.png set/valid/b/2.png set/extra/3.png", "test", [("2.png", "b")]),
        ("train/train/a/1.png test/test/b/2.png", None, [("2.png", "b"), ("1.png", "a")]),
        ("train/a/1.png eval/a/2.png", "train", [("1.png", "a")]),
        ("train/a/1.png eval/a/2.png", "test", [("2.png", "a")]),
        ("TrainSet/a/1.png TestSet/b/2.png", "test", [("2.png", "b")]),
        ("train/a/1.png test1/2.png", "test", [("2.png", None)]),
        ("train/a/1.png train/b/2.png unlabelled/3.png", "train", [("1.png", "a"), ("2.png", "b")]),
        ("car/red/1.png train/red/2.png", "train", [("1.png", "car"), ("2.png", "train")]),
        ("a/train/1.png a/test/2.png b/train/3.png b/test/4.png", "train", [("1.png", "a"), ("3.png", "b")]),
        ("a/train/1.png a/test/2.png b/train/3.png b/test/4.png", "test", [("2.png", "a"), ("4.png", "b")]),
        ("license/1.png visa/2.png LICENSE.txt", "train", [("1.png", "license"), ("2.png", "visa")]),
        ("1.png 2.png", "test", [("1.png", None), ("2.png", None)]),
    ],
)
def test_layouts(folder, names, split, expected):
    assert rows(folder(names), split=split) == expected


def test_folders_that_are_named_one_by_one(folder):
    root = folder("a/1.png b/2.png train/a/3.png test/a/4.png")
    assert rows(root / "a", root / "b") == [("1.png", "a"), ("2.png", "b")]
    with pytest.warns(UserWarning, match="Not training on test"):
        assert rows(root / "train", root / "test", split="train") == [("3.png", "a")]


def test_annotations_are_no_rows(folder):
    with pytest.warns(UserWarning, match="Passed over 3 file"):
        assert rows(folder("a/1.png a/1.txt a/classes.txt a/Thumbs.db")) == [("1.png", "a")]


def test_texts_are_read_in_parts_and_never_replaced(folder):
    root = folder("pos/1.txt neg/2.txt", "Très bon\r\n".encode("utf-16"))
    first, second = stream_table([root], rows=1)
    assert {name: cells[0] for name, cells in second.columns.items()} == {
        "path": "d/pos/1.txt",
        "text": "Très bon",
        "label": "pos",
    }
    assert (first.id_column, first.column("label")[0]) == ("path", "neg")
    with pytest.raises(InputError, match="would replace"):
        check_output(root / "pos" / "1.txt", [root])


def test_tables_in_split_folders(folder):
    root = folder("train/part.csv", b"x,label\np,a\n")
    folder("test/part.csv", b"x,label\nq,b\n")
    assert [read_table([root], split=split).column("x").tolist() for split in ("train", "test", None)] == [
        ["p"],
        ["q"],
        ["q", "p"],
    ]


def test_an_empty_folder_is_refused(folder):
    with pytest.raises(InputError, match="holds no tables, views or media"):
        read_table([folder("a/.keep")])


def test_files_without_a_suffix_are_media_or_texts_by_their_content(folder):
    assert rows(folder("cat/1 dog/2", b"\xff\xd8\xff\xe0\0\x10JFIF\0")) == [("1", "cat"), ("2", "dog")]
    assert read_table([folder("cat/1 dog/2", "miaow".encode("utf-16"))]).column("text").tolist() == ["miaow"] * 2
