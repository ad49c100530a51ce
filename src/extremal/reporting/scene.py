"""From what a user passes to the one model, and the rows, that a report shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..archetypes.model import ArchetypeModel
from ..core.streaming.stored_table import StoredTable
from ..core.table import Table
from ..core.types import Frame, TableLike
from ..fuzzy.estimator import FuzzyCMeans
from ..fuzzy.result import AMDCurve
from ..plot.shown import MOST_LEVELS, is_continuous
from ..preprocessing.wrapper import Preprocessed
from ..selection.path import ArchetypePath
from ..sparse_pca.estimator import SparsePCA
from ..sparse_pca.path import SparsityPath

_PATHS: dict[Any, Any] = {
    ArchetypePath: ArchetypeModel,
    SparsityPath: SparsePCA,
    AMDCurve: FuzzyCMeans,
}
#: A sparsity path recommends nothing, so its report shows the sparsest fit that comes this near
#: to the best one.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Scene:
    """A model, and what its pictures show.

    Attributes
    ----------
    rows : the data, or a sample of them if they stay in a file of `sampled_from` rows
    pixels : all the data, as the model reads them
    remarks : sentences on what was done to the data before the fit
    """

    model: Any
    rows: TableLike
    sampled_from: int | None
    pixels: TableLike
    color: Any
    image_shape: tuple[int, int] | None
    profiles: Frame | None
    remarks: list[str]


def set_scene(
    model: Any, X: TableLike, color: Any, image_shape: Any, profiles: Frame | None
) -> Scene:
    """Fill in what the user left to the Table, and sample or preprocess the rows."""
    if image_shape is None and isinstance(X, Table | StoredTable):
        image_shape = X.image_shape
    # A file is sampled once, not for each picture. Values given for all its rows need them all.
    sampled = isinstance(X, StoredTable) and (color is None or np.isscalar(color))
    rows, n_rows, remarks = X.sample() if sampled else X, len(X) if sampled else None, []
    if isinstance(model, Preprocessed):
        if profiles is None and isinstance(model.estimator_, FuzzyCMeans):
            profiles = model.centers_table()
        remarks = [model.preprocessing_.describe()]
        rows = None if rows is None else model.prepare(rows)
        model, X = model.estimator_, model._read(X) if sampled else rows
    if n_rows is not None and len(rows) < n_rows:
        remarks.append(f"The pictures of rows show a sample of the {n_rows:,} in the file.")
    color = _default_color(rows) if color is None else None if color is False else color
    return Scene(model, rows, n_rows, X, color, image_shape, profiles, remarks)


def model_and_path(result: Any, selection: Any) -> tuple[Any, Any]:
    """The one model that the report is about, and the path that it came from, if any."""
    if type(result) in _PATHS and selection is None:
        return result.fits[chosen_count(result)], result
    model: Any = result.estimator_ if isinstance(result, Preprocessed) else result
    if not any(isinstance(model, kind) for kind in _PATHS.values()):
        raise ValueError(
            "report takes a fitted estimator of this package, or else a path or curve with no "
            f"selection; got {type(result).__name__}."
        )
    model._require_fit()
    if selection is not None and not isinstance(model, _PATHS.get(type(selection), ())):
        raise ValueError(
            f"selection must be the path or curve from which this {type(model).__name__} was "
            f"chosen; got {type(selection).__name__}."
        )
    return result, selection


def chosen_count(path: Any) -> int:
    """The count of the fit that stands for a path or curve."""
    if isinstance(path, SparsityPath):
        shares = path.table["share"]
        return int((shares >= NEARLY_ALL * shares.max()).idxmax())
    return int(path.peak if isinstance(path, AMDCurve) else path.suggested_k)


def _default_color(X: TableLike) -> str | None:
    """The first of a Table's labels that has a few categories."""
    for name, column in X.labels.items() if isinstance(X, Table) else ():
        few = 2 <= column.nunique() <= min(MOST_LEVELS, len(column) // 2)
        if few and isinstance(name, str) and not is_continuous(column):
            return name
    return None
