"""The run that fits archetypes of rows and of columns together.

X ≈ S Z Tᵀ with Z = B X Cᵀ, where S (n×k), T (p×c), B (k×n) and C (c×p) have rows on the
simplex. With one side fixed, the other is an archetype problem in c or k dimensions.
"""

from typing import NamedTuple

import numpy as np

from ...core.rows import Block
from ...core.types import Matrix
from ..kernels.projection import project_rows
from ..solvers.cloud import Cloud
from ..solvers.mixtures import Mixtures
from ..solvers.projection import cached_supports
from .hull_step import Quadratic, improve_mixtures, mix
from .momentum import MomentumRun, Point


class Sides(NamedTuple):
    """Z, the best T for the best S, and the products SᵀWS and SᵀWXT."""

    Z: Matrix
    T: Matrix
    SS: Matrix
    SXT: Matrix


class TwoSidedRun(MomentumRun[Sides]):
    """A run from mixtures of rows, and coefficients C and compositions T of the columns.

    The cloud's total is its weighted sum of squares about its centre, which is one number
    repeated; the problem does not change when that is subtracted from every cell.
    """

    def __init__(self, cloud: Cloud, start: Mixtures, C: Matrix, T: Matrix) -> None:
        super().__init__(cloud, (start.matrix(cloud.rows.n_rows).toarray(), C, T))
        self._rows, self._level = cloud.rows.fork(), float(cloud.centre[0])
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
        SS, SX = self._rows.total(_place_rows, T @ Z.T, self._level)
        G, T = Z.T @ SS @ Z, np.empty_like(T)
        project_rows(G, SX.T @ Z, self._supports, T)
        SXT = SX @ T
        loss = self._total - 2 * np.vdot(Z, SXT) + np.vdot(G, T.T @ T)
        return max(float(loss), 0.0), Sides(Z, T, SS, SXT)

    def _propose(self) -> Point:
        (B, C, _), (_, T, SS, SXT), X = self.point, self.findings, self.cloud.rows.matrix
        TT, all_columns = T.T @ T, np.ones(len(T), np.bool_)
        B = _improve_side(X @ C.T - self._level, self.cloud.eligible, B, SS, TT, SXT)
        C = _improve_side(mix(B, X).T - self._level, all_columns, C, TT, SS, SXT.T)
        return B, C, T

    def _grams(self) -> Matrix:
        Z = self.archetypes
        return np.array([self.findings.SS, Z @ Z.T])


def _place_rows(block: Block, corners: Matrix, level: float) -> tuple[Matrix, Matrix]:
    """Project the rows on the p×k `corners`, and return SᵀWS and SᵀWX, all less `level`."""
    S = np.empty((len(block), corners.shape[1]))
    products = np.ascontiguousarray(block.values @ corners) - level * corners.sum(axis=0)
    project_rows(corners.T @ corners, products, cached_supports(block, S.shape[1]), S)
    WS = S.T * block.weights
    SS = WS @ S
    return SS, WS @ block.values - level * SS.sum(axis=1, keepdims=True)


def _improve_side(
    atoms: Matrix, eligible: np.ndarray, B: Matrix, own: Matrix, other: Matrix, cross: Matrix
) -> Matrix:
    """Better B for the loss ⟨Z, own·Z·other − 2·cross⟩ of Z = B @ atoms."""
    values, vectors = np.linalg.eigh(other)
    roots = np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    atoms = atoms @ (vectors * roots)
    Z = B @ atoms
    curvature = np.outer(np.diag(own), np.ones(len(roots)))
    model = Quadratic(own @ Z - cross @ (vectors / roots), curvature, own)
    return improve_mixtures(atoms, eligible, B, Z, model)
