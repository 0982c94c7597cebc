import csv
import os

import pandas as pd
import pytest

from fusewise.errors import InputError
from fusewise.io.atomic import check_output, replacing
from fusewise.io.output import write_csv


def test_formulas_become_text_and_numbers_stay(tmp_path):
    cells = ["=1+1", "@a", "-1+2", " =x", "-1", "+2.5", "a\r=b", "é"]
    write_csv([pd.DataFrame({"=h": cells, "n": -1})] * 2, tmp_path / "new" / "out.csv")
    with (tmp_path / "new" / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    safe = ["'=1+1", "'@a", "'-1+2", "' =x", "-1", "+2.5", "a\n=b", "é"]
    assert (header, rows) == (["'=h", "n"], [[cell, "-1"] for cell in safe] * 2)


def test_standard_output(capsys):
    write_csv([pd.DataFrame({"a": [1]})], None)
    assert capsys.readouterr().out == "a\n1\n"


def test_an_interruption_leaves_the_old_file(tmp_path):
    def frames():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    (out := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_csv(frames(), out)
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_links_modes_and_pipes_survive(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)
    with pytest.raises(InputError, match="would replace the input"):
        check_output(link, [real])
    os.mkfifo(pipe := tmp_path / "pipe")
    with replacing(pipe) as target:
        assert target == pipe
    assert pipe.is_fifo()


def test_folders_and_their_input_files_are_refused(tmp_path):
    (view := tmp_path / "view.csv").touch()
    check_output(tmp_path / "new.csv", [tmp_path, view])
    for path, message in ((tmp_path, "is a folder"), (view, "would replace")):
        with pytest.raises(InputError, match=message):
            check_output(path, [tmp_path])
