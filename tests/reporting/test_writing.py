import csv
import re

import numpy as np
import pandas as pd
import pytest

from extremal.files.writing import atomic_write, write_csv

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\t=1", "a;=1+1", 'a;"=1', "a\n=1", "＝1"]


def write(path, content, **options):
    with atomic_write(path, **options) as file:
        file.write(content)


def test_an_existing_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "new" / "result"
    write(path, b"first")
    path.chmod(0o600)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(path, b"second")
    assert path.read_bytes() == b"first"

    write(path, b"second", overwrite=True)

    assert path.read_bytes() == b"second"
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result"
    path.write_bytes(b"old")
    with pytest.raises(TypeError):
        write(path, "not bytes", overwrite=True)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_appears_during_the_write_is_kept(tmp_path):
    path = tmp_path / "result"
    with pytest.raises(FileExistsError), atomic_write(path):
        path.write_bytes(b"theirs")
    assert path.read_bytes() == b"theirs"


def test_a_folder_is_not_a_file_name(tmp_path):
    with pytest.raises(ValueError, match="folder"):
        write(tmp_path, b"", overwrite=True)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_no_cell_starts_a_formula_under_any_separator(tmp_path, separator, dtype):
    frame = pd.DataFrame(dict.fromkeys(FORMULAS, FORMULAS), dtype=dtype)
    frame.index = pd.MultiIndex.from_arrays([FORMULAS, FORMULAS], names=["=a", "@b"])
    write_csv(frame, tmp_path / "t.csv")

    with open(tmp_path / "t.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]

    assert len(cells) > len(FORMULAS)
    assert not [cell for cell in cells if re.match(r"\s*[-=+@＝]", cell)]


def test_numbers_and_ordinary_text_read_back_unchanged(tmp_path):
    frame = pd.DataFrame(
        {
            "x": [-1 / 3, np.nan, 1e-300],
            "n": [-1, 0, 2**62],
            "flag": [True, False, True],
            "name": ['say "hi", twice', "Zürich", "a-b"],
        }
    ).rename_axis("row")
    write_csv(frame, tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv", index_col=0, float_precision="round_trip")
    pd.testing.assert_frame_equal(back, frame, check_exact=True, check_index_type=False)


def test_numbers_stay_numbers_in_any_kind_of_column(tmp_path):
    frame = pd.DataFrame(
        {
            "mixed": [-1.5, "=x"],
            "nullable": pd.array([-2, None], dtype="Int64"),
            "single": np.float32([-0.1, np.nan]),
            "sparse": pd.arrays.SparseArray([0.0, -3.0], fill_value=0.0),
        }
    )
    write_csv(frame, tmp_path / "t.csv", index=False)
    assert (tmp_path / "t.csv").read_text().splitlines()[1:] == ["-1.5,-2,-0.1,0.0", "'=x,,,-3.0"]
