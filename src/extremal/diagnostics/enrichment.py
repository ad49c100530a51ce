"""Which other columns are high or low near each archetype (after Hart et al. 2015)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..archetypes.model import ArchetypeModel
from ..archetypes.refitting import require_archetypes
from ..core.parameters import check_count, check_number
from ..core.rows import with_cells
from ..core.table import counted
from ..core.text import Result, Summary
from ..core.threads import parallel_map
from ..core.types import Frame, Indices, Mask, Matrix, Sparse, TableLike, Values, Vector
from .annotations import indicators, is_numeric, numeric_values, other_columns, unused_columns
from .meaning import distances_to_archetypes
from .rank_tests import count_test, q_values, rank_columns, rank_sum_test

_CELLS_AT_ONCE = 1_000_000
# A level with fewer rows, such as a row's own name, could not be significant.
_RAREST_LEVEL = 3
_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Enrichment(Result):
    """The rows nearest to each archetype, tested against the rest.

    Attributes
    ----------
    table : pandas.DataFrame
        One row per `archetype`, `column` and `level` (empty for numbers), strongest first.
        `near` and `rest` are means, or shares of the level. `effect`, from −1 to 1, is the
        chance that a near row exceeds another row, less the chance of the reverse. `q_value`
        is the `p_value` adjusted over the whole table. `enriched` and `depleted` mark
        discoveries that are also strongest at the archetype. `circular` marks columns of the
        fit, whose p-values mean little.
    bins : ndarray of shape (len(table), n_bins)
        For each row of the table, the mean in each bin of distance, nearest first.
    fdr : float
    """

    table: Frame
    bins: Matrix
    fdr: float

    def summary(self) -> Summary:
        """The strongest findings for each archetype."""
        table = self.table
        found = table[table["enriched"] | table["depleted"]]
        sentences = [
            f"Of {counted(int(table['p_value'].count()), 'test')}, {table['enriched'].sum():,} "
            f"show enrichment and {table['depleted'].sum():,} depletion, at a false-discovery "
            f"rate of {100 * self.fdr:g}%."
        ]
        if table["circular"].any():
            sentences.append("Some columns were used in the fit, so their tests are circular.")
        shown = found.groupby("archetype").head(_SHOWN).set_index("archetype")
        shown = shown[["column", "level", "near", "rest", "effect", "q_value"]]
        title = f"Enrichment in the nearest of {self.bins.shape[1]} bins of rows"
        return Summary(title, sentences, {"Strongest findings": shown} if len(shown) else {})


class _Figures(NamedTuple):
    """For m columns or levels: k×bins×m means, and k×m of everything else."""

    bins: Matrix
    rest: Matrix
    effect: Matrix
    p_value: Matrix
    peaks: Mask


def enrichment(
    model: ArchetypeModel, X: TableLike, columns: Any = None, *, n_bins: int = 10, fdr: float = 0.1
) -> Enrichment:
    """Test which numeric and categorical columns stand out near each archetype.

    Rows are split into bins of equal size by their distance from an archetype, and the nearest
    bin is tested against the rest: numbers by ranks, and categories by counts. Rows count
    equally and are taken as independent.

    Parameters
    ----------
    model : ArchetypeModel
    X : table of shape (n, p)
        The data of the fit, or new rows.
    columns : names of columns of `X`, or a series, frame, dict or matrix with n rows
        By default, the columns of `X` that the fit did not use. Text, and pandas' categorical
        type, are categories. Missing cells are left out.
    n_bins : int, default 10
    fdr : float, default 0.1
        The expected share of false discoveries (Benjamini and Hochberg 1995).

    Returns
    -------
    Enrichment

    Examples
    --------
    >>> import extremal as ex
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris()
    >>> model = ex.ArchetypalAnalysis(3, scale=True, random_state=0).fit(iris.data)
    >>> found = ex.enrichment(model, iris.data, {"species": iris.target_names[iris.target]})
    >>> found.table.query("enriched and archetype == 'A3'")["level"].tolist()
    ['virginica']
    """
    require_archetypes(model, "enrichment")
    n_bins = check_count("n_bins", n_bins, minimum=2)
    fdr = check_number("fdr", fdr, high=1.0, above=True)
    data = model._read_new(X)
    if columns is None:
        columns = unused_columns(X, model._input_names)
    frame = other_columns("columns", columns, data.rows.n_rows, data.labels, X)
    with model._threads():
        membership = _bin_membership(distances_to_archetypes(model, data), n_bins)
    placed = np.sort(membership[:n_bins].indices)
    if len(placed) < len(frame):
        frame, membership = frame.iloc[placed], membership[:, placed]

    numeric = np.array([is_numeric(dtype) for dtype in frame.dtypes], bool)
    terms = [(name, "") for name in frame.columns[numeric]]
    with model._threads():
        parts = _of_numbers(numeric_values(frame.loc[:, numeric]), membership, n_bins)
    for name, column in frame.loc[:, ~numeric].items():
        levels, figures = _of_categories(column, membership, n_bins)
        terms += [(name, str(level)) for level in levels]
        parts.append(figures)
    if not terms:
        raise ValueError(
            "There is nothing to test. Pass numeric columns, or categories of which some value "
            f"occurs at least {_RAREST_LEVEL} times."
        )
    return _tabulate(model, terms, parts, fdr)


def _bin_membership(distances: Matrix, n_bins: int) -> Sparse:
    """A row of indicators for each archetype and bin. Rows without a distance are in none."""
    placed = np.flatnonzero(~np.isnan(distances[:, 0]))
    n, k = len(placed), distances.shape[1]
    if n < n_bins:
        raise ValueError(f"{n} rows cannot fill n_bins={n_bins}. Use fewer bins.")
    # Ties are broken at random: the order of a file is often that of its labels.
    placed = np.random.default_rng(0).permutation(placed)
    starts = (n * np.arange(k * n_bins + 1)) // n_bins

    def nearest_first(archetype: int) -> Indices:
        column = distances[:, archetype][placed]
        order, edges = column.argsort(), starts[1:n_bins]
        # The slower stable sort matters only where a tie spans two bins.
        tied = (column[order[edges - 1]] == column[order[edges]]).any()
        return placed[column.argsort(kind="stable") if tied else order]

    members = np.concatenate(parallel_map(nearest_first, range(k)))
    return sparse.csr_array((np.ones(k * n), members, starts), (k * n_bins, len(distances)))


def _of_numbers(values: Values, membership: Sparse, n_bins: int) -> list[_Figures]:
    values = values.tocsc() if sparse.issparse(values) else values
    step = max(1, _CELLS_AT_ONCE * values.shape[1] // max(values.size, 1))
    sizes, bins_of_rows = membership.sum(axis=1).reshape(-1, n_bins, 1), membership.T.tocsr()

    def describe(first: int) -> _Figures:
        part = sparse.csc_array(values[:, first : first + step])

        def by_bin(cells: Vector) -> Matrix:
            sums: Matrix = (with_cells(part, cells).T @ bins_of_rows).toarray()
            return sums.T.reshape(-1, n_bins, part.shape[1])

        gaps, ranks = np.isnan(part.data), rank_columns(part)
        counts = sizes - (by_bin(1.0 * gaps) if gaps.any() else np.zeros(part.shape[1]))
        rank_sums = by_bin(ranks.offsets) + counts * ranks.of_zero
        p_values = rank_sum_test(rank_sums[:, 0], counts[:, 0], ranks)
        sums, variances = by_bin(np.where(gaps, 0, part.data)), ranks.squares / ranks.n.clip(1)
        return _figures(sums, counts, rank_sums, variances, p_values)

    return parallel_map(describe, range(0, values.shape[1], step))


def _of_categories(column: Any, membership: Sparse, n_bins: int) -> tuple[Any, _Figures]:
    levels, marks = indicators(column)
    totals, n = marks.sum(axis=0), np.array(marks.sum())
    kept = np.flatnonzero(totals >= _RAREST_LEVEL)
    shape = membership.shape[0] // n_bins, n_bins, len(kept)
    hits = (membership @ marks[:, kept]).toarray().reshape(shape)
    counts = np.repeat(membership @ marks.sum(axis=1), len(kept)).reshape(shape)
    totals = totals[kept]
    p_values = count_test(hits[:, 0], counts[:, 0], totals, n)
    # An indicator's centred ranks are n / 2 times its departures from its mean.
    rank_sums, variances = (n * hits - counts * totals) / 2, totals * (n - totals) / 4
    return levels[kept], _figures(hits, counts, rank_sums, variances, p_values)


def _figures(
    sums: Matrix, counts: Matrix, rank_sums: Matrix, variances: Vector, p_values: Matrix
) -> _Figures:
    near, rest = counts[:, 0], counts[:, 1:].sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        effect = 2 * rank_sums[:, 0] / (near * rest)
        # The nearest bin leads unless another beats it by two standard errors.
        mean_ranks = np.sign(effect)[:, None] * rank_sums / counts
        errors = np.sqrt(variances * (1 / counts + 1 / counts[:, :1]))
        peaks = ~(mean_ranks - mean_ranks[:, :1] > 2 * errors).any(axis=1)
        return _Figures(sums / counts, sums[:, 1:].sum(axis=1) / rest, effect, p_values, peaks)


def _tabulate(
    model: ArchetypeModel, terms: list[tuple[Any, str]], parts: list[_Figures], fdr: float
) -> Enrichment:
    whole = _Figures(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
    k, n_bins, m = whole.bins.shape
    table = pd.DataFrame(terms * k, columns=["column", "level"])
    table.insert(0, "archetype", np.repeat(model.archetype_names_, m))
    effect, p_values = whole.effect.ravel(), whole.p_value.ravel()
    adjusted = q_values(p_values)
    found = (adjusted <= fdr) & whole.peaks.ravel()
    table = table.assign(
        near=whole.bins[:, 0].ravel(),
        rest=whole.rest.ravel(),
        effect=effect,
        p_value=p_values,
        q_value=adjusted,
        enriched=found & (effect > 0),
        depleted=found & (effect < 0),
        circular=table["column"].isin(model._input_names or []),
    )
    order = np.lexsort((-np.abs(effect), p_values, np.repeat(np.arange(k), m)))
    bins = whole.bins.transpose(0, 2, 1).reshape(-1, n_bins)[order]
    return Enrichment(table.iloc[order].reset_index(drop=True), bins, fdr)
