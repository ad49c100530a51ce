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
_DATE = re.compile(r"date|datum|fecha|datetime|timestamp", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|mean|average|median|sd|std|min|max):?", re.IGNORECASE
)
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
    values = numbers[:, used]
    _check_measurements(grid, values, used)
    weights = None if choice.weights is None else _weights(grid, numbers, choice.weights)
    # The first label that tells the rows apart names them, so the user's choice leads.
    others = sorted(set(reasons) - set(choice.labels), key=lambda j: (reasons[j] != "text", j))
    others = [j for j in choice.labels + others if reasons[j] != "empty"]
    labels = {
        name: _label(grid.cells.iloc[:, j], numbers[:, j], readings.get(j), reasons[j])
        for name, j in zip(distinct_names([names[j] for j in others]), others, strict=True)
    }
    gaps = int(np.isnan(values).sum())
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
        numbers[:, j] = readings[j].numbers if j in readings else column.to_numpy(np.float64)
    for spelling in grid.notation.missing:
        if (code := replace(grid.notation, missing=()).number(spelling)) is not None:
            numbers[numbers == code] = np.nan
    return numbers, readings


def _end_of_data(grid: Grid, numbers: Matrix, readings: dict[int, Reading]) -> int:
    """Where the totals begin: they must add up, and be so labelled or add up exactly."""
    end = n_rows = len(numbers)
    text = [j for j, reading in readings.items() if reading.words.any()]
    for row in range(n_rows - 1, max(n_rows - 1 - _MOST_SUMMARY_ROWS, 1), -1):
        words = [str(grid.cells.iat[row, j]).strip() for j in text if readings[j].words[row]]
        labelled = any(map(_SUMMARY.fullmatch, words))
        if not labelled and (words or row < n_rows - 1):
            break
        columns = np.isfinite(numbers[row]) & (numbers[row] != 0)
        present = np.isfinite(numbers[:row])
        sums = numbers[:row].sum(axis=0, where=present)[columns]
        counts, last = present.sum(axis=0)[columns], numbers[row, columns]
        if labelled:
            # Totals are often rounded.
            if np.isclose([last, last * counts], sums, rtol=0.01, atol=0).any():
                end = row
        elif row > 3 and len(last) > 1 and np.allclose(last, sums, rtol=1e-9, atol=0):
            # In an identity matrix and its like, sums agree by chance.
            if (np.count_nonzero(numbers[:row, columns], axis=0) > 2).all():
                end = row
    return end


def _sort_columns(
    grid: Grid, numbers: Matrix, readings: dict[int, Reading], choice: Choice, chosen: bool
) -> dict[int, str]:
    """Why each column that is not analysed is set aside. Fills in true and false as 1 and 0."""
    reasons = dict.fromkeys(range(len(grid.names)), "left out")
    reasons |= dict.fromkeys(choice.labels, "labels")
    if choice.weights is not None:
        reasons[choice.weights] = "weights"
    empty = np.isnan(numbers).all(axis=0)
    strays = []
    for j in choice.candidates:
        column, reading, reason = grid.cells.iloc[:, j], readings.get(j), None
        if reading is not None and reading.words.any():
            if chosen and (truth := _truth(column, reading)) is not None:
                numbers[:, j] = truth
            elif j not in choice.named and (reading.is_text or _is_index(grid, j)):
                reason = "text"
            elif j not in choice.named and _IDENTIFIER.fullmatch(grid.names[j]):
                reason = "identifiers"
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
    """Whether this is the unnamed first column that pandas and R write."""
    return column == 0 and not grid.names[0] and any(grid.names) and not grid.transposed


def _why_no_measurement(grid: Grid, j: int, numbers: Vector, reading: Reading | None) -> str | None:
    name = grid.names[j]
    if _is_index(grid, j):
        return "row names"
    if _DATE.fullmatch(name):
        return "dates"
    if (numbers[:20] % 1 > 0).any() or (numbers % 1 > 0).any():
        return None
    padded = reading is not None and any(map(is_code, grid.cells.iloc[:, j]))
    if padded or _IDENTIFIER.fullmatch(name):
        return "identifiers"
    counting = len(numbers) > 1 and (np.diff(numbers) == 1).all()
    if name and _COUNTER.fullmatch(name):
        # A filter or a sort leaves gaps in a count, but X may be a coordinate and NO a gas.
        distinct = name not in ("X", "NO") and len(np.unique(numbers)) == len(numbers) > 1
        return "row numbers" if counting or (distinct and j == 0) else None
    if counting and numbers[0] in (0, 1) and len(numbers) >= _SURELY_COUNTING:
        return "row numbers"
    return None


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
    if not grid.transposed and row == 0:
        remedies.append(f"take the names from that {grid.unit} with {option('header', line)}")
    if not grid.transposed and row in (0, len(grid.cells) - 1):
        remedies.append(f"ignore the {grid.unit} with {option('skip', line)}")
    name = fill_names(grid.names)[column]
    return ValueError(
        f"{found} is not a number. {', '.join(remedies)}, "
        f"or set the column aside with {option('label', name)}."
    )


def _check_measurements(grid: Grid, values: Matrix, used: list[int]) -> None:
    seen: dict[str, int] = {}
    for j in used:
        if grid.names[j] and seen.setdefault(grid.names[j], j) != j:
            raise ValueError(
                f"There is one name for {grid.name_column(seen[grid.names[j]])} and "
                f"{grid.name_column(j)}. Rename one, or leave it out with {option('exclude', j + 1)}."
            )
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"There is an infinity in {grid.name_cell(row, used[column])}. Correct the cell, "
            f"or read it as a gap with {option('missing', str(values[row, column]))}."
        )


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
    codes, distinct = pd.factorize(column)
    texts = [unicodedata.normalize("NFC", as_text(cell).strip()) or None for cell in distinct]
    return np.array([*texts, None], dtype=object)[codes]


def _remarks(names: list[str], reasons: dict[int, str]) -> list[str]:
    groups = defaultdict(list)
    for column, reason in reasons.items():
        groups[reason].append(names[column])
    return [f"{listed(group)} ({reason})" for reason, group in groups.items()]
