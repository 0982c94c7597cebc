"""Each way to save a table gives the same cells, or a message that says what to do."""

import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusewise.errors import InputError
from fusewise.io.files import read_table
from fusewise.io.output import write_csv

CELLS = {"text": ["très bon", "007", None, "x"], "size": [1.5, None, 3.5, 4.5], "label": ["a", "b", "a", "b"]}
FRAME = pd.DataFrame(CELLS)
CSV, CSV_CELLS = "a,b\nx,1\ny,2\n", {"a": ["x", "y"], "b": ["1", "2"]}


def cells(path):
    columns = read_table([path]).columns
    return {name: [None if pd.isna(cell) is True else cell for cell in column] for name, column in columns.items()}


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("index", [range(4), [7, 2, 9, 4], list("pqrs")], ids=["plain", "shuffled", "named"])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_in_every_orient(tmp_path, orient, index, indent):
    FRAME.set_axis(index).to_json(path := tmp_path / "t.json", orient=orient, indent=indent)
    read = cells(path)
    saved_index = [] if orient == "records" or index == range(4) else list(map(str, index))
    assert list(map(str, read.pop("Unnamed: 0", []))) == saved_index
    assert read == CELLS


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ([["x", 1], ["y", 2]], {"0": ["x", "y"], "1": [1, 2]}),
        (CELLS, CELLS),
        ({"count": 1, "results": [{"a": 1}]}, {"a": [1]}),
        ({"a": 1, "b": "x"}, {"a": [1], "b": ["x"]}),
        ({"a": [1, 2], "b": [3, 4]}, {"a": [[1, 2]], "b": [[3, 4]]}),
        ({"meta": {"size": 1}}, {"meta": [{"size": 1}]}),
        ({"a": {"0": 1}}, {"a": [1]}),
    ],
)
def test_other_json_documents(tmp_path, document, expected):
    (path := tmp_path / "t.json").write_text(json.dumps(document))
    assert cells(path) == expected


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip", "tar", "tar.gz"])
def test_compressed_as_pandas_writes_it(tmp_path, ending):
    FRAME[["text", "label"]].to_csv(table := tmp_path / f"t.csv.{ending}", index=False, encoding="cp1252")
    FRAME.to_json(lines := tmp_path / f"t.json.{ending}", orient="records", lines=True)
    assert (cells(table), cells(lines)) == ({"text": CELLS["text"], "label": CELLS["label"]}, CELLS)


def test_zstandard(tmp_path):
    with pa.output_stream(path := tmp_path / "t.csv.zst") as file:
        file.write(CSV.encode())
    assert cells(path) == CSV_CELLS


def test_an_archive_holds_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "Archive.zip", "w") as archive:
        for name, content in {"__MACOSX/d/._t.jsonl": "\0", "README.md": "About", "d/t.jsonl": '{"a": 1}'}.items():
            archive.writestr(name, content)
    assert cells(path) == {"a": [1]}
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("test.csv", CSV)
    with pytest.raises(InputError, match=r"holds 2 files.*Unpack it"):
        cells(path)


def test_an_archive_beside_its_unpacked_table_is_not_read_twice(tmp_path):
    for name in ("t.csv", "t.csv.zip"):
        FRAME.to_csv(tmp_path / name, index=False)
    assert cells(tmp_path)["label"] == CELLS["label"]


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_files_and_streams(tmp_path, new_writer):
    table = pa.Table.from_pandas(FRAME.set_axis([7, 2, 9, 4]))
    with new_writer(path := tmp_path / "t.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=3)
    assert (cells(path), read_table([path]).where(3)) == (CELLS, "t.arrow row 4")


def test_feather(tmp_path):
    FRAME.to_feather(tmp_path / "t.feather")
    assert cells(tmp_path / "t.feather") == CELLS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.arff", b"@relation r\n@data\n1,2\n", "not read.*CSV.*Parquet"),
        ("t.dta", b"<stata_dta>", "not read.*CSV.*Parquet"),
        ("t.png", b"\x89PNG\r\n\x1a\n" + bytes(range(32)) * 9, "not a text file.*CSV.*Parquet"),
        ("t.parquet.gz", b"", "Unpack it"),
        ("t.zip", b"damaged", r"Cannot read .*t\.zip"),
        ("t.json", b'[{"a": 1},\n{"a": }]', "line 2 is not valid JSON"),
        ("t.json", b"[1, 2]", "holds no table"),
        ("t.json", b"[]", "no rows"),
    ],
)
def test_what_is_not_read_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        cells(tmp_path / name)


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        *(("cp1252", [text]) for text in ["£12.50", "-£5", "12 £", "¥120", "2½", "5 m³", "12°C", "5µm", "€5", "in £m"]),
        ("cp1252", ["José", "Zoë", "£7"]),
        ("cp1250", ["Łódź", "Ł. Kowalski", "Wrocław", "12°C"]),
        ("cp1251", ["Москва", "Привет"]),
        ("cp932", ["良い", "悪い"]),
        ("gbk", ["北京", "上海"]),
        ("cp949", ["서울"]),
        ("cp1252", ["città", "où"]),
        ("cp1252", ["à la carte", "ÉCOLE"]),
        ("gb18030", ["男", "女", "北京，上海"]),
        *((encoding, ["£5", "12°C"]) for encoding in ["utf-8", "utf-16", "utf-16-le"]),
    ],
)
def test_symbols_do_not_mislead_the_choice_of_encoding(tmp_path, encoding, texts):
    (tmp_path / "t.csv").write_bytes("".join(f"{text},a\n" for text in ["x", *texts * 20]).encode(encoding))
    assert cells(tmp_path / "t.csv")["x"] == texts * 20


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Measures,,Outcome\nsize,weight,kind\n1,2,a\n3,4,b", ["size", "weight", "kind"]),
        ("Id,Left,Left,Right,Right\n,x,y,x,z\np,1,2,3,4\nq,1,2,3,4", ["Id", "Left.x", "y", "Right.x", "z"]),
        ("All,All,All\nMeasures,,Outcome\nsize,weight,kind\n1,2,a\n3,4,b", ["size", "weight", "kind"]),
        ("Post,,Outcome\ntitle,body,label\np,q,a\nr,s,b", ["title", "body", "label"]),
        ("a,a,b\np,q,r\ns,t,u", ["a", "a.1", "b"]),
        ("a,,b\nunknown,q,r\n1,t,u", ["a", "Unnamed: 1", "b"]),
    ],
)
def test_a_band_of_groups_above_the_header(tmp_path, text, names):
    (tmp_path / "t.csv").write_text(text)
    table = read_table([tmp_path / "t.csv"])
    assert (list(table.columns), len(table)) == (names, 2)


def test_a_merged_band_in_a_workbook_of_words(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Report"], ["Post", None, "Mood"], ["title", "body"], ["p", "q", "glad"]):
        book.active.append(row)
    book.active.merge_cells("A2:B2")
    book.active.merge_cells("C2:C3")
    book.save(path := tmp_path / "t.xlsx")
    assert cells(path) == {"title": ["p"], "body": ["q"], "Mood": ["glad"]}


def test_a_guard_after_a_space_is_removed_too(tmp_path):
    (tmp_path / "t.csv").write_text("a, b\nx, '+ve\n")
    assert cells(tmp_path / "t.csv")["b"] == [" +ve"]


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.text("=+-@a1 ,", min_size=1).filter(str.strip), min_size=1))
def test_our_own_output_is_read_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "own.csv"
    columns = {"+h": [*texts, "'@a b'"], "n": ["a"] * (len(texts) + 1)}
    write_csv([pd.DataFrame(columns)], path)
    assert cells(path) == columns
