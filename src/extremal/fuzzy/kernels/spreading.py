"""The centres of a start: spread over the rows, and then thinned."""

import numpy as np

from ...core.alignment import aligned
from ...core.jit import helper, kernel
from ...core.types import Matrix, Vector
from .tiles import TILE, as_factors, distances, fill, find_nearest, rows_in_use

#: Candidates that greedy k-means++ weighs for each centre: one product's worth.
TRIALS = 4


@kernel
def spread_centres(
    tiles: Matrix, points: Matrix, uniforms: Matrix, greedy: bool, centres: Matrix, masses: Vector
) -> bool:
    """Pick distinct rows, by greedy k-means++ or by weight alone, and average those near each.

    `points` are the rows of the tiles. A centre left on a row would stay there in many
    dimensions, held by that row's membership of 1. Returns False if distinct rows run out.
    """
    c, p = centres.shape
    size = len(tiles) * TILE
    nearest, chances, trials = aligned(size), aligned(size), aligned(TRIALS * size)
    labels, candidates = np.zeros(size, np.int64), np.zeros((TRIALS, p))
    costs, scratch = np.zeros(TRIALS), aligned(2 * TILE)
    fill(nearest, np.inf)
    for j in range(c):
        total = 0.0
        for t in range(len(tiles)):
            weights, near, running = tiles[t, -TILE:], nearest[t * TILE :], chances[t * TILE :]
            for i in range(TILE):
                total += weights[i] * (near[i] if greedy and j > 0 else near[i] > 0)
                running[i] = total
        if not total > 0:
            return False
        n_trials = TRIALS if greedy and j > 0 else 1
        for k in range(n_trials):
            row = _first_above(chances[: len(points)], total * uniforms[j, k])
            costs[k] = 0.0
            for f in range(p):
                candidates[k, f] = points[row, f]
        factors = as_factors(candidates)
        for t in range(len(tiles)):
            cells = trials[t * TRIALS * TILE : (t + 1) * TRIALS * TILE]
            distances(tiles[t], rows_in_use(tiles[t]), factors, n_trials, cells)
            weights, near = tiles[t, -TILE:], nearest[t * TILE :]
            for k in range(n_trials):
                line, cost = cells[k * TILE :], 0.0
                find_nearest(tiles[t], candidates[k : k + 1], line, scratch)
                for i in range(TILE):
                    cost += weights[i] * min(near[i], line[i])
                costs[k] += cost
        best = 0
        for k in range(n_trials):
            # Two rows that serve only each other tie, and rounding must not choose.
            best = k if costs[k] < costs[best] * (1 - 1e-9) else best
        for t in range(len(tiles)):
            line = trials[(t * TRIALS + best) * TILE :]
            near, owners = nearest[t * TILE :], labels[t * TILE :]
            for i in range(TILE):
                closer = line[i] < near[i] * (1 - 1e-9)
                owners[i] = j if closer else owners[i]
                near[i] = line[i] if closer else near[i]
    for i in range(len(points)):
        weight, centre, point = tiles[i // TILE, i % TILE - TILE], centres[labels[i]], points[i]
        masses[labels[i]] += weight
        share = weight / masses[labels[i]]
        for f in range(p):
            centre[f] += share * (point[f] - centre[f])
    return True


@kernel
def merge_nearest(centres: Matrix, masses: Vector, count: int) -> None:
    """Merge weighted centres by Ward's rule until `count` remain. The others get mass 0."""
    n, p = centres.shape
    costs, partners = np.full((n, n), np.inf), np.zeros(n, np.int64)
    for i in range(n):
        for j in range(i):
            costs[i, j] = costs[j, i] = _merging_cost(centres, masses, i, j)
    for i in range(n):
        partners[i] = _cheapest(costs[i])
    for _ in range(n - count):
        kept = 0
        for i in range(n):
            kept = i if costs[i, partners[i]] < costs[kept, partners[kept]] else kept
        gone = partners[kept]
        masses[kept] += masses[gone]
        share, masses[gone] = masses[gone] / masses[kept], 0.0
        for f in range(p):
            centres[kept, f] += share * (centres[gone, f] - centres[kept, f])
        for i in range(n):
            costs[i, kept] = costs[kept, i] = _merging_cost(centres, masses, i, kept)
            costs[i, gone] = costs[gone, i] = np.inf
        # A merged pair is no nearer to a third centre than both were, so other partners stand.
        for i in range(n):
            if partners[i] == kept or partners[i] == gone:
                partners[i] = _cheapest(costs[i])


@helper
def _cheapest(costs: Vector) -> int:
    best = 0
    for j in range(len(costs)):
        best = j if costs[j] < costs[best] else best
    return best


@helper
def _merging_cost(centres: Matrix, masses: Vector, i: int, j: int) -> float:
    if i == j or masses[i] == 0 or masses[j] == 0:
        return np.inf
    gap = 0.0
    for f in range(centres.shape[1]):
        gap += (centres[i, f] - centres[j, f]) ** 2
    return float(gap * masses[i] * (masses[j] / (masses[i] + masses[j])))


@helper
def _first_above(rising: Vector, value: float) -> int:
    low, high = 0, len(rising) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if rising[middle] > value else (middle + 1, high)
    return low
