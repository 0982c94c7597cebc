import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from fusewise.errors import InputError
from fusewise.io.files import read_table, read_views
from fusewise.io.joining import with_views
from fusewise.table.table import Table

A, SQUARE, Y = np.arange(8.0).reshape(4, 2) + 0.5, np.arange(16.0).reshape(4, 4), np.array([1, 2, 2, 1])


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


@pytest.mark.parametrize("labels", [{"gt": Y}, {"Y": Y[:, None]}, {}])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_cell_arrays_in_either_orientation(tmp_path, turn, labels):
    cells = np.empty(2, dtype=object)
    cells[:] = [sparse.csc_array(turn(A)), turn(SQUARE)]
    savemat(tmp_path / "v.mat", {"X": cells, **labels})
    views, y = read_views(tmp_path / "v.mat")
    assert_array_equal(views["view0"].toarray(), A)
    assert_array_equal(views["view1"], SQUARE)
    assert_array_equal(y, Y if labels else None)


def test_version_7_3(tmp_path):
    with h5py.File(tmp_path / "v.mat", "w", userblock_size=512) as file:
        dense = file.create_dataset("#refs#/a", data=A.T)
        group, stored = file.create_group("#refs#/b"), sparse.csc_array(SQUARE)
        group.update(data=stored.data, ir=stored.indices.astype("u8"), jc=stored.indptr.astype("u8"))
        group.attrs["MATLAB_sparse"] = 4
        file.create_dataset("X", data=[[dense.ref], [group.ref]], dtype=h5py.ref_dtype)
        file["Y"] = Y[None].astype(float)
    views, y = read_views(tmp_path / "v.mat")
    assert_array_equal(views["view0"], A)
    assert_array_equal(views["view1"].toarray(), SQUARE)
    assert_array_equal(y, Y)


@pytest.mark.parametrize(("split", "rows"), [("train", slice(3)), ("test", slice(3, 4)), (None, slice(4))])
def test_splits_in_variables_and_in_file_names(tmp_path, split, rows):
    parts = {"x_train": A[:3], "x_test": A[3:], "y_train": Y[:3], "y_test": Y[3:]}
    savemat(tmp_path / "v.mat", parts)
    np.savez(tmp_path / "v.npz", **parts)
    for kind in ("csv", "npy"):
        (tmp_path / kind).mkdir()
    for name, part in parts.items():
        np.savetxt(tmp_path / "csv" / f"{name}.csv", part, delimiter=",")
        np.save(tmp_path / "npy" / name, part)
    for source in ("v.mat", "v.npz", "csv", "npy"):
        views, y = read_views(tmp_path / source, split=split)
        assert list(views) == ["x"]
        assert_array_equal(views["x"], A[rows])
        assert_array_equal(y, Y[rows])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"H": np.ones((2, 4, 3)), "y": Y}, "v.npz holds no feature views"),
        ({"a": A, "b": np.ones((3, 5)), "y": Y}, r"'b' in v.npz has shape \(3, 5\)"),
        ({"a": np.array([{}])}, "pickled"),
    ],
)
def test_bad_arrays_are_named(tmp_path, variables, message):
    np.savez(tmp_path / "v.npz", **variables)
    with pytest.raises(InputError, match=message):
        read_views(tmp_path / "v.npz")


@pytest.mark.parametrize("labels", ["cat\ndog\n", "label\ncat\ndog\n", "animal\ncat\ndog\n", ",0\n0,cat\n1,dog\n"])
def test_label_files_with_or_without_a_header(tmp_path, labels):
    write(tmp_path, a="0,1\n1.5,2\n3,4\n", b="5,6\n,\n", answers=labels)
    table = read_table([tmp_path / "a.csv", tmp_path / "b.csv"], label=str(tmp_path / "answers.csv"))
    assert table.column("label").tolist() == ["cat", "dog"]
    assert_array_equal(table.column("a"), [[1.5, 2], [3, 4]])
    assert_array_equal(table.column("b"), [[5, 6], [np.nan, np.nan]])


def test_files_are_joined_on_ids(tmp_path):
    write(
        tmp_path,
        a="id,f\n1,10\n2,20\n",
        b="ID;f\n3;0,5\n1;1,5\n",
        c="id,note\n2,hi\n",
        labels="id,y\n3,c\n1,a\n",
    )
    views, y = read_views(tmp_path)
    assert list(views) == ["a", "b", "note"]
    assert_array_equal(np.hstack([views["a"], views["b"]]), [[10, 1.5], [20, np.nan], [np.nan, 0.5]])
    assert (views["note"].tolist(), y.tolist()) == ([None, "hi", None], ["a", None, "c"])


def test_one_label_file_serves_both_splits(tmp_path):
    write(tmp_path, a_train="id,f\n1,1\n2,2\n", a_test="id,f\n3,3\n", labels="id,y\n3,c\n2,b\n1,a\n")
    assert [read_views(tmp_path, split=split)[1].tolist() for split in ("test", None)] == [["c"], [*"abc"]]


def test_views_that_each_carry_the_labels(tmp_path):
    views, y = read_views(write(tmp_path, a="f1,label\n1,x\n2,y\n", b="f1,label\n3,x\n4,y\n"))
    assert ({k: v.tolist() for k, v in views.items()}, y.tolist()) == (
        {"a": [[1], [2]], "b": [[3], [4]]},
        [*"xy"],
    )


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("id,f\n1,1\n1,2\n", "id,g\n1,1\n", "a.csv line 3 repeats the 'id' '1'"),
        ("id,f\ns1,1\n", "id,g\nS-1,1\n", "occurs in another file"),
        ("1,2\n3,4\n", "5,6\n", "a.csv has 2, b.csv has 1"),
        ("a_id,f\n1,1\n2,2\n", "b_id,g\n2,1\n1,2\n", "ids differ by row"),
        ("id,f,label\n1,1,x\n", "id,g,label\n1,1,y\n", "another label"),
        ("s1,0.5\ns2,1.5\n", "s2,0.1\ns1,0.2\n", "no header"),
    ],
)
def test_files_that_do_not_match_are_named(tmp_path, a, b, message):
    with pytest.raises(InputError, match=message):
        read_views(write(tmp_path, a=a, b=b))


@pytest.mark.parametrize(
    ("file", "width", "found"), [("face.csv", 5, {"face"}), ("new.csv", 5, {"face"}), ("voice.csv", 3, {"voice"})]
)
def test_a_view_is_not_filled_from_another_that_shares_its_headers(file, width, found):
    views = {"voice": ["f0", "f1", "f2"], "face": ["f0", "f1", "f2", "f3", "f4"]}
    table = Table({f"f{n}": np.ones(4) for n in range(width)}, file)
    assert with_views(table, views).columns.keys() & views.keys() == found
