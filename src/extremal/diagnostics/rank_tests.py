"""Tests of whether a few rows differ from the rest, for many columns at once."""

import numpy as np
from scipy import special, stats

from ..core.types import Matrix, Vector


def centred_ranks(values: Matrix) -> tuple[Matrix, Vector]:
    """Each column's mid-ranks less their mean, 0 in the gaps; and its largest number of ties."""
    ranks, ties = np.zeros(values.shape[::-1]), np.ones(values.shape[1])
    for j, column in enumerate(np.ascontiguousarray(values.T)):
        # Zeros are counted rather than sorted, since they are most of a sparse column.
        rest = np.flatnonzero((column != 0) & (column == column))
        zeros = column == 0
        _, codes, counts = np.unique(
            np.append(column[rest], 0.0), return_inverse=True, return_counts=True
        )
        counts[codes[-1]] += np.count_nonzero(zeros) - 1
        middles = counts.cumsum() - counts / 2 - counts.sum() / 2
        ranks[j] = zeros * middles[codes[-1]]
        ranks[j, rest], ties[j] = middles[codes[:-1]], counts.max()
    return ranks.T, ties


def rank_sum_test(sums: Matrix, near: Matrix, ranks: Matrix, n: Vector, ties: Vector) -> Matrix:
    """Two-sided Mann–Whitney p-values, from the sums of centred ranks over `near` of `n` rows.

    The normal approximation is far too bold where nearly all values tie, as a rare gene's do.
    So the tail is the heavier of that and a gamma tail with the exact skewness, after a
    continuity correction that grows with the ties.
    """
    squares = ranks * ranks
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = near * (n - near) / (n * (n - 1))
        variance = pairs * squares.sum(axis=0)
        third = pairs * (n - 2 * near) / np.maximum(n - 2, 1) * (squares * ranks).sum(axis=0)
        step = np.maximum(ties * ties / n, 1.0)
        z = np.maximum(np.abs(sums) - step / 4 - 0.25, 0.0) / np.sqrt(variance)
        skew = np.sign(sums) * third / variance**1.5
        shape = 4 / np.maximum(skew, 1e-3) ** 2
        tail = np.maximum(special.ndtr(-z), special.gammaincc(shape, shape + z * np.sqrt(shape)))
    return np.where(variance > 0, np.minimum(2 * tail, 1.0), np.nan)


def count_test(hits: Matrix, near: Matrix, total: Vector, n: Vector) -> Matrix:
    """Two-sided hypergeometric p-values for `hits` of a level's `total` among `near` of `n`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        many = hits * n >= near * total
    tail = stats.hypergeom.sf(
        np.where(many, hits, near - hits) - 1, n, np.where(many, total, n - total), near
    )
    testable = (near > 0) & (near < n) & (total > 0) & (total < n)
    return np.where(testable, np.minimum(2 * tail, 1.0), np.nan)


def q_values(p_values: Vector) -> Vector:
    """Benjamini and Hochberg's adjustment, over the tests that could be made."""
    adjusted, made = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    if made.any():
        adjusted[made] = stats.false_discovery_control(p_values[made])
    return adjusted
