"""Spreadsheets, Parquet, arrays and AnnData."""

import datetime
import gzip
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io, sparse

import extremal as ex
from extremal.core.inputs import read_input

COUNTS = np.array([[0.0, 2, 0, 1], [3, 0, 0, 5], [0, 0, 7, 0]])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_as_people_lay_it_out(tmp_path):
    rows = [
        ["Survey"],
        [],
        [None, "name", "day", "mass", "count"],
        [None, "NA", datetime.date(2024, 1, 2), 1.234, "12,5"],
        [],
        [None, "007", datetime.date(2024, 3, 4), 0, "n/a"],
    ]
    other = [["a"], [1], [5]]
    path = workbook(tmp_path / "B.XLSX", notes=[["Read me"]], birds=rows, other=other)
    table = ex.read_table(path)
    np.testing.assert_array_equal(table.values[["mass", "count"]], [[1.234, 12.5], [0, np.nan]])
    assert table.labels.to_dict("list") == {
        "name": ["NA", "007"],
        "day": ["2024-01-02", "2024-03-04"],
    }
    assert "'notes', 'other' (other sheets)" in table.describe()
    for sheet in ("other", 3):
        assert ex.read_table(path, sheet=sheet).values["a"].tolist() == [1, 5]
    with pytest.raises(ValueError, match="'notes', 'birds', 'other'"):
        ex.read_table(path, sheet="bird")


@pytest.mark.parametrize("stray", ["oops", datetime.date(2024, 3, 1), True])
def test_a_stray_cell_in_a_sheet_is_named_by_row_and_letter(tmp_path, stray):
    path = workbook(tmp_path / "b.xlsx", s=[[], [None, "a", "b"], [None, 1, 2], [None, 3, stray]])
    with pytest.raises(ValueError, match=r"row 4, column C \('b'\)"):
        ex.read_table(path)


def test_parquet_keeps_its_index_gaps_and_labels(tmp_path):
    frame = pd.DataFrame(
        {
            "a": pd.array([1, None, 3], dtype="Int64"),
            "b": np.float32([0.5, 1.5, 9]),
            "plot": pd.Categorical(["1", "2", "1"]),
            "day": pd.date_range("2024-01-01", periods=3),
        },
        index=pd.Index([30, 10, 20], name="bird"),
    )
    frame.to_parquet(tmp_path / "t.parquet")
    table = ex.read_table(tmp_path / "t.parquet")
    np.testing.assert_array_equal(table.values, [[1, 0.5], [np.nan, 1.5], [3, 9]])
    assert set(table.labels) == {"bird", "plot", "day"}
    assert table.row_names.tolist() == ["30", "10", "20"]


def test_an_absent_extra_says_how_to_install_it(tmp_path, monkeypatch):
    (tmp_path / "t.parquet").touch()
    monkeypatch.setitem(sys.modules, "pyarrow.dataset", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[parquet\]"'):
        ex.read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "u2"])
def test_an_array_with_a_column_of_weights(tmp_path, dtype):
    np.save(tmp_path / "a.npy", COUNTS.astype(dtype))
    data = read_input(ex.read_table(tmp_path / "a.npy", weights="x3", exclude=1))
    assert data.names == ["x1", "x2"]
    np.testing.assert_array_equal(data.rows.take(np.arange(3)), COUNTS[:, 1:3])
    assert data.rows.collect(lambda block: block.weights).tolist() == [1, 5, 0]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("bands_first", [False, True])
def test_an_image_becomes_one_row_per_pixel(tmp_path, order, bands_first):
    cube = np.arange(24.0).reshape(2, 3, 4)
    stored = cube.transpose(2, 0, 1) if bands_first else cube
    np.save(tmp_path / "a.npy", stored.copy(order))
    table = ex.read_table(tmp_path / "a.npy", transpose=bands_first)
    np.testing.assert_array_equal(table.values.to_numpy().reshape(*table.image_shape, -1), cube)


def test_matrix_market_reaches_the_estimators_sparse(tmp_path):
    io.mmwrite(tmp_path / "m.mtx", sparse.coo_array(COUNTS))
    for transpose, expected in ((False, COUNTS), (True, COUNTS.T)):
        table = ex.read_table(tmp_path / "m.mtx", transpose=transpose)
        np.testing.assert_array_equal(table.values, expected)
        matrix = read_input(table).rows.matrix
        assert matrix.nnz == 5
        np.testing.assert_array_equal(matrix.toarray(), expected)


@pytest.mark.parametrize("transpose", [False, True])
def test_a_10x_matrix_has_one_row_per_cell(tmp_path, transpose):
    with gzip.open(tmp_path / "matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, sparse.coo_array(COUNTS.T.astype(int)))
    (tmp_path / "barcodes.tsv").write_text("AA\nAC\nAG\n")
    (tmp_path / "features.tsv.gz").write_bytes(gzip.compress(b"1\tCD4\n2\tMT-1\n3\tCD4\n4\tB\n"))
    data = read_input(
        ex.read_table(tmp_path / "matrix.mtx.gz", exclude="MT-*", transpose=transpose)
    )
    assert (data.names, list(data.labels)) == (["CD4", "CD4-1", "B"], ["AA", "AC", "AG"])
    np.testing.assert_array_equal(data.rows.matrix.toarray(), COUNTS[:, [0, 2, 3]])


def test_a_matrix_too_large_for_memory_is_refused_from_its_header(tmp_path):
    path = tmp_path / "m.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n9000000 90000 500000000000\n")
    with pytest.raises(ValueError, match=r"would need 24\.0 TB"):
        ex.read_table(path)


def test_anndata_gives_a_layer_or_an_embedding_with_obs_as_labels(tmp_path):
    anndata = pytest.importorskip("anndata")
    path = tmp_path / "cells.h5ad"
    anndata.AnnData(
        sparse.csr_matrix(COUNTS, dtype=np.float32),
        obs=pd.DataFrame({"type": ["T", "B", "T"], "w": [1, 2, 3]}, index=["c1", "c2", "c3"]),
        var=pd.DataFrame(index=list("abcd")),
        layers={"twice": 2 * COUNTS},
        obsm={"X_pca": COUNTS[:, :2]},
    ).write_h5ad(path)

    table = ex.read_table(path, label="type", weights="w")
    data = read_input(table, columns=["d", "a"])
    assert (table.labels.columns[0], list(data.labels)) == ("type", ["c1", "c2", "c3"])
    assert table.weights.tolist() == [1, 2, 3]
    np.testing.assert_array_equal(data.rows.matrix.toarray(), COUNTS[:, [3, 0]])
    np.testing.assert_array_equal(ex.read_table(path, layer="twice").values, 2 * COUNTS)
    embedded = ex.read_table(path, embedding="pca").values
    assert embedded.to_dict("list") == {"pca1": [0, 3, 0], "pca2": [2, 0, 0]}
    with pytest.raises(ValueError, match=r"twice.*X_pca"):
        ex.read_table(path, layer="counts")


@pytest.mark.parametrize("content", [b"", b"not this format at all"])
@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "mtx", "h5ad"])
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    if suffix == "h5ad":
        pytest.importorskip("anndata")
    (tmp_path / f"t.{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=f"Cannot read t.{suffix}"):
        ex.read_table(tmp_path / f"t.{suffix}")
