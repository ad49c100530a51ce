"""The volume of the archetypes' hull as a share of that of the rows (Shoval et al. 2012)."""

import numpy as np
from scipy.spatial import ConvexHull

from ..core.types import Matrix, Vector

#: Beyond this many dimensions a hull has too many facets to list, and volumes are estimated.
MOST_EXACT = 5
_RAYS = 200
# The cost of a unit step that no point can make. The archetypes lie about 1 from the origin.
_OUT_OF_REACH = 1e6
_PIVOTS_PER_DIMENSION = 50


def t_ratio(rows: Matrix, archetypes: Matrix) -> float:
    """The ratio of volumes within the archetypes' affine span; 0 if they are degenerate."""
    k, p = archetypes.shape
    centre, d = archetypes.mean(axis=0), min(k - 1, p)
    corners, lengths, axes = np.linalg.svd(archetypes - centre, full_matrices=False)
    if lengths[d - 1] <= 1e-9 * lengths[0]:
        return 0.0
    # A linear map keeps ratios of volumes, and this one makes the hulls round.
    corners, points = corners[:, :d], (rows - centre) @ (axes[:d].T / lengths[:d])
    if d <= MOST_EXACT:
        return float(ConvexHull(corners).volume / ConvexHull(points, qhull_options="QJ").volume)
    rng = np.random.default_rng(0)
    # Rays towards a simplex's surface each stand for an equal part of its volume.
    weights = rng.exponential(size=(_RAYS, k))
    weights[np.arange(_RAYS), np.arange(_RAYS) % k] = 0.0
    rays = weights / weights.sum(axis=1, keepdims=True) @ corners
    if k > d + 1:
        rays = rng.standard_normal((_RAYS, d))
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    inner = np.ones(_RAYS) if k == d + 1 else _reaches(corners, rays)
    return float(np.mean(inner**d) / np.mean(_reaches(points, rays) ** d))


def _reaches(points: Matrix, rays: Matrix) -> Vector:
    """The largest multiple of each ray that lies in the hull of the points and the origin.

    Its inverse is the least total weight with which the points sum to the ray. The simplex
    method solves these linear programmes for all rays in step, so that one product prices them.
    """
    count, d = rays.shape
    inverses = np.where(rays < 0, -1.0, 1.0)[:, None] * np.eye(d)  # Each basis starts as the axes.
    weights, costs = np.abs(rays), np.full((count, d), _OUT_OF_REACH)
    totals, running = np.empty(count), np.arange(count)
    for _ in range(_PIVOTS_PER_DIMENSION * d):
        totals[running] = (costs * weights).sum(axis=1)
        prices = (costs[:, None] @ inverses)[:, 0] @ points.T
        entering = prices.argmax(axis=1)
        improves = prices[np.arange(len(running)), entering] > 1 + 1e-7
        if not improves.any():
            break
        if not improves.all():
            running, entering, inverses, weights, costs = (
                part[improves] for part in (running, entering, inverses, weights, costs)
            )
        column = (inverses @ points[entering, :, None])[..., 0]
        room = np.divide(weights, column, out=np.full(column.shape, np.inf), where=column > 1e-10)
        leaving = np.arange(len(running)), room.argmin(axis=1)
        step, pivot_row = room[leaving], inverses[leaving] / column[leaving][:, None]
        weights = np.maximum(weights - step[:, None] * column, 0.0)
        inverses -= column[..., None] * pivot_row[:, None]
        weights[leaving], inverses[leaving], costs[leaving] = step, pivot_row, 1.0
    return 1 / totals
