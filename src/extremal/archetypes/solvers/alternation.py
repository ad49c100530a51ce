"""Cutler and Breiman's (1994) alternation, with exact solves in place of penalised NNLS."""

import numpy as np

from ...core.rows import Block
from ...core.types import Matrix, Vector
from .cloud import Cloud
from .mixtures import Mixtures
from .pooled import PooledPoints
from .projection import Polytope
from .run import Run


class Alternation(Run):
    """Project the rows, fit free archetypes by least squares, project those on the hull.

    The last step ignores how archetypes interact, so the loss can rise; the best is kept.
    """

    monotone = False

    def __init__(self, cloud: Cloud, start: Mixtures, after: Run | None = None) -> None:
        super().__init__(cloud)
        self._rows = cloud.rows.fork()
        self._pooled = PooledPoints(cloud, start)

    @property
    def archetypes(self) -> Matrix:
        return self._best_points + self.cloud.centre

    def mixtures(self) -> Mixtures:
        return self._best_mixtures

    def _advance(self, tol: float, enough: float, most: int) -> None:
        if not self.losses:
            self._project()
        Z = self._pooled.points
        self.grams.append(np.array([self._SS, Z @ Z.T]))
        # Solving for the change leaves an archetype that no row uses where it is.
        change = np.linalg.lstsq(self._SS, self._SX - self._SS @ Z, rcond=1e-12)[0]
        self._pooled.approach(Z + change)
        self._project()

    def _project(self) -> None:
        Z, centre = self._pooled.points, self.cloud.centre
        self._SS, self._SX, loss = self._rows.total(_statistics, Polytope.of(Z + centre), centre)
        self.losses.append(loss)
        if loss <= self.loss:
            self._best_points, self._best_mixtures = Z.copy(), self._pooled.mixtures()


def _statistics(block: Block, polytope: Polytope, centre: Vector) -> tuple[Matrix, Matrix, float]:
    S, losses, _ = polytope.project(block, warm=True)
    WS = S.T * block.weights
    SX = WS @ block.values - np.outer(WS.sum(axis=1), centre)
    return WS @ S, SX, float(block.weights @ losses)
