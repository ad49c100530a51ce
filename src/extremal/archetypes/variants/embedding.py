"""Coordinates whose products are a kernel: exact, or from some landmark rows (Nyström)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigvalsh, lapack, solve_triangular

from ...core.memory import require_memory
from ...core.rows import Block, Rows, dense
from ...core.threads import parallel_map
from ...core.types import Indices, Matrix, Values, Vector
from ..kernels.projection import project_rows
from .similarity import Kernel

# Rows are compared with anchors in chunks of about this many pairs, which stay in cache.
_CHUNK = 100_000
# Pivots below these shares of the largest diagonal value are dropped: rounding in an exact
# embedding, and too little to matter in one that is approximate anyway.
_EXACT_PIVOT, _NYSTROEM_PIVOT = 1e-12, 1e-7
# Down to this share, a factor needs no pivoting to place new rows accurately.
_SAFE_PIVOT = 1e-8
# Rounding to single precision, or to six digits in a file, leaves errors of about this size.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Embedding:
    """The chart of a kernel: each row's projection on the span of some landmark rows.

    Attributes
    ----------
    landmarks : those rows; for a precomputed kernel, their numbers
    factor : the lower Cholesky factor of their kernel matrix
    """

    kernel: Kernel
    landmarks: Values
    factor: Matrix

    def apply(self, rows: Rows) -> Rows:
        return rows.derive(_embed_block, self)

    def convert(self, values: Values) -> Values:
        K = self.kernel.between(values, self.landmarks)
        return solve_triangular(
            self.factor, K.T, lower=True, overwrite_b=True, check_finite=False
        ).T

    def restore(self, points: Matrix) -> Matrix:
        raise ValueError(
            "A point of a kernel's feature space has no place in the input's units. "
            "Use nearest_rows_, or the mixtures of rows in archetypes_."
        )

    def dual(self, points: Matrix) -> Matrix:
        """Points as linear combinations of the landmarks."""
        return np.asarray(solve_triangular(self.factor, points.T, lower=True, trans="T").T)


@dataclass(frozen=True)
class Readout:
    """Archetypes as combinations of a few anchor rows, which places rows under the true kernel.

    Attributes
    ----------
    shares : k×(number of anchors)
    gram : the archetypes' products in feature space
    """

    anchors: Values
    shares: Matrix
    gram: Matrix

    def place(self, kernel: Kernel, values: Values, diagonal: Vector) -> tuple[Matrix, Vector]:
        """The rows' compositions and squared residuals."""
        spans = chunks(values.shape[0], self.shares.shape[1])
        C = np.concatenate([kernel.between(values[s], self.anchors) @ self.shares.T for s in spans])
        S = np.empty_like(C)
        project_rows(self.gram.copy(), C, np.zeros(C.shape, np.bool_), S)
        losses = diagonal + np.einsum("ij,ij->i", S @ self.gram - 2 * C, S)
        return S, losses * (losses > 1e-12 * diagonal)


def chunks(n_rows: int, n_anchors: int) -> list[slice]:
    """Spans of rows whose kernel with the anchors is small."""
    size = max(64, _CHUNK // n_anchors)
    return [slice(first, first + size) for first in range(0, n_rows, size)]


def anchors_of(kernel: Kernel, rows: Rows, numbers: Indices) -> Values:
    """Rows as the kernel takes them for its second argument."""
    return numbers if kernel.name == "precomputed" else rows.take(numbers)


def kernel_matrix(kernel: Kernel, rows: Rows, numbers: Indices) -> Matrix:
    """The kernel among some rows."""
    anchors, K = anchors_of(kernel, rows, numbers), np.empty((len(numbers), len(numbers)))

    def fill(span: slice) -> None:
        K[span] = kernel.between(rows.take(numbers[span]), anchors)

    parallel_map(fill, chunks(len(K), len(K)))
    return K


def embed(
    kernel: Kernel, rows: Rows, weights: Vector, diagonal: Vector, rank: int
) -> tuple[Embedding, Indices, Matrix]:
    """An embedding of at most `rank` columns, its landmarks' numbers, and the rows in it.

    It depends on no seed, so that every fit of the same data has the same coordinates.
    """
    numbers = np.flatnonzero(weights > 0)
    exact = len(numbers) <= rank
    require_memory(
        8 * min(rank, len(numbers)) * (rows.n_rows + 3 * min(rank, len(numbers))),
        f"A kernel embedding of {rows.n_rows:,} rows in {min(rank, len(numbers)):,} columns",
        "Lower rank.",
    )
    if not exact:
        numbers = _choose_landmarks(kernel, rows, weights, diagonal, rank)
    embedding, numbers, factor = _span(kernel, rows, numbers, exact)
    landmarks = numbers[: factor.shape[1]]
    if np.array_equal(numbers, np.arange(rows.n_rows)):
        return embedding, landmarks, factor
    E = np.empty((rows.n_rows, factor.shape[1]))
    E[numbers] = factor
    _fill(embedding, rows, np.setdiff1d(np.arange(rows.n_rows), numbers), E)
    if not exact and kernel.name in ("precomputed", "callable"):
        excess = np.einsum("ij,ij->i", E, E) - diagonal
        if excess.max() > 1e3 * _ROUNDING * diagonal.max():
            raise _not_semidefinite(f"row {excess.argmax()} has a negative squared distance")
    return embedding, landmarks, E


def _fill(embedding: Embedding, rows: Rows, numbers: Indices, E: Matrix) -> None:
    if len(numbers) == 0:
        return
    # A product with the inverse is several times faster than a solve, and releases the GIL.
    inverse = lapack.dtrtri(embedding.factor, lower=True)[0].T

    def fill(span: slice) -> None:
        K = embedding.kernel.between(rows.take(numbers[span]), embedding.landmarks)
        E[numbers[span]] = K @ inverse

    parallel_map(fill, chunks(len(numbers), len(inverse) // 2 + 1))


def _choose_landmarks(
    kernel: Kernel, rows: Rows, weights: Vector, diagonal: Vector, rank: int
) -> Indices:
    """Half are drawn by weight, and half by what those leave unexplained, to reach rare kinds."""
    rng = np.random.default_rng(0)

    def draw(odds: Vector, count: int) -> Indices:
        keys = odds / rng.exponential(size=len(odds))
        return np.sort(np.argsort(-keys)[: min(count, np.count_nonzero(odds))])

    first = draw(weights, (rank + 1) // 2)
    trial = np.setdiff1d(draw(weights, 20 * rank), first)
    E = _span(kernel, rows, first, False)[0].convert(rows.take(trial))
    missed = np.maximum(diagonal[trial] - np.einsum("ij,ij->i", E, E), 0.0)
    return np.union1d(first, trial[draw(missed, rank - len(first))])


def _span(
    kernel: Kernel, rows: Rows, numbers: Indices, exact: bool
) -> tuple[Embedding, Indices, Matrix]:
    """The embedding that some rows span; those rows, landmarks first; and their coordinates."""
    K = kernel_matrix(kernel, rows, numbers)
    pivot = _EXACT_PIVOT if exact else _NYSTROEM_PIVOT
    if kernel.name in ("precomputed", "callable"):
        order, factor = _factorise_with_checks(K, pivot, numbers)
    else:
        order, factor = _factorise(K, pivot)
    rank, numbers = factor.shape[1], numbers[order]
    square = factor[:rank] if factor[0, 0] > 0 else np.ones((1, 1))
    return Embedding(kernel, anchors_of(kernel, rows, numbers[:rank]), square), numbers, factor


def _factorise(K: Matrix, pivot: float) -> tuple[Indices, Matrix]:
    """An order of the rows, and their coordinates in that order, by Cholesky. Overwrites K."""
    diagonal = K.diagonal().copy()
    tol = pivot * max(diagonal.max(), 0.0)
    # Without pivoting it is twice as fast, fails early, and leaves the upper triangle alone.
    failed = lapack.dpotrf(K.T, lower=False, clean=False, overwrite_a=True)[1]
    if not failed and K.diagonal().min() ** 2 > max(tol, _SAFE_PIVOT * diagonal.max()):
        for i in range(len(K)):
            K[i, i + 1 :] = 0.0
        return np.arange(len(K)), K
    np.fill_diagonal(K, diagonal)
    factor, pivots, rank, _ = lapack.dpstrf(K.T, tol, lower=True, overwrite_a=True)
    if rank == 0:
        return np.arange(len(K)), np.zeros((len(K), 1))
    return pivots.astype(np.int64) - 1, np.tril(factor[:, :rank])


def _factorise_with_checks(K: Matrix, pivot: float, numbers: Indices) -> tuple[Indices, Matrix]:
    size = np.abs(K).max()
    if (skew := np.abs(K - K.T)).max() > _ROUNDING * size:
        i, j = numbers[list(np.unravel_index(skew.argmax(), K.shape))]
        raise ValueError(
            f"The kernel matrix is not symmetric: row {i}, column {j} differs from row {j}, "
            f"column {i}. Use (K + K.T) / 2 if that is meant."
        )
    probe = np.random.default_rng(0).standard_normal(len(K)) / np.sqrt(len(K))
    for attempt, tol in enumerate((pivot, 10 * _ROUNDING)):
        order, factor = _factorise(K.copy(), tol)
        error = (K @ probe)[order] - factor @ (probe[order] @ factor)
        if attempt or np.abs(error).max() <= _ROUNDING * size:
            break
        # Either rounding has upset the small pivots, or the matrix is no kernel.
        values = eigvalsh(K)
        if values[0] < -_ROUNDING * size * np.sqrt(len(K)):
            raise _not_semidefinite(f"it has the eigenvalue {values[0]:.3g}")
    return order, factor


def _not_semidefinite(evidence: str) -> ValueError:
    return ValueError(
        f"The kernel matrix is not positive semidefinite: {evidence}. Pass similarities such as "
        "exp(−distance²), not distances, or set its negative eigenvalues to 0."
    )


def _embed_block(block: Block, embedding: Embedding) -> Block:
    return replace(block, values=dense(embedding.convert(block.values)))
