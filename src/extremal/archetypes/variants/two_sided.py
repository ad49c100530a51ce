"""The run that fits archetypes of rows and of columns together.

X ≈ S Z Tᵀ with Z = B X Cᵀ, where S (n×k), T (p×c), B (k×n) and C (c×p) have rows on the
simplex. With one side fixed, the other is an archetype problem in c or k dimensions.
"""

from typing import NamedTuple

import numpy as np

from ...core.jit import kernel
from ...core.rows import Block
from ...core.types import Mask, Matrix, Vector
from ..kernels.packed import Packed, dot, pack, row_add
from ..kernels.projection import project_rows
from ..solvers.cloud import Cloud
from ..solvers.mixtures import Mixtures
from ..solvers.projection import cached_supports
from .hull_step import Quadratic, improve_in_place, mix
from .momentum import MomentumRun, Point, spread_out


class Sides(NamedTuple):
    """Z, the best T for the best S, and the products SᵀWS and SᵀWXT."""

    Z: Matrix
    T: Matrix
    SS: Matrix
    SXT: Matrix


class TwoSidedRun(MomentumRun[Sides]):
    """A run from mixtures of rows, and coefficients C and compositions T of the columns.

    The cloud's centre is one number repeated. Subtracting that from every cell does not change
    the problem.
    """

    def __init__(self, cloud: Cloud, start: Mixtures, C: Matrix, T: Matrix) -> None:
        super().__init__(cloud, (spread_out(start, cloud.rows.n_rows), C, T))
        self._rows, self._level = cloud.rows.fork(), float(cloud.centre[0])
        self._packed = pack(cloud.rows.matrix)
        self._total = Cloud.around(cloud.rows, cloud.centre).total
        self._supports = np.zeros(T.shape, np.bool_)

    @property
    def biarchetypes(self) -> Matrix:
        """Z, k×c."""
        return self.findings.Z + self._level

    @property
    def archetypes(self) -> Matrix:
        return self.biarchetypes @ self.findings.T.T

    def _assess(self, point: Point, tol: float) -> tuple[float, Sides]:
        B, C, T = point
        Z = mix(B, self.cloud.rows.matrix) @ C.T - self._level
        SS, SX = self._rows.total(_row_statistics, Z @ T.T, self._level)
        G, T = Z.T @ SS @ Z, np.empty_like(T)
        project_rows(G, SX.T @ Z, self._supports, T)
        SXT = SX @ T
        loss = self._total - 2 * np.vdot(Z, SXT) + np.vdot(G, T.T @ T)
        return max(float(loss), 0.0), Sides(Z, T, SS, SXT)

    def _propose(self) -> Point:
        (B, C, _), (_, T, SS, SXT), X = self.point, self.findings, self.cloud.rows.matrix
        TT, all_columns = T.T @ T, np.ones(len(T), np.bool_)
        B = _improved(self._packed, self._level, self.cloud.eligible, B, C, SS, TT, SXT)
        mixed = pack(mix(B, X).T)
        C = _improved(mixed, self._level, all_columns, C, np.eye(len(B)), TT, SS, SXT.T.copy())
        return B, C, T

    def _grams(self) -> Matrix:
        Z = self.archetypes
        return np.array([self.findings.SS, Z @ Z.T])


def _row_statistics(block: Block, archetypes: Matrix, level: float) -> tuple[Matrix, Matrix]:
    supports = cached_supports(block, len(archetypes))
    return _place_rows(pack(block.values), block.weights, archetypes, level, supports)


@kernel
def _products(X: Packed, n: int, Y: Matrix, level: float) -> Matrix:
    """(X − level) Yᵀ."""
    k, p = Y.shape
    products, columns, offsets = np.zeros((n, k)), np.empty((p, k)), np.zeros(k)
    for j in range(k):
        for f in range(p):
            columns[f, j] = Y[j, f]
            offsets[j] += level * Y[j, f]
    if len(X.pointers):
        for i in range(n):
            for cell in range(X.pointers[i], X.pointers[i + 1]):
                for j in range(k):
                    products[i, j] += X.cells[cell] * columns[X.columns[cell], j]
    else:
        np.dot(X.dense, columns, products)
    for i in range(n):
        for j in range(k):
            products[i, j] -= offsets[j]
    return products


@kernel
def _place_rows(
    X: Packed, weights: Vector, Y: Matrix, level: float, supports: Mask
) -> tuple[Matrix, Matrix]:
    """Project the rows less `level` on the archetypes Y, and return SᵀWS and SᵀW(X − level)."""
    n, (k, p) = len(weights), Y.shape
    S, G, SS, SX = np.empty((n, k)), np.empty((k, k)), np.zeros((k, k)), np.zeros((k, p))
    for a in range(k):
        for b in range(k):
            G[a, b] = dot(Y[a], Y[b])
    project_rows(G, _products(X, n, Y, level), supports, S)
    for i in range(n):
        for a in range(k):
            share = weights[i] * S[i, a]
            if share > 0:
                row_add(X, i, share, SX[a])
                for b in range(k):
                    SS[a, b] += share * S[i, b]
    for a in range(k):
        for b in range(k):
            for f in range(p):
                SX[a, f] -= level * SS[a, b]
    return SS, SX


def _improved(
    X: Packed,
    level: float,
    eligible: Mask,
    B: Matrix,
    C: Matrix,
    own: Matrix,
    other: Matrix,
    cross: Matrix,
) -> Matrix:
    """Better B for the loss ⟨Z, own·Z·other − 2·cross⟩ of Z = B (X − level) Cᵀ.

    With other = LLᵀ, that is a sum of squares in the cells of ZL.
    """
    L, targets = _whiten(other, cross)
    atoms = _products(X, len(eligible), L.T @ C, level)
    Z, improved = B @ atoms, B.copy()
    gradient = own @ Z - targets
    model = Quadratic(gradient, own.diagonal().repeat(len(L)).reshape(Z.shape), own)
    improve_in_place(pack(atoms), eligible, gradient @ atoms.T, improved, Z, model, False)
    return improved


@kernel
def _whiten(G: Matrix, Y: Matrix) -> tuple[Matrix, Matrix]:
    """The Cholesky factor L of G, which may be singular, and YL⁻ᵀ."""
    L, solved, size = np.zeros(G.shape), np.empty(Y.shape), 0.0
    for a in range(len(G)):
        size += G[a, a]
    for b in range(len(G)):
        L[b, b] = np.sqrt(max(G[b, b] - dot(L[b, :b], L[b, :b]), 1e-12 * size))
        for a in range(b + 1, len(G)):
            L[a, b] = (G[a, b] - dot(L[a, :b], L[b, :b])) / L[b, b]
        for j in range(len(Y)):
            solved[j, b] = (Y[j, b] - dot(solved[j, :b], L[b, :b])) / L[b, b]
    return L, solved
