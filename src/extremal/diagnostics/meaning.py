"""The rows, features and other measurements that say what each archetype is."""

from collections import Counter
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..archetypes.kernels.packed import squared_distances
from ..archetypes.model import ArchetypeModel
from ..archetypes.portrait import heaviest_rows, row_labels, row_shares, sharpest_features
from ..archetypes.refitting import require_archetypes, require_fit_on_data
from ..archetypes.solvers.projection import Polytope, Projector
from ..core.columns import measure_columns
from ..core.inputs import check_weights, read_input
from ..core.parameters import check_count, check_number
from ..core.rows import Block, Rows, as_values, dense, locate_cells, stored_cells, with_cells
from ..core.types import Frame, Indices, Matrix, Sparse, TableLike, Vector
from .annotations import (
    aligned_order,
    indicators,
    is_numeric,
    is_stored,
    numeric_values,
    one_column,
    other_columns,
    require_rows,
)

Model = TypeVar("Model", bound=ArchetypeModel)

_PUREST = 10
_TEXT = np.dtype(object)


def defining_rows(model: ArchetypeModel, n: int | None = None) -> Frame:
    """The rows of which each archetype is a mixture, heaviest first.

    Parameters
    ----------
    model : ArchetypeModel
        A fitted model that has `coefficients_`.
    n : int, optional
        The most rows to list for an archetype; all by default.

    Returns
    -------
    pandas.DataFrame
        `archetype`, the `row`'s label, its `position`, and its `weight`. An archetype's
        weights sum to 1.

    Examples
    --------
    >>> import extremal as ex
    >>> model = ex.ArchetypalAnalysis(2, random_state=0).fit([[3.0], [0.0], [9.0], [4.0]])
    >>> ex.defining_rows(model)["row"].tolist()
    [1, 2]
    """
    require_archetypes(model, "defining_rows")
    return heaviest_rows(model, None if n is None else check_count("n", n))


def distinguishing_features(model: ArchetypeModel, n: int | None = 5) -> Frame:
    """The features in which each archetype lies furthest beyond all the others.

    Parameters
    ----------
    model : ArchetypeModel
    n : int or None, default 5
        The number of features to list for each archetype; None lists all that vary.

    Returns
    -------
    pandas.DataFrame
        `archetype`, `feature`, `direction` ("high" or "low"), the archetype's `value`, its
        `z_score` in the data, and its `margin` over the next archetype in standard deviations.
        The margin is negative where the archetype lies between others.

    Examples
    --------
    >>> import extremal as ex
    >>> from sklearn.datasets import load_iris
    >>> model = ex.ArchetypalAnalysis(3, scale=True, random_state=0).fit(load_iris().data)
    >>> ex.distinguishing_features(model, 1)[["feature", "direction"]].values.tolist()
    [['x1', 'low'], ['x1', 'high'], ['x2', 'high']]
    """
    require_archetypes(model, "distinguishing_features")
    model._require_fit()
    return sharpest_features(model, None if n is None else check_count("n", n))


def nearest_rows(model: ArchetypeModel, X: TableLike, n: int = 5) -> Frame:
    """The rows of `X` that are nearest to each archetype, in the fitted metric.

    A row far outside the archetypes has a pure composition, but is not near.

    Parameters
    ----------
    model : ArchetypeModel
    X : table of shape (m, p)
        The data of the fit, or new rows.
    n : int, default 5

    Returns
    -------
    pandas.DataFrame
        `archetype`, the `row`'s label, its `position`, and its `distance`.

    Examples
    --------
    >>> import extremal as ex
    >>> X = [[3.0], [0.0], [9.0], [4.0]]
    >>> ex.nearest_rows(ex.ArchetypalAnalysis(2, random_state=0).fit(X), X, 2)["row"].tolist()
    [1, 0, 2, 3]
    """
    require_archetypes(model, "nearest_rows")
    n, data = check_count("n", n), model._read_new(X)
    with model._threads():
        parts = model._chart_rows(data).total(_nearest_in_block, _corners(model), n)
    distances, positions = (np.concatenate(part) for part in zip(*parts, strict=True))
    best = np.argsort(distances, axis=0, kind="stable")[:n]
    distances, positions = (
        np.take_along_axis(a, best, 0).T.ravel() for a in (distances, positions)
    )
    table = {
        "archetype": np.repeat(model.archetype_names_, len(best)),
        "row": row_labels(data.labels, positions),
        "position": positions,
        "distance": distances,
    }
    return pd.DataFrame(table).dropna(subset="distance").reset_index(drop=True)


def distances_to_archetypes(model: ArchetypeModel, X: TableLike) -> Matrix:
    """Each row's distance from each archetype: n×k, and NaN for a row that is all gaps."""
    with model._threads():
        return np.asarray(model._chart_rows(X).collect(_distances, _corners(model)))


def profiles(model: ArchetypeModel, other: Any, *, sample_weight: Any = None) -> Frame:
    """The archetypes in other measurements of the same rows: ``coefficients_ @ other``.

    After a fit on principal components, say, this gives each archetype's genes.

    Parameters
    ----------
    model : ArchetypeModel
        A fitted model that has `coefficients_`.
    other : array, sparse matrix, series, data frame or Table with n rows
        A column that is not numeric gives the share of each of its values. Missing cells are
        left out. An AnnData gives its genes. Rows that have the labels of the fit may come in
        any order.
    sample_weight : array of shape (n,), optional
        The weights of the fit. They matter only with `delta`, which stretches about the mean.

    Returns
    -------
    pandas.DataFrame
        One row per archetype.

    Examples
    --------
    >>> import extremal as ex
    >>> model = ex.ArchetypalAnalysis(2, random_state=0).fit([[3.0], [0.0], [9.0]])
    >>> ex.profiles(model, {"price": [5, 1, 20]})["price"].round(3).tolist()
    [1.0, 20.0]
    """
    require_archetypes(model, "profiles")
    shares = row_shares(model, "profiles")
    k, n = shares.shape
    reach, weights = float(model.coefficients_.sum()) / k, check_weights(sample_weight, n)
    index = pd.Index(model.archetype_names_, name="archetype")
    is_matrix = getattr(other, "ndim", 0) == 2 and is_numeric(getattr(other, "dtype", _TEXT))
    if is_matrix or is_stored(other):  # Only the few rows that are needed are then read.
        data = read_input(other)
        require_rows("other", data.rows.n_rows, n)
        if (order := aligned_order("other", model._row_labels, data.labels)) is not None:
            shares = shares[:, np.argsort(order)]
            weights = None if weights is None else weights[np.argsort(order)]
        names = data.names or [f"x{j}" for j in range(data.rows.n_columns)]
        return pd.DataFrame(_mixed(shares, data.rows, reach, weights), index, names)
    frame = other_columns("other", other, n, model._row_labels)
    numeric = np.array([is_numeric(dtype) for dtype in frame.dtypes], np.bool_)
    parts = [_level_shares(shares, frame.iloc[:, j]) for j in np.flatnonzero(~numeric)]
    if numeric.any() or not parts:
        used = slice(None) if _stretches(reach) else np.unique(shares.indices)
        rows = read_input(numeric_values(frame.iloc[used].loc[:, numeric])).rows
        values = _mixed(shares[:, used], rows, reach, weights)
        parts.insert(0, pd.DataFrame(values, columns=list(frame.columns[numeric])))
    return pd.concat(parts, axis=1).set_axis(index)


def name_archetypes(model: Model, labels: Any, *, min_share: float = 0.2) -> Model:
    """Rename each archetype, in place, after the labels of the rows that define it.

    An archetype that mixes several labels gets them all, largest first. Where archetypes are
    not mixtures of rows, the ten rows with the purest compositions stand in.

    Parameters
    ----------
    model : ArchetypeModel
    labels : array or series of shape (n,)
        One for each row of the fit.
    min_share : float, default 0.2
        The share of an archetype from which a label is part of its name.

    Returns
    -------
    The model.

    Examples
    --------
    >>> import extremal as ex
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris()
    >>> model = ex.ArchetypalAnalysis(3, scale=True, random_state=0).fit(iris.data)
    >>> ex.name_archetypes(model, iris.target_names[iris.target]).archetype_names_
    ['setosa–versicolor', 'setosa', 'virginica']
    """
    require_archetypes(model, "name_archetypes")
    require_fit_on_data(model)
    min_share = check_number("min_share", min_share, high=1.0, above=True)
    column = one_column("labels", labels, model.compositions_.shape[0], model._row_labels)
    rows = heaviest_rows(model, None) if hasattr(model, "coefficients_") else _purest_rows(model)
    rows["label"] = column.iloc[rows["position"]].convert_dtypes().array  # 2, not 2.0, beside gaps.
    names = dict(zip(model.archetype_names_, model.archetype_names_, strict=True))
    for archetype, own in rows.dropna(subset="label").groupby("archetype"):
        shares = own.groupby("label", sort=False)["weight"].sum() / own["weight"].sum()
        shares = shares.sort_values(ascending=False, kind="stable")
        names[archetype] = "–".join(map(str, shares.index[: max(1, sum(shares >= min_share))]))
    return model.rename(_numbered(list(names.values())))


def _corners(model: ArchetypeModel) -> tuple[Projector, ...]:
    """Projectors on single archetypes, whose losses are distances in any model's own sense."""
    model._require_fit()
    return tuple(model._projector_of(point[None]) for point in model._working_archetypes)


def _distances(block: Block, corners: tuple[Projector, ...]) -> Matrix:
    # Without its notes a row has size 1, so that a larger count does not put it further away.
    bare = Block(block.values, block.weights)
    losses = np.column_stack(
        [
            squared_distances(block.values, corner.origin)
            if isinstance(corner, Polytope)
            else corner.project(bare).losses
            for corner in corners
        ]
    )
    if np.isnan(cells := stored_cells(block.values)).any():
        # Else the rows with most gaps would be nearest to everything.
        rows, _ = locate_cells(block.values, np.flatnonzero(np.isnan(cells)))
        p = block.values.shape[1]
        observed = p - np.bincount(rows, minlength=len(block))
        losses *= p / np.where(observed > 0, observed, np.nan)[:, None]
    return np.sqrt(losses)


def _nearest_in_block(block: Block, corners: tuple[Projector, ...], n: int) -> list[Any]:
    distances = _distances(block, corners)
    best = _least(distances, n)
    return [(np.take_along_axis(distances, best, 0), best + block.start)]


def _least(values: Matrix, n: int) -> Indices:
    """The first `n` rows of a stable argsort of each column, without sorting the others."""
    least = []
    for column in values.T:
        limit = np.partition(column, n - 1)[n - 1] if n < len(column) else np.inf
        rows = np.flatnonzero(~(column > limit))
        least.append(rows[np.argsort(column[rows], kind="stable")[:n]])
    return np.column_stack(least)


def _stretches(reach: float) -> bool:
    return abs(reach - 1) > 1e-9


def _mixed(shares: Sparse, rows: Rows, reach: float, weights: Vector | None) -> Matrix:
    """The mixtures of the rows, `reach` times as far from their weighted mean."""
    used = np.unique(shares.indices)
    result = _weighted_means(shares[:, used], rows.take(used))
    if not _stretches(reach):
        return result
    mean = measure_columns(rows if weights is None else rows.derive(_with_weights, weights)).mean
    return mean + reach * (result - mean)


def _level_shares(shares: Sparse, column: Any) -> Frame:
    """Each level's share of each archetype, among the rows that have one."""
    levels, marks = indicators(column)
    sums = (shares @ marks).toarray()
    labelled = sums.sum(axis=1, keepdims=True)
    names = [f"{column.name}={level}" for level in levels]
    return pd.DataFrame(sums / np.where(labelled > 0, labelled, np.nan), columns=names)


def _with_weights(block: Block, weights: Vector) -> Block:
    return replace(block, weights=weights[block.start : block.start + len(block)])


def _weighted_means(weights: Sparse, values: Any) -> Matrix:
    """A mean over the observed cells for each row of weights."""
    values = as_values(values)
    cells = stored_cells(values)
    gaps = np.isnan(cells)
    totals = weights.sum(axis=1)[:, None]
    if not gaps.any():
        return np.asarray(dense(weights @ values) / totals)
    observed = totals - dense(weights @ with_cells(values, 1.0 * gaps))
    sums = dense(weights @ with_cells(values, np.where(gaps, 0.0, cells)))
    return np.asarray(sums / np.where(observed > 1e-12 * totals, observed, np.nan))


def _purest_rows(model: ArchetypeModel) -> Frame:
    compositions = np.asarray(model.compositions_)
    purest = _least(-compositions, _PUREST)
    rows = {
        "archetype": np.repeat(model.archetype_names_, len(purest)),
        "position": purest.T.ravel(),
        "weight": np.take_along_axis(compositions, purest, 0).T.ravel(),
    }
    return pd.DataFrame(rows)


def _numbered(names: list[str]) -> list[str]:
    """The names, with a number after each of those that repeat."""
    repeats, result = Counter(names), list(names)
    for j, name in enumerate(names):
        if repeats[name] > 1:
            result[j] = next(f"{name} {i}" for i in count(1) if f"{name} {i}" not in result)
    return result
