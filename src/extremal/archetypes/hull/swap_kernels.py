"""The loss of sets of rows as archetypes, given up as soon as it cannot beat a limit.

Everything is in terms of products of rows, all measured from the same centre.
"""

from typing import NamedTuple

import numpy as np

from ...core.jit import helper, kernel
from ...core.types import Indices, Mask, Matrix, Vector
from ..kernels.projection import project_row
from ..kernels.simplex import Order


class Vacancy(NamedTuple):
    """The rows as m archetypes leave them, while one more is sought.

    Attributes
    ----------
    members : the m rows that stay
    products : n×m, of each row with them
    shares : m×n, each row's composition
    losses : each row's squared distance from their hull
    anchors : the product of each row's residual with its fit
    flat : m×n, each row's orthonormal coordinates within the members' affine span
    shifts : taking off both rows' shifts measures their product from the first member
    heights : each row's squared distance from that span
    order : the rows, those that most need the new archetype first
    """

    members: Indices
    products: Matrix
    shares: Matrix
    losses: Vector
    anchors: Vector
    flat: Matrix
    shifts: Vector
    heights: Vector
    order: Indices


class _Work(NamedTuple):
    """Room to project one row on k archetypes: their products, and the row's with them."""

    gram: Matrix
    products: Vector
    support: Mask
    shares: Vector
    factor: Matrix
    order: Order
    scratch: Matrix


def workspace(k: int) -> _Work:
    """Memory for one thread."""
    return _Work(
        np.empty((k, k)),
        np.empty(k),
        np.zeros(k, np.bool_),
        np.empty(k),
        np.empty((k + 1, k + 1)),
        np.empty(k + 1, np.uint32),
        np.empty((2, k + 1)),
    )


@helper
def _row_loss(work: _Work, length: float) -> float:
    G, c, s = work.gram, work.products, work.shares
    project_row(G, c, work.support, s, work.factor, work.order, work.scratch)
    for a in range(len(s)):
        if s[a] > 0:
            fitted = 0.0
            for b in range(len(s)):
                fitted += G[a, b] * s[b]
            length += s[a] * (fitted - 2 * c[a])
    return max(length, 0.0)


@helper
def _floors(
    vacancy: Vacancy, row: int, cross: Vector, least_height: float, floors: Vector, gains: Vector
) -> None:
    """Write a lower bound on each row's loss once `row` has joined.

    It is the larger of two: the distance from the enlarged affine span, and the old distance
    less how far `row` reaches along the old residual. Where that reach, `gains`, is not
    positive, nothing changes.
    """
    n = len(cross)
    for i in range(n):
        floors[i] = cross[i] - vacancy.shifts[i] - vacancy.shifts[row]
        gains[i] = cross[i] - vacancy.anchors[i]
    for a in range(len(vacancy.members)):
        along, product = vacancy.flat[a, row], vacancy.products[row, a]
        for i in range(n):
            floors[i] -= along * vacancy.flat[a, i]
        for i in range(n):
            gains[i] -= product * vacancy.shares[a, i]
    tall = vacancy.heights[row] > least_height
    inverse, trust = (1.0 / vacancy.heights[row], 1.0) if tall else (0.0, 0.0)
    for i in range(n):
        old = vacancy.losses[i]
        left = max(old - max(gains[i], 0.0), 0.0)
        from_span = trust * (vacancy.heights[i] - floors[i] * floors[i] * inverse)
        floors[i] = max(from_span, left * (left / (old + 1e-300)))


@kernel
def best_entrant(
    vacancy: Vacancy,
    lengths: Vector,
    weights: Vector,
    entrants: Indices,
    crosses: Matrix,
    limit: float,
    work: _Work,
) -> tuple[float, int]:
    """The lowest loss below `limit` that one of the `entrants` gives, and which; else −1.

    `crosses` holds their products with all rows.
    """
    n, m = vacancy.products.shape
    floors, gains, best = np.empty(n), np.empty(n), -1
    size = 0.0
    for a in range(m):
        size = max(size, lengths[vacancy.members[a]])
        for b in range(m):
            work.gram[a, b] = vacancy.products[vacancy.members[a], b]
    for place in range(len(entrants)):
        row, cross = entrants[place], crosses[place]
        _floors(vacancy, row, cross, 1e-6 * (size + lengths[row]), floors, gains)
        loss = 0.0
        for i in range(n):
            loss += weights[i] * floors[i]
        for a in range(m):
            work.gram[a, m] = work.gram[m, a] = vacancy.products[row, a]
        work.gram[m, m] = lengths[row]
        for i in vacancy.order:
            if loss >= limit:
                break
            if gains[i] > 0:
                for a in range(m):
                    work.products[a] = vacancy.products[i, a]
                    work.support[a] = vacancy.shares[a, i] > 0
                work.products[m], work.support[m] = cross[i], True
                loss += weights[i] * (_row_loss(work, lengths[i]) - floors[i])
        if loss < limit:
            limit, best = loss, row
    return limit, best


@kernel
def best_subset(gram: Matrix, weights: Vector, best: Indices, limit: float, work: _Work) -> float:
    """Try every set of k rows, and write the best into `best` if its loss beats `limit`."""
    n, k = len(gram), len(best)
    subset, order = np.arange(k), np.arange(n)
    while True:
        for a in range(k):
            for b in range(k):
                work.gram[a, b] = gram[subset[a], subset[b]]
        loss = last = 0.0
        for place in range(n):
            i = order[place]
            for a in range(k):
                work.products[a], work.support[a] = gram[i, subset[a]], False
            own = weights[i] * _row_loss(work, gram[i, i])
            loss += own
            # Costly rows drift to the front, where they end the next trials sooner.
            if place and own > last:
                order[place], order[place - 1] = order[place - 1], i
            else:
                last = own
            if loss >= limit:
                break
        if loss < limit:
            limit = loss
            for a in range(k):
                best[a] = subset[a]
        a = k - 1
        while a >= 0 and subset[a] == n - k + a:
            a -= 1
        if a < 0:
            return limit
        subset[a] += 1
        for b in range(a + 1, k):
            subset[b] = subset[b - 1] + 1
