"""Archetypes of the rows and of the columns at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy import sparse

from ...core.columns import describe_columns, measure_columns
from ...core.holding import hold, require_held
from ...core.inputs import Data
from ...core.parameters import check_count, is_auto
from ...core.rows import Block, LocalRows, Rows
from ...core.text import Summary
from ...core.types import Indices, Matrix, Seed, Values, Vector
from ...core.watch import Verbose, Watch
from ..iterative import given_starts, read_settings
from ..kernels.packed import pack, squared_distances
from ..model import ArchetypeModel
from ..prepared import Prepared
from ..reductions.coordinates import Coordinates, choose_coordinates
from ..solvers.cloud import Cloud
from ..solvers.descent import Descent
from ..solvers.mixtures import Mixtures
from ..solvers.pooled import nearest_in_hull
from ..solvers.projection import Polytope
from ..solvers.run import Run
from ..solvers.search import as_fit, search_by_proxy
from ..solvers.settings import Fit, Settings
from ..solvers.starts import Candidates, begin, furthest_first, kmeans_plus_plus
from .hull_step import mix
from .momentum import spread_out
from .two_sided import TwoSidedRun, improve_both, row_statistics, whiten

# The columns' start need not be exact.
_FIRST_TOL = 2e-3
# A gain costs about this many times what it does in the engine: more steps, and dearer ones.
_EFFORT = 10.0
# A fit is a mirror image if permuting Z changes it by less than this share of its variance.
_ASYMMETRY = 0.1
# The R² that is given up for archetypes that resemble their rows: noise can favour a mirror image.
_MIRROR_COST = 0.005


class Biarchetypes(ArchetypeModel):
    """Extreme rows and extreme columns, found together (Alcacer et al. 2024).

    Minimises the weighted ‖X − SZTᵀ‖² with Z = BXCᵀ, where the rows of S, T, B and C are
    non-negative and sum to 1. Columns get mixed, so they must share their units.

    The parameters that are not listed are those of `ArchetypalAnalysis`.

    Parameters
    ----------
    n_archetypes : int
        The number of row archetypes, k.
    n_column_archetypes : int or "auto"
        The number of column archetypes, c. "auto" is k, or p if that is less.
    scale : bool or array of shape (p,)
        True standardises each column; an array centres them and gives their divisors.

    Attributes
    ----------
    biarchetypes_ : ndarray of shape (k, c)
        Z: the value of each row archetype in each column archetype, after any scaling.
    archetypes_ : ndarray of shape (k, p)
        ZTᵀ in the input's units: the row archetypes, on which rows are projected.
    column_compositions_ : ndarray of shape (p, c)
        T: each column as a mixture of the column archetypes.
    column_coefficients_ : scipy.sparse.csr_array of shape (c, p)
        C: each column archetype as a mixture of the columns.
    r2_ : float
        Measured against the mean of all cells, which is the fit at k = c = 1.

    See `ArchetypeModel` for the attributes that all models have.

    Examples
    --------
    >>> X = [[9, 1, 5], [1, 3, 2], [5, 2, 3.5]]
    >>> Biarchetypes(2, n_column_archetypes=2, random_state=0).fit(X).biarchetypes_.round(1)
    array([[1., 3.],
           [9., 1.]])
    """

    def __init__(
        self,
        n_archetypes: int = 3,
        n_column_archetypes: int | Literal["auto"] = "auto",
        *,
        scale: bool | Vector = False,
        init: str | Matrix | Callable[..., Matrix] = "auto",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 1000,
        tol: float | Literal["auto"] = "auto",
        max_time: float | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: Verbose = "auto",
    ) -> None:
        self.n_archetypes = n_archetypes
        self.n_column_archetypes = n_column_archetypes
        self.scale = scale
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def summary(self) -> Summary:
        """The fit in a few sentences and tables, with the columns' side."""
        import pandas as pd

        summary = super().summary()
        names = [f"B{j + 1}" for j in range(self.biarchetypes_.shape[1])]
        tables = {
            "Row archetypes by column archetypes": (self.biarchetypes_, self.archetype_names_),
            "Columns as mixtures": (self.column_compositions_, self._feature_labels),
        }
        frames = {title: pd.DataFrame(*table, names) for title, table in tables.items()}
        return replace(summary, tables=summary.tables | frames)

    def _prepare(self, data: Data) -> Prepared:
        require_held(data.rows, type(self).__name__)
        if isinstance(self.n_archetypes, tuple | list):
            raise ValueError(
                f"n_archetypes counts the row archetypes alone; got {self.n_archetypes!r}. "
                "Give the other count as n_column_archetypes."
            )
        columns = describe_columns(data.rows, data.names)
        if self.scale is not False:
            chart = choose_coordinates(columns, self.scale, None, False)
        elif data.rows.is_sparse and columns.low.min() <= 0 <= columns.high.max():
            chart = Coordinates(columns.mean)
        else:  # Columns get mixed, so they may only be shifted together.
            chart = Coordinates(columns.mean, np.full(len(columns.mean), columns.mean.mean()))
        centre = np.full(len(columns.mean), chart.convert(columns.mean[None]).mean())
        cloud = Cloud.around(hold(chart.apply(data.rows)), centre)
        return Prepared(data, columns, chart, cloud, columns.total_weight)

    def _solve(self, prepared: Prepared, watch: Watch, start: Mixtures | Matrix | None) -> Fit:
        settings, p = read_settings(self, watch), prepared.cloud.rows.n_columns
        c = min(settings.k, p)
        if not is_auto(self.n_column_archetypes):
            c = check_count("n_column_archetypes", self.n_column_archetypes)
        if c > p:
            raise ValueError(
                f"Cannot find n_column_archetypes={c} in {p} feature(s). Set it to {p} or fewer."
            )
        cloud = replace(prepared.cloud, rows=hold(prepared.cloud.rows))
        settings = replace(settings, solver=partial(_launch, c, settings), effort=_EFFORT)
        starts = given_starts(self, prepared, settings) if start is None else [start]
        rng = np.random.default_rng(settings.seed)
        runs = [settings.advance(_with_columns(c, settings, cloud, given, rng)) for given in starts]
        fits = [
            _unmirrored(settings, r) for r in runs or [search_by_proxy(settings, cloud, _own_mean)]
        ]
        return min(fits, key=lambda fit: float(fit.history["loss"][-1]))

    def _in_input_units(self, prepared: Prepared, fit: Fit) -> Matrix:
        return prepared.chart.restore(fit.archetypes)

    def _publish(self, prepared: Prepared, fit: Fit) -> Indices:
        assert isinstance(fit, TwoSidedFit)
        order = super()._publish(prepared, fit)
        Z = fit.biarchetypes[order]
        if self.scale is False:  # All cells were shifted alike.
            Z = Z + prepared.columns.mean.mean() - prepared.cloud.centre[0]
        columns = np.lexsort(Z[::-1])
        self.biarchetypes_ = Z[:, columns]
        self.column_compositions_ = fit.column_compositions[:, columns]
        self.column_coefficients_ = sparse.csr_array(fit.column_coefficients[columns])
        return order

    def _total(self, rows: Rows) -> float:
        columns = measure_columns(rows)
        return float(columns.scatter.sum() + columns.weight.sum() * columns.mean.var())

    def _fitted_total(self, prepared: Prepared) -> float:
        return self._total(prepared.cloud.rows)


@dataclass(frozen=True, kw_only=True)
class TwoSidedFit(Fit):
    """A fit with its columns' side."""

    biarchetypes: Matrix
    column_compositions: Matrix
    column_coefficients: Matrix


def _own_mean(sample: Cloud) -> Cloud:
    X: Values = sample.rows.matrix
    return Cloud.around(sample.rows, sample.weights @ X / sample.weights.sum())


def _launch(
    c: int, settings: Settings, cloud: Cloud, start: Mixtures, after: Run | None
) -> TwoSidedRun:
    """A run from row archetypes, and the column archetypes of `after` or else fresh ones."""
    if isinstance(after, TwoSidedRun):
        B = spread_out(start, cloud.rows.n_rows)
        return TwoSidedRun(cloud, B, after.point[1], after.findings.T)
    rng = np.random.default_rng([settings.seed, *start.rows[:, 0].tolist()])
    return _with_columns(c, settings, cloud, start, rng)


def _with_columns(
    c: int, settings: Settings, cloud: Cloud, start: Mixtures | Matrix, rng: Generator
) -> TwoSidedRun:
    """Row archetypes see each column as k numbers, whose own archetypes start the columns' side."""
    if not isinstance(start, Mixtures):
        start = nearest_in_hull(cloud, start - cloud.centre).mixtures()
    B, level = spread_out(start, cloud.rows.n_rows), cloud.centre[0]
    SS, SX = row_statistics(cloud, cloud.rows.fork(), mix(B, cloud.rows.matrix) - level)
    profiles = whiten(SS, np.ascontiguousarray(SX.T))[1]
    columns = Cloud.around(LocalRows(profiles), profiles.mean(axis=0))
    choose = furthest_first if rng.random() < 0.5 else kmeans_plus_plus
    first = Descent(columns, begin(choose, columns, Candidates.of(columns), c, rng))
    C = spread_out(settings.advance_roughly(first, _FIRST_TOL).mixtures(), len(profiles))
    T = Polytope.of(first.archetypes).project(Block(profiles, columns.weights)).compositions
    improve_both(pack(cloud.rows.matrix), level, cloud.eligible, B, C, SS, T.T @ T, SX @ T)
    return TwoSidedRun(cloud, B, C, T)


def _unmirrored(settings: Settings, run: Run) -> TwoSidedFit:
    """A finished run, such that each archetype is made of the rows or columns that resemble it.

    Where the data have a symmetry, B and C can be permuted together and give the same Z.
    """
    assert isinstance(run, TwoSidedRun)
    fit, (B, C, _), T = _as_fit(run), run.point, run.findings.T
    Z, rows = fit.biarchetypes, _matching(fit.archetypes, mix(B, run.cloud.rows.matrix))
    columns = _matching(Z.T, C @ fit.archetypes.T)
    permuted = (np.diff(rows) < 0).any() and (np.diff(columns) < 0).any()
    if not (permuted and np.mean((Z[np.ix_(rows, columns)] - Z) ** 2) < _ASYMMETRY * Z.var()):
        return fit
    rival = TwoSidedRun(run.cloud, B[rows], C[columns], T)
    settings.advance(rival)
    return _as_fit(rival) if rival.loss <= run.loss + _MIRROR_COST * run.cloud.total else fit


def _matching(points: Matrix, partners: Matrix) -> Indices:
    """The order of `partners` that brings them nearest to `points`."""
    distances = np.array([squared_distances(partners, point) for point in points])
    if (distances.diagonal() <= distances.min(axis=1)).all():
        return np.arange(len(points))
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(distances)[1])


def _as_fit(run: TwoSidedRun) -> TwoSidedFit:
    return TwoSidedFit(
        **vars(as_fit(run, run.cloud)),
        biarchetypes=run.biarchetypes,
        column_compositions=run.findings.T,
        column_coefficients=run.point[1],
    )
