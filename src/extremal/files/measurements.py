"""Sort the columns of a grid into measurements and labels, or say which cell is in the way."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.table import Table, counted
from ..core.types import Matrix, Vector
from .cells import EITHER_WAY, TRUTH, Kind, Reading, as_text, kind_of, tidy
from .choice import Choice, choose_columns, distinct_names, fill_names
from .grid import Grid, text_columns, transposed, trimmed
from .options import Options, listed, option

_IDENTIFIER = re.compile(r"(?i:(?:.*[ ._-])?id|id[ ._-].*)|.*[a-z]I[Dd]")
_COUNTER = re.compile(
    r"(?i:index|idx|#|n[°º]|(?:row|line|obs|sample|subject|case|record)?[ ._]?"
    r"(?:no|nr|num|number|names?)?\.?)|X"
)
# What pandas and R call an index that they have read as a column and written again.
_OLD_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1")
_DATE = re.compile(r"date|datum|fecha|datetime|timestamp", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(median|sd|se|std|min|max|n|count):?", re.IGNORECASE)
_MOST_SUMMARY_ROWS = 6
# A shorter column may count 1, 2, 3 by chance, so its name must agree.
_SURELY_COUNTING = 8


def table_from_grid(grid: Grid, options: Options) -> Table:
    """The table in a grid. Its `source` holds only the details of how it was read."""
    grid = trimmed(grid)
    if options.transpose:
        grid, options = transposed(grid, options)
    numbers, readings = _read_numbers(grid)
    if (end := _end_of_data(grid, numbers, readings)) < len(numbers):
        grid = grid.without_rows(list(range(end, len(numbers))), "totals")
        numbers, readings = _read_numbers(grid)
    if not len(numbers):
        raise ValueError("It has no rows of data. Check the export that made it.")
    names = fill_names(grid.names)
    choice = choose_columns(names, options)
    reasons = _sort_columns(grid, numbers, readings, choice, bool(options.columns))
    used = [j for j in choice.candidates if j not in reasons]
    set_aside = grid.set_aside + _remarks(names, reasons)
    if not used:
        raise ValueError(
            f"No column of numbers is left to analyse. Set aside: {'; '.join(set_aside)}. "
            f"Check {option('separator')}, {option('header')} and {option('columns')}."
        )
    in_a_row = used == list(range(used[0], used[-1] + 1))
    values = numbers[:, used[0] : used[-1] + 1] if in_a_row else numbers[:, used]
    _check_names(grid, used)
    gaps = _count_gaps(grid, values, used)
    weights = None if choice.weights is None else _weights(grid, numbers, choice.weights)
    # The first label that tells the rows apart names them, so the user's choice leads.
    leading = {
        j for j, why in reasons.items() if why == "text" or (why == "labels" and grid.names[j])
    }
    others = sorted(set(reasons) - set(choice.labels), key=lambda j: (j not in leading, j))
    others = [j for j in choice.labels + others if reasons[j] != "empty"]
    labels = {
        name: _label(grid.cells.iloc[:, j], numbers[:, j], readings.get(j), reasons[j])
        for name, j in zip(distinct_names([names[j] for j in others]), others, strict=True)
    }
    return Table(
        pd.DataFrame(values, columns=[names[j] for j in used], copy=False),
        pd.DataFrame(labels, index=pd.RangeIndex(len(values))),
        weights,
        source=", ".join(grid.details + [counted(gaps, "missing cell")] * bool(gaps)),
        set_aside=tuple(set_aside),
    )


def _read_numbers(grid: Grid) -> tuple[Matrix, dict[int, Reading]]:
    """Every cell as a number or NaN, and the readings of the columns that were not numeric."""
    readings = {j: grid.notation.read(grid.cells.iloc[:, j]) for j in text_columns(grid.cells)}
    numbers = np.empty(grid.cells.shape, order="F")
    for j, (_, column) in enumerate(grid.cells.items()):
        numbers[:, j] = readings[j].numbers if j in readings else column.to_numpy()
    for spelling in grid.notation.missing:
        if (code := replace(grid.notation, missing=()).number(spelling)) is not None:
            numbers[numbers == code] = np.nan
    return numbers, readings


def _end_of_data(grid: Grid, numbers: Matrix, readings: dict[int, Reading]) -> int:
    """Where the totals begin: they must add up, and be so labelled or add up exactly."""
    end = n_rows = len(numbers)
    for row in range(n_rows - 1, max(n_rows - 1 - _MOST_SUMMARY_ROWS, 1), -1):
        words = {j: grid.cells.iat[row, j] for j, read in readings.items() if read.words[row]}
        titles = [j for j, word in words.items() if _TOTAL.fullmatch(str(word).strip())]
        # "average" may be a grade that other rows have too.
        if titles and (grid.cells.iloc[:, titles[0]] == words[titles[0]]).sum() == 1:
            end = row if _is_total_or_mean(numbers[row], numbers[:row]) else end
        elif not words and row == n_rows - 1:
            return row if _is_exact_sum(numbers[row], numbers[:row]) else end
        elif not any(_STATISTIC.fullmatch(str(word).strip()) for word in words.values()):
            break
    return end


def _is_total_or_mean(row: Vector, above: Matrix) -> bool:
    """Whether half the cells of a row are, but for rounding, the sums or means of those above."""
    present, filled = np.isfinite(above), np.isfinite(row)
    sums, row = above.sum(axis=0, where=present)[filled], row[filled]
    agree = np.isclose([row, row * present.sum(axis=0)[filled]], sums, rtol=0.02, atol=0)
    return bool(filled.any() and agree.any(axis=0).mean() >= 0.5)


def _is_exact_sum(row: Vector, above: Matrix) -> bool:
    """Whether a row is the sum of those above, in too many cells for that to be chance."""
    terms = 0
    for j in np.flatnonzero(np.isfinite(row)):
        column = above[np.isfinite(above[:, j]), j]
        if not np.isclose(row[j], column.sum(), rtol=1e-9, atol=0):
            return False
        terms += int(np.count_nonzero(column) > 3)
    return terms > 1


def _sort_columns(
    grid: Grid, numbers: Matrix, readings: dict[int, Reading], choice: Choice, chosen: bool
) -> dict[int, str]:
    """Why each column that is not analysed is set aside. Fills in true and false as 1 and 0."""
    reasons = dict.fromkeys(range(len(grid.names)), "left out")
    reasons |= dict.fromkeys(choice.labels, "labels")
    if choice.weights is not None:
        reasons[choice.weights] = "weights"
    empty = np.isnan(numbers[0])
    empty[empty] = np.isnan(numbers[:, empty]).all(axis=0)
    strays = []
    for j in choice.candidates:
        reading, reason = readings.get(j), None
        if reading is not None and reading.words.any():
            if chosen and (truth := _truth(grid.cells.iloc[:, j], reading)) is not None:
                numbers[:, j] = truth
            elif j not in choice.named and (
                reading.is_text or _is_index(grid, j) or _IDENTIFIER.fullmatch(grid.names[j])
            ):
                reason = "text"
            else:
                strays.append((int(reading.words.argmax()), j))
        elif j not in choice.named:
            reason = "empty" if empty[j] else _why_no_measurement(grid, j, numbers[:, j], reading)
        if reason is None:
            del reasons[j]
        else:
            reasons[j] = reason
        if reason is None and not chosen and not grid.names[j] and any(grid.names[1:]):
            raise ValueError(
                f"There are numbers but no name in {grid.name_column(j)}. Name it in the file, "
                f"or leave it out with {option('exclude', f'x{j}')}."
            )
    if strays:
        raise _stray_word(grid, *min(strays))
    return reasons


def _is_index(grid: Grid, column: int) -> bool:
    """Whether the file itself marks a column as one that names or groups the rows."""
    name = grid.names[column]
    unnamed = column == 0 and not name and any(grid.names)
    declared = unnamed or grid.cells.columns[column] in grid.declared_labels
    return bool(_OLD_INDEX.fullmatch(name)) or (declared and not grid.transposed)


def _why_no_measurement(grid: Grid, j: int, numbers: Vector, reading: Reading | None) -> str | None:
    name = grid.names[j]
    if _is_index(grid, j):
        return "labels"
    if _DATE.fullmatch(name):
        return "dates"
    if reading is not None and _is_whole(numbers) and _holds_codes(grid.cells.iloc[:, j]):
        return "identifiers"
    if _IDENTIFIER.fullmatch(name) and _is_whole(numbers):
        return "identifiers"
    n_rows, first = len(numbers), float(numbers[0])
    counting = n_rows > 1 and float(numbers[-1]) - first == n_rows - 1
    counting = counting and np.array_equal(numbers, first + np.arange(n_rows))
    if name and _COUNTER.fullmatch(name) and _is_whole(numbers):
        # A filter or a sort leaves gaps in a count, but X may be a coordinate and NO a gas.
        distinct = j == 0 and name not in ("X", "NO") and len(np.unique(numbers)) == n_rows > 1
        return "row numbers" if counting or distinct else None
    return "row numbers" if counting and first in (0, 1) and n_rows >= _SURELY_COUNTING else None


def _is_whole(numbers: Vector) -> bool:
    return np.array_equal(numbers, np.trunc(numbers), equal_nan=True)


def _holds_codes(column: Any) -> bool:
    """Whether numbers are padded with zeros to one length."""
    cells = [as_text(cell).strip() for cell in column.dropna().unique()]
    return any(map(is_code, cells)) and len({len(c) for c in cells if c.isdecimal()}) == 1


def is_code(cell: object) -> bool:
    """Whether a cell is digits with a leading zero, like 007."""
    return isinstance(cell, str) and re.fullmatch(r"\s*0\d+\s*", cell) is not None


def _truth(column: Any, reading: Reading) -> Vector | None:
    """True and false as 1 and 0, if the column holds no other words."""
    words = [TRUTH.get(str(cell).strip().lower()) for cell in column[reading.words]]
    if None in words:
        return None
    numbers = reading.numbers.copy()
    numbers[reading.words] = words
    return numbers


def _stray_word(grid: Grid, row: int, column: int) -> ValueError:
    cell = tidy(str(grid.cells.iat[row, column]))
    found = f"{cell[:40]!r} in {grid.name_cell(row, column)}"
    if not grid.notation.settled and EITHER_WAY.fullmatch(cell.strip("%$€£¥ ")):
        return ValueError(
            f"{found} may have decimals or thousands. Give the file's decimal mark: "
            f"{option('decimal', '.')} or {option('decimal', ',')}."
        )
    remedies = ["Correct the cell"]
    if kind_of(cell) is Kind.NUMBER and {".", ","} - {grid.notation.decimal} & set(cell):
        remedies.append(
            f"change the decimal mark from {grid.notation.decimal!r} with {option('decimal')}"
        )
    elif not any(map(str.isdigit, cell)) or cell.startswith("#"):
        remedies.append(f"read it as a gap with {option('missing', cell[:40])}")
    line = int(grid.cells.index[row])
    is_worded = sum(kind_of(c) is Kind.NUMBER for c in grid.cells.iloc[row].map(str)) < 2
    if not grid.transposed and row == 0 and is_worded:
        remedies.append(f"take the names from that {grid.unit} with {option('header', line)}")
    if not grid.transposed and is_worded:
        remedies.append(f"ignore the {grid.unit} with {option('skip', line)}")
    name = fill_names(grid.names)[column]
    return ValueError(
        f"{found} is not a number. {', '.join(remedies)}, "
        f"or set the column aside with {option('label', name)}."
    )


def _check_names(grid: Grid, used: list[int]) -> None:
    seen: dict[str, int] = {}
    for j in used:
        if grid.names[j] and seen.setdefault(grid.names[j], j) != j:
            raise ValueError(
                f"There is one name for {grid.name_column(seen[grid.names[j]])} and "
                f"{grid.name_column(j)}. Rename one, or leave it out with "
                f"{option('exclude', j + 1)}."
            )


def _count_gaps(grid: Grid, values: Matrix, used: list[int]) -> int:
    with np.errstate(invalid="ignore", over="ignore"):
        if np.isfinite(values.sum()):
            return 0
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"There is an infinity in {grid.name_cell(row, used[column])}. Correct the cell, "
            f"or read it as a gap with {option('missing', str(values[row, column]))}."
        )
    return int(np.count_nonzero(np.isnan(values)))


def _weights(grid: Grid, numbers: Matrix, column: int) -> Vector:
    weights = numbers[:, column].copy()
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0))):
        cell = grid.cells.iat[row, column]
        raise ValueError(
            f"The weight in {grid.name_cell(int(row), column)} is "
            f"{'missing' if pd.isna(cell) else repr(as_text(cell))}. Use numbers of 0 or more."
        )
    return weights


def _label(column: Any, numbers: Vector, reading: Reading | None, reason: str) -> Any:
    """A column that is not analysed: numbers if they were only left out, otherwise text."""
    if reason in ("left out", "weights") and (reading is None or not reading.words.any()):
        return numbers.copy()
    cells = column.to_numpy(dtype=object, na_value="")
    try:
        texts = list(map(str.strip, cells))
    except TypeError:
        texts = [as_text(cell).strip() for cell in cells]
    if not unicodedata.is_normalized("NFC", "\n".join(texts)):
        texts = [unicodedata.normalize("NFC", text) for text in texts]
    return np.array([text or None for text in texts], dtype=object)


def _remarks(names: list[str], reasons: dict[int, str]) -> list[str]:
    groups = defaultdict(list)
    for column, reason in reasons.items():
        groups[reason].append(names[column])
    return [f"{listed(group)} ({reason})" for reason, group in groups.items()]
