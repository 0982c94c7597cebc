import csv
import gzip
import json
import subprocess
import sys
import tracemalloc
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusewise.errors import InputError
from fusewise.io.files import read_table, stream_table
from fusewise.table.values import number_format, to_numbers

CLEAN = 'text,code,label\n"Très bon, café",007,NA\n"two\nlines",,b\n'
CELLS = {"text": ["Très bon, café", "two\nlines"], "code": ["007", None], "label": ["NA", "b"]}
SAVED = {
    "clean": CLEAN.encode(),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    "semicolons": 'text;code;label\r\nTrès bon, café;007;NA\r\n"two\nlines";;b'.encode(),
    "spaced": 'code, text, label\n007, "Très bon, café", NA\n, "two\nlines", b\n'.encode(),
    "sep line": f"sep=,\n{CLEAN}".encode(),
    "titles": f"Report\nExported:,today\n\n{CLEAN}".encode(),
    "padded title": f"Report,,\n,,\n{CLEAN},,\n\n".encode(),
    "trailing separators": 'text,code,label,\n"Très bon, café",007,NA,\n"two\nlines",,b,\n'.encode(),
    "total row": f"{CLEAN}Total,7,\n".encode(),
    "repeated header": f"{CLEAN}text,code,label\n".encode(),
}


def cells(path, **options):
    return {name: column.tolist() for name, column in read_table([path], **options).columns.items()}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("way", SAVED)
def test_ways_to_save_a_table(saved, way):
    assert cells(saved(SAVED[way])) == CELLS


def test_gzip_long_cells_one_column_and_a_late_accent(saved):
    assert cells(saved(gzip.compress(CLEAN.encode()), "t.csv.gz")) == CELLS
    assert cells(saved('text\none; two\n""\nthree\n')) == {"text": ["one; two", None, "three"]}
    long = "word " * 100_000
    assert cells(saved(f"a,b\n{long},1\ntrès bon café,2\n".encode("cp1252")))["a"] == [long, "très bon café"]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(st.lists(st.text('ab1,;|"\n é', min_size=1).filter(str.strip), min_size=3, max_size=3), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["x", "y", "z"], *rows])
    assert cells(path) == dict(zip("xyz", map(list, zip(*rows))))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'a,b\n"x\ny",1\none, two,3\nz,4\n', "t.csv line 4 has 3 cells"),
        ("t.csv", "a,b,c\nx,1,2\ny,3\n", "t.csv line 3 has 2 cells"),
        ("t.csv", 'a,b\nx,1\n"open,2\nz,3\n', "t.csv line 3 has a broken quote"),
        ("t.csv", "", "t.csv is empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "y,x,y\na,b,a\n", "two columns named 'y'"),
        ("t.jsonl", '{"a": 1}\n{"a":\n', "t.jsonl line 2"),
        *((f"t.{kind}", "damaged", f"t.{kind}") for kind in ("xlsx", "parquet", "mat", "npz")),
    ],
)
def test_bad_files_are_named(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table([saved(content, name)], label="y")


def test_a_category_named_total_is_kept(saved):
    assert cells(saved("brand,n\nTotal,1\nShell,2\nTotal,3\n"))["n"] == ["1", "2", "3"]


def test_a_mistyped_file_name(saved):
    with pytest.raises(InputError, match=r"Did you mean 'train\.csv'"):
        read_table([saved(CLEAN, "train.csv").with_name("trian.csv")])


def test_other_columns_settle_the_decimal_mark(saved):
    table = read_table([saved("a;b\n1.234;0,5\n")])
    assert to_numbers(table, "a", number_format(table, "a")).values.tolist() == [1234]


def test_workbook(tmp_path):
    book, when = openpyxl.Workbook(), datetime(2024, 1, 2, 3)
    for row in (["Report"], [], [None, "code", 2024, "label"], [None, "007", when, 1], [None, 2.5]):
        book.active.append(row)
    book.active.merge_cells("D4:D5")
    book.create_sheet("Cover", 0).append(["Notes"])
    book.save(path := tmp_path / "t.xlsx")
    assert cells(path) == {"code": ["007", 2.5], "2024": [when, None], "label": [1, 1]}
    assert read_table([path]).where(1) == "t.xlsx row 5"


def test_open_document_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{(cell * 2).format(*row)}</table:table-row>" for row in ("ab", "xy"))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert cells(tmp_path / "t.ods") == {"a": ["x"], "b": ["y"]}


def test_parquet_as_hugging_face_writes_it(tmp_path):
    image = [{"bytes": b"png", "path": "a.png"}, {"bytes": None, "path": "b.png"}, None]
    info = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}}}
    columns = {"image": image, "v": [[1.0, 2.0], None, [3.0, 4.0]], "label": [1, 0, -1]}
    pq.write_table(pa.table(columns, metadata={"huggingface": json.dumps(info)}), tmp_path / "t.parquet")
    read = cells(tmp_path / "t.parquet")
    assert (read["image"], read["label"]) == ([b"png", "b.png", None], ["dog", "cat", None])
    assert (read["v"][0].tolist(), read["v"][1]) == ([1, 2], None)


def test_every_part_of_json_lines_has_every_key(saved):
    first, second = stream_table([saved('{"a": 1}\n\n{"b": [2]}\n', "t.jsonl")], rows=1)
    assert (first.column("b").tolist(), second.column("b").tolist()) == ([None], [[2]])
    assert second.where(0) == "t.jsonl line 3"


def test_streaming_holds_a_small_part_of_the_file(saved):
    path = saved("text,n\n" + f"{'word ' * 200},1\n" * 20_000)
    next(stream_table([path], rows=100))  # imports are not the reader's memory
    tracemalloc.start()
    rows = sum(map(len, stream_table([path], rows=100)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 20_000
    assert peak < path.stat().st_size / 4


def test_files_with_the_same_header_continue_each_other(saved):
    table = read_table([saved("t,y\na,0\n", "a.csv"), saved("y,t\n1,b\n", "b.csv")], label="y")
    assert (table.column("t").tolist(), table.where(1)) == (["a", "b"], "b.csv line 2")


def test_a_plain_csv_loads_no_library_of_another_format(saved):
    script = "import sys; from fusewise.io.files import read_table; read_table(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, saved("a,b\n1,x\n")]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "fusewise.io.readers.delimited" in loaded
    assert not loaded & {"scipy", "h5py", "chardet", "python_calamine", "pyarrow.parquet", "sklearn", "torch"}
