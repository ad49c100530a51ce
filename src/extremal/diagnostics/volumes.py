"""The volume of the archetypes' hull as a share of that of the rows (Shoval et al. 2012)."""

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import ConvexHull

from ..core.types import Matrix, Vector

#: Beyond this many dimensions a hull has too many facets to list, and volumes are estimated.
MOST_EXACT = 5
_RAYS = 200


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

    Its inverse is the least total weight with which the points sum to the ray. A faint
    penalty on that total turns this linear programme into non-negative least squares.
    """
    system = np.vstack([points.T, np.full(len(points), 1e-4)])
    return np.array([1 / nnls(system, np.append(ray, 0.0))[0].sum() for ray in rays])
