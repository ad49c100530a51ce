"""What the leading principal components leave unexplained: a floor under any archetypes' loss."""

import numpy as np

from ...core.jit import kernel
from ...core.rows import Block, dense
from ...core.threads import parallel_map
from ...core.types import Matrix, Values, Vector
from ..kernels.packed import Packed, pack
from ..solvers.cloud import Cloud

#: The bound is exact up to this many rows or columns. Beyond, the columns are dealt into groups.
LARGEST_EXACT = 1024
_GROUP_WIDTH = 256
# The products of all groups together stay below this many numbers, if the rank allows.
_MOST_PRODUCTS = 2**21
# Taken off the result, as a share of the sum of squares, so that rounding cannot raise it.
_ROUNDING = 1e-14
# An origin farther than this many spreads gives the same result, with more rounding error.
_FARTHEST_ORIGIN = 300.0


def pca_bound(cloud: Cloud, k: int) -> float:
    """A loss that no k archetypes can beat, from one pass. It is 0 for rows with gaps.

    Their mixtures lie in a flat of k − 1 dimensions, and no flat fits better than that of the
    leading principal components.
    """
    return unexplained(cloud, k - 1)


def unexplained(cloud: Cloud, rank: int, origin: Vector | None = None) -> float:
    """The weighted squared distances of the rows from the best flat of `rank` dimensions.

    The flat goes through `origin`, if there is one. Where both rows and columns are many, each
    group of columns gets a flat of its own, which can only lower the result.
    """
    rows = cloud.rows
    n, p = rows.n_rows, rows.n_columns
    if rank >= min(n, p):
        return 0.0
    width = max(min(_GROUP_WIDTH, _MOST_PRODUCTS // p), 4 * rank, 1)
    by_rows = rows.matrix is not None and n < p and n <= LARGEST_EXACT
    groups = 0 if by_rows else 1 if p <= LARGEST_EXACT else -(-p // width)
    memo = cloud.memo if origin is None else {}
    if ("spectrum", groups) not in memo:
        memo["spectrum", groups] = _spectrum(cloud, groups, origin)
    variances, size = memo["spectrum", groups]
    trailing = variances[:, : max(variances.shape[1] - rank, 0)].sum()
    return max(float(trailing - _ROUNDING * (rank + 1) * max(size, variances.sum())), 0.0)


def _spectrum(cloud: Cloud, groups: int, origin: Vector | None) -> tuple[Matrix, float]:
    """The rising eigenvalues of each group's scatter, and the sum of squares behind them.

    With no groups, they come from the products of rows. There are none for rows with gaps.
    """
    if groups == 0:
        scatters, size = _scatter_of_rows(cloud.rows.matrix, cloud.weights, origin)
    else:
        mass, sums, scatters = cloud.rows.total(_moments, groups)
        size = float(np.einsum("gii", scatters).sum())
        mean = sums / mass
        offset = _dealt(_offset(mean, origin, float(size / mass - mean @ mean)), groups)
        mean = _dealt(mean, groups)
        scatters -= (mass * mean[:, :, None]) * mean[:, None]
        if origin is not None:
            scatters += (mass * offset[:, :, None]) * offset[:, None]
    if not np.isfinite(size):
        return np.empty((1, 0)), 0.0
    shares = np.array_split(scatters, min(len(scatters), 16))
    return np.concatenate(parallel_map(np.linalg.eigvalsh, shares)), size


def _offset(mean: Vector, origin: Vector | None, variance: float) -> Vector:
    """The mean as seen from the origin, or from itself."""
    offset = mean - (mean if origin is None else origin)
    length, longest = np.linalg.norm(offset), _FARTHEST_ORIGIN * np.sqrt(max(variance, 0.0))
    return offset * (longest / length) if length > longest else offset


def _scatter_of_rows(
    values: Values, weights: Vector, origin: Vector | None
) -> tuple[Matrix, float]:
    """The n×n matrix with the scatter's eigenvalues, and the sum of squares that went into it."""
    gram, shares = dense(values @ values.T), weights / weights.sum()
    size, mean = float(weights @ np.diag(gram)), shares @ values
    pivot = mean - _offset(mean, origin, size / weights.sum() - mean @ mean)
    products, roots = values @ pivot, np.sqrt(weights)
    gram += pivot @ pivot - products - products[:, None]
    return (gram * roots * roots[:, None])[None], size


def _dealt(values: Matrix, groups: int) -> Matrix:
    """Column j as column j // groups of group j % groups, with zeros to fill the last places."""
    *leading, p = values.shape
    dealt = np.zeros((groups, *leading, -(-p // groups)))
    for group in range(groups):
        part = values[..., group::groups]
        dealt[group, ..., : part.shape[-1]] = part
    return dealt


def _moments(block: Block, groups: int) -> tuple[float, Vector, Matrix]:
    """The weight, the weighted sum, and each group's weighted products of columns."""
    values, weights = block.values, block.weights
    if isinstance(values, np.ndarray):
        scaled = values if (weights == 1).all() else values * np.sqrt(weights)[:, None]
        dealt = scaled[None] if groups == 1 else _dealt(scaled, groups)
        products = dealt.transpose(0, 2, 1) @ dealt
    else:
        width = -(-values.shape[1] // groups)
        products = np.zeros((groups, width, width))
        _sparse_products(pack(values), weights, products)
    return float(weights.sum()), weights @ values, products


@kernel
def _sparse_products(X: Packed, weights: Vector, products: Matrix) -> None:
    """Fill in the lower triangles, which are all that is read. Columns must ascend in a row."""
    groups, width = products.shape[0], products.shape[1]
    counts = np.zeros(groups, np.int64)
    places, cells = np.empty((groups, width), np.uint32), np.empty((groups, width))
    for i in range(len(weights)):
        for cell in range(X.pointers[i], X.pointers[i + 1]):
            place, group = divmod(X.columns[cell], np.uint32(groups))
            seen = counts[group]
            places[group, seen], cells[group, seen] = place, X.cells[cell]
            counts[group] = seen + 1
            weighted = weights[i] * X.cells[cell]
            for other in range(seen + 1):
                products[group, place, places[group, other]] += weighted * cells[group, other]
        for cell in range(X.pointers[i], X.pointers[i + 1]):
            counts[X.columns[cell] % np.uint32(groups)] = 0
