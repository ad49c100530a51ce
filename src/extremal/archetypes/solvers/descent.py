"""The engine. An iteration is one pass over the rows and one move within the pools."""

from functools import cached_property

import numpy as np

from ...core.rows import Block, Rows
from ...core.types import Mask, Matrix
from ..kernels.iteration import CALM, LOSS, PUSH, Goal, State, iterate, step, take_aim
from ..kernels.packed import pack
from ..kernels.sweep import Aim, sweep
from .cloud import Cloud, eligible_rows
from .mixtures import Mixtures
from .offers import Offers
from .pooled import PooledPoints
from .projection import cached_supports
from .run import CALM_NEEDED, Run

# In units of `Cloud.work`, a few hundredths of a second: how long Ctrl-C may have to wait.
_BETWEEN_CHECKS = 1e8


class Descent(Run):
    """A run of the engine.

    Each loss is that of the archetypes with the compositions of the pass before, so it bounds
    their true loss from above. A run that comes `after` another inherits its momentum.
    """

    def __init__(self, cloud: Cloud, start: Mixtures, after: Run | None = None) -> None:
        super().__init__(cloud)
        k, p = len(start), cloud.rows.n_columns
        self._work = cloud.work(k)
        self._one_block = cloud.rows.divided(k).is_one_block
        self._pooled = PooledPoints(cloud, start)
        self._aim = Aim.empty(k, p)
        self._gauges = np.array([np.inf, 0.5, 1.0, np.inf, 0.0])
        Z = pulls = self._pooled.points
        if isinstance(after, Descent) and after._aim.directions.shape == (p, 2 * k):
            pulls = np.ascontiguousarray(after._aim.directions[:, k:].T)
            self._gauges[PUSH] = max(0.5, after._gauges[PUSH])
        take_aim(self._aim, cloud.centre, Z, Z, pulls, cloud.reach)

    @property
    def archetypes(self) -> Matrix:
        return self._pooled.points + self.cloud.centre

    def mixtures(self) -> Mixtures:
        return self._pooled.mixtures()

    def _settled(self, tol: float, enough: float) -> bool:
        # A move that was taken back leaves the loss unchanged, yet is no sign of calm.
        calm = self._gauges[CALM] >= CALM_NEEDED or self._gauges[LOSS] <= enough
        return bool(calm) and super()._settled(tol, enough)

    def _advance(self, tol: float, enough: float, most: int) -> None:
        cloud, pooled, k = self.cloud, self._pooled, len(self._aim.gram)
        caution = 10.0 if tol <= 1e-4 else 1.0
        goal = Goal(float(cloud.total), tol, self._rounding, float(enough), CALM_NEEDED, caution)
        self._gauges[CALM] = min(self._gauges[CALM], CALM_NEEDED - 1)
        n_offers = pooled.make_room()
        state = State(pooled.points, pooled.pools, self._aim, self._gauges)
        if self._one_block:
            most = min(most, 100, 1 + int(_BETWEEN_CHECKS / self._work))
            before, grams = np.empty(most), np.empty((most, 2, k, k))
            done = iterate(
                state,
                pooled.hull,
                goal,
                cloud.weights,
                cloud.eligible,
                self._supports,
                before,
                grams,
            )
            self.losses[-1:] = before[:done].tolist()
            self.grams.extend(grams[:done])
        else:
            SS, SX, offers = self._rows.total(
                sweep_block, self._aim, n_offers, pooled.shelf.fetches
            )
            self.grams.append(np.array([SS, self._aim.gram]))
            places = pooled.shelf.places(offers.rows, offers)
            self.losses[-1:] = [step(state, pooled.hull, goal, SS, SX, places)]
        self.losses.append(float(self._gauges[LOSS]))

    @cached_property
    def _supports(self) -> Mask:
        return np.zeros((self.cloud.rows.n_rows, len(self._aim.gram)), np.bool_)

    @cached_property
    def _rows(self) -> Rows:
        return self.cloud.rows.divided(len(self._aim.gram)).fork()


def sweep_block(
    block: Block, aim: Aim, n_offers: int, carry: bool
) -> tuple[Matrix, Matrix, Offers]:
    """One block's share of a pass: SᵀWS, SᵀWX and its offers."""
    supports = cached_supports(block, len(aim.gram))
    SS, SX, prices, rows = sweep(
        pack(block.values), block.weights.copy(), eligible_rows(block), aim, supports, n_offers
    )
    return SS, SX, Offers.of_block(block, prices, rows, carry)
