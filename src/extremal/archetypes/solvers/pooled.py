"""Points of the data's hull, each kept as a mixture of a pool of rows that passes renew."""

import numpy as np

from ...core.rows import Block
from ...core.types import Indices, Matrix, Vector
from ..kernels.pools import Hull, approach_all, empty_pools, fill, offers_wanted
from .cloud import Cloud, eligible_rows
from .mixtures import Mixtures
from .offers import Offers, Shelf


class PooledPoints:
    """k points in the hull of a cloud.

    Attributes
    ----------
    points : k×p, measured from the centre
    """

    def __init__(self, cloud: Cloud, start: Mixtures) -> None:
        self.rows, self.centre, self.reach = cloud.rows, cloud.centre, cloud.reach
        self.shelf = Shelf(cloud.rows)
        self.points = np.empty((len(start), cloud.rows.n_columns))
        places = self.shelf.places(np.where(start.weights > 0, start.rows, -1))
        self._fill(Mixtures(places, start.weights))

    @property
    def hull(self) -> Hull:
        """The rows as kernels take them."""
        return Hull(self.shelf.packed, self.centre, self.reach)

    def mixtures(self) -> Mixtures:
        """The points as mixtures of rows."""
        return Mixtures(self.shelf.numbers(self.pools.members), self.pools.weights).trimmed()

    def make_room(self) -> int:
        """Enlarge the pools if need be, and return how many offers each can take."""
        active = max(self.pools.active.tolist())
        wanted = _offers_wanted(active)
        if active + wanted > self.pools.members.shape[1]:
            self._fill(Mixtures(self.pools.members, self.pools.weights).trimmed())
        return wanted

    def approach(self, targets: Matrix, tol: float = 1e-10) -> None:
        """Move each point to the point of the hull nearest to its target, by column generation.

        Targets are measured from the centre. A point is settled when no row lies beyond it,
        towards its target, by more than `tol` of the squared lengths involved.
        """
        offers: Indices = np.empty((len(targets), 0), np.int64)
        slack = tol * np.einsum("ij,ij->i", targets, targets).max()
        distance = np.inf
        while True:
            self.points[:] = targets
            approach_all(self.pools, self.hull, offers, self.points)
            pulls = targets - self.points
            distance, before = float(np.vdot(pulls, pulls)), distance
            if distance >= before:  # Only rounding had made the last offers look useful.
                return
            beyond = (np.einsum("ij,ij->i", pulls, self.points) + slack) / self.reach
            floors = beyond + pulls @ self.centre
            found = self.rows.total(_furthest, pulls, floors, self.make_room(), self.shelf.fetches)
            if found.rows.max() < 0:
                return
            offers = self.shelf.places(found.rows, found)

    def _fill(self, start: Mixtures) -> None:
        width = start.rows.shape[1]
        slots = min(max(40, 2 * width + 8), 3 * self.rows.n_columns // 2 + 12)
        self.pools = empty_pools(len(start), max(slots, width + _offers_wanted(width)))
        rows, weights = np.ascontiguousarray(start.rows), np.ascontiguousarray(start.weights)
        fill(self.pools, self.hull, rows, weights, self.points)


_offers_wanted = getattr(offers_wanted, "py_func", offers_wanted)


def nearest_in_hull(cloud: Cloud, targets: Matrix) -> PooledPoints:
    """The points of the hull nearest to `targets`, which are measured from the centre."""
    first = cloud.rows.total(_furthest, targets, np.full(len(targets), -np.inf), 1, False)
    pooled = PooledPoints(cloud, Mixtures.of_rows(first.rows[:, 0]))
    pooled.approach(targets)
    return pooled


def _furthest(block: Block, pulls: Matrix, floors: Vector, count: int, carry: bool) -> Offers:
    """For each pull, the `count` rows whose product with it is largest and above its floor."""
    prices = np.full((len(pulls), len(block) + count), -np.inf)
    prices[:, : len(block)] = np.where(eligible_rows(block), pulls @ block.values.T, -np.inf)
    lines = np.arange(len(pulls))[:, None]
    rows = np.sort(np.argpartition(prices, -count)[:, -count:])
    rows = rows[lines, np.argsort(-prices[lines, rows], kind="stable")]
    best = prices[lines, rows]
    return Offers.of_block(block, best, np.where(best > floors[:, None], rows, -1), carry)
