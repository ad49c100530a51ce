"""For the variants that cannot stream: refuse lazy rows, and hold the others in one matrix."""

import numpy as np

from ...core.memory import require_memory
from ...core.rows import LocalRows, Rows
from ..solvers.cloud import Cloud


def refuse_lazy(model: object, rows: Rows) -> None:
    """Raise an error if the rows are not in memory."""
    if rows.is_lazy:
        raise ValueError(
            f"{type(model).__name__} cannot stream: it needs the rows in memory to fit. "
            "Load them, or fit a sample of them and transform the rest."
        )


def hold(rows: Rows) -> Rows:
    """The rows as one float64 matrix, even if that is larger than the input."""
    rows = rows.held()
    if rows.matrix is not None:
        return rows
    require_memory(
        16 * rows.n_rows * rows.n_columns,
        f"A working copy of {rows.n_rows:,} rows",
        "Fit a sample of the rows and transform the rest.",
    )
    weights = Cloud(rows, np.zeros(rows.n_columns), 0.0).weights
    return LocalRows(rows.take(np.arange(rows.n_rows)), weights)
