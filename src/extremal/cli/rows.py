"""A model's results for each row, beside the rows' labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.streaming.lazy import LazyArray, is_dask
from ..core.table import Table
from ..core.types import Indices
from ..files.choice import distinct_names


@dataclass(frozen=True)
class PerRow:
    """A matrix and some vectors with an entry for each row. They may be lazy.

    `title` is "compositions", "scores" or "memberships", and `labels` is what `write_rows` takes.
    """

    title: str
    names: list[str]
    matrix: Any
    vectors: dict[str, Any]
    labels: Any

    def write(self, path: Path, overwrite: bool = False) -> None:
        """Write a .csv, .parquet or .npy file; the last takes the matrix alone."""
        from ..files.row_writing import write_rows

        vectors = {} if path.suffix.lower() == ".npy" else self.vectors
        names = distinct_names([*self.names, *vectors])
        arrays = [self.matrix, *vectors.values()]
        write_rows(path, arrays, names, labels=self.labels, overwrite=overwrite)


def title_of(model: Any) -> str:
    """What a model's results for the rows are called."""
    if hasattr(model, "archetypes_"):
        return "compositions"
    return "scores" if hasattr(model, "components_") else "memberships"


def placed_rows(model: Any, table: Any) -> PerRow:
    """The results for any rows."""
    if title_of(model) == "compositions":
        matrix, norms = model._place(table)
        return _per_row(model, matrix, {"residual": norms}, _labels(table))
    matrix, vectors = model.transform(table), {}
    if title_of(model) == "memberships":
        vectors["cluster"] = _group_names(model, matrix.argmax(axis=1))
    return _per_row(model, matrix, vectors, _labels(table))


def fitted_rows(model: Any, table: Any, omitted: Indices | None = None) -> PerRow:
    """The results that a model holds for the rows of its fit, less those that it `omitted`."""
    if title_of(model) == "scores":
        return placed_rows(model, table)
    if title_of(model) == "compositions":
        vectors = {"residual": model.residual_norms_}
        if hasattr(model, "robust_weights_"):
            vectors["robust_weight"] = model.robust_weights_
        return _per_row(model, model.compositions_, vectors, _labels(table))
    matrix, groups = model.memberships_, _group_names(model, model.labels_)
    if omitted is None or not len(omitted):
        return _per_row(model, matrix, {"cluster": groups}, _labels(table))
    if not isinstance(table, Table):
        numbers = np.delete(np.arange(1, len(table) + 1), omitted)
        return _per_row(model, matrix, {"cluster": groups, "row": numbers}, None)
    # Blank lines keep the result in step with the file.
    places = omitted - np.arange(len(omitted))
    matrix, groups = np.insert(matrix, places, np.nan, axis=0), np.insert(groups, places, "")
    return _per_row(model, matrix, {"cluster": groups}, _labels(table))


def _per_row(model: Any, matrix: Any, vectors: dict[str, Any], labels: Any) -> PerRow:
    return PerRow(title_of(model), list(model.get_feature_names_out()), matrix, vectors, labels)


def _labels(table: Any) -> Any:
    if not isinstance(table, Table):
        return table
    if table.row_names is not None:
        return table.labels.reset_index(drop=True)
    return table.labels.rename_axis("row").reset_index(allow_duplicates=True)


def _group_names(model: Any, numbers: Any) -> Any:
    names = model.get_feature_names_out()
    if is_dask(numbers):
        return numbers.map_blocks(names.take, dtype=object)
    if isinstance(numbers, LazyArray):
        return numbers.map(lambda piece: names.take(piece, mode="clip"))
    return names.take(numbers)
