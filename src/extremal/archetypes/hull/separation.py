"""Whether a point lies outside the hull of others, by least squares with an early exit.

A point x is inside if 0 is a mixture of the unit vectors u from x to the others: if
e = (0, …, 0, 1) is a non-negative combination of the columns (u, 1). Lawson and Hanson's method
fits e with a few of them. Either the residual's direction separates x from all the others, or
one of those that it fails to separate joins the few.

The columns are kept as QR. The simplex solver works with their products instead, which squares
the rounding error: it misses corners flatter than 1e-6, and skewed data have many of those.
"""

from typing import NamedTuple

import numpy as np

from ...core.jit import helper, kernel
from ...core.types import Indices, Mask, Matrix, Vector
from ..kernels.packed import dot

#: Points are searched in tiles of this many.
TILE = 64
# An angle, in radians, that rounding alone can cause.
_NO_ANGLE = 1e-14


class Crowd(NamedTuple):
    """Points by falling length, so that a search can stop where they are too short to matter.

    Attributes
    ----------
    tiles : (tiles, p, TILE), the points as columns; the last place is padded with copies
    numbers : (tiles, TILE), the number of each
    radii : the length of each tile's first point
    """

    tiles: Matrix
    numbers: Indices
    radii: Vector


def gather(points: Matrix, numbers: Indices) -> Crowd:
    """The crowd of these ascending numbers, of points that are sorted by falling length."""
    padded = np.pad(numbers, (0, -len(numbers) % TILE), mode="edge").reshape(-1, TILE)
    tiles = np.ascontiguousarray(points[padded].transpose(0, 2, 1))
    return Crowd(tiles, padded, np.linalg.norm(tiles[:, :, 0], axis=1))


@helper
def _rival(crowd: Crowd, own: int, direction: Vector, level: float, products: Vector) -> int:
    """A point, not `own`, that reaches `level` along the unit `direction`; −1 if none does."""
    for tile in range(len(crowd.radii)):
        if crowd.radii[tile] < level:
            break
        for place in range(TILE):
            products[place] = 0.0
        for f in range(len(direction)):
            along = direction[f]
            for place in range(TILE):
                products[place] += along * crowd.tiles[tile, f, place]
        reached = 0
        for place in range(TILE):
            reached += products[place] >= level
        if reached:
            best, top = -1, level
            for place in range(TILE):
                if products[place] >= top and crowd.numbers[tile, place] != own:
                    best, top = crowd.numbers[tile, place], products[place]
            if best >= 0:
                return best
    return -1


class _Corral(NamedTuple):
    """The few columns: column j is Σᵢ R[j, i] Q[i] over i ≤ j, and Q has orthonormal rows."""

    Q: Matrix
    R: Matrix
    weights: Vector
    trial: Vector


@helper
def _orthogonalise(Q: Matrix, m: int, v: Vector, taken: Vector) -> float:
    """Take the first m rows of Q out of `v`, noting how much of each; return the length left."""
    for i in range(m):
        taken[i] = 0.0
    squared = dot(v, v)
    for _ in range(3):
        for i in range(m):
            along = dot(Q[i], v)
            taken[i] += along
            for f in range(len(v)):
                v[f] -= along * Q[i, f]
        before, squared = squared, dot(v, v)
        if squared > 0.1 * before:  # Else so much has cancelled that the rest is inexact.
            break
    return float(np.sqrt(squared))


@helper
def _drop(corral: _Corral, m: int, out: int) -> None:
    """Remove one of m columns, and make R triangular again by Givens rotations."""
    Q, R = corral.Q, corral.R
    for j in range(out, m - 1):
        corral.weights[j] = corral.weights[j + 1]
        for i in range(j + 2):
            R[j, i] = R[j + 1, i]
    for i in range(out, m - 1):
        inverse = 1.0 / np.sqrt(R[i, i] ** 2 + R[i, i + 1] ** 2)
        cos, sin = R[i, i] * inverse, R[i, i + 1] * inverse
        for j in range(i, m - 1):
            R[j, i], R[j, i + 1] = (
                cos * R[j, i] + sin * R[j, i + 1],
                cos * R[j, i + 1] - sin * R[j, i],
            )
        for f in range(Q.shape[1]):
            Q[i, f], Q[i + 1, f] = (
                cos * Q[i, f] + sin * Q[i + 1, f],
                cos * Q[i + 1, f] - sin * Q[i, f],
            )


@helper
def _refit(corral: _Corral, m: int) -> int:
    """Move the weights to the best positive ones, dropping columns; return how many stay."""
    weights, trial = corral.weights, corral.trial
    while True:
        for j in range(m):
            trial[j] = corral.Q[j, corral.Q.shape[1] - 1]
        step, out = 2.0, -1
        for j in range(m - 1, -1, -1):
            trial[j] /= corral.R[j, j]
            for i in range(j):
                trial[i] -= trial[j] * corral.R[j, i]
        for j in range(m):
            if trial[j] <= 0:
                room = weights[j] / (weights[j] - trial[j] + 1e-300)
                if room < step:
                    step, out = room, j
        for j in range(m):
            weights[j] = max(weights[j] + min(step, 1.0) * (trial[j] - weights[j]), 0.0)
        if out < 0:
            return m
        _drop(corral, m, out)
        m -= 1


@helper
def _stands_out(
    points: Matrix,
    own: int,
    crowd: Crowd,
    direction: Vector,
    blur: Vector,
    corral: _Corral,
    products: Vector,
) -> bool:
    x, p, m = points[own], points.shape[1], 0
    # Exact arithmetic would end far sooner; only a tie within rounding can go round in circles.
    for _ in range(100 * (p + 2)):
        level = 0.0
        for f in range(p):
            level += direction[f] * x[f] - abs(direction[f]) * blur[f]
        rival = _rival(crowd, own, direction, level, products)
        if rival < 0:
            return True
        column, apart = corral.Q[m], False
        for f in range(p):
            column[f] = points[rival, f] - x[f]
            apart |= abs(column[f]) > blur[f]
        if not apart:
            return False
        column[p] = 0.0
        length = np.sqrt(dot(column, column))
        for f in range(p):
            column[f] *= 1.0 / length
        column[p] = 1.0
        height = _orthogonalise(corral.Q, m, column, corral.R[m])
        if height <= _NO_ANGLE:
            return False
        for f in range(p + 1):
            column[f] *= 1.0 / height
        if column[p] <= 0:  # The rival is no help, so only the blur let it reach the level.
            return False
        corral.R[m, m], corral.weights[m] = height, 0.0
        m = _refit(corral, m + 1)
        if m > p:
            return False
        residual = corral.Q[m]
        for f in range(p + 1):
            residual[f] = f == p
        if _orthogonalise(corral.Q, m, residual, corral.trial) <= _NO_ANGLE:
            return False
        residual[p] = 0.0
        stretch = 1.0 / np.sqrt(dot(residual, residual))
        for f in range(p):
            direction[f] = stretch * residual[f]
    return False


@kernel
def separate(
    points: Matrix, crowd: Crowd, asked: Indices, directions: Matrix, blur: Vector
) -> Mask:
    """Which of the `asked` points stand out from the crowd's others by more than rounding.

    `directions` holds a unit vector for each point to try first, and receives the one that
    separates it. `blur` is the rounding error of each coordinate.
    """
    size = points.shape[1] + 1
    corral = _Corral(np.empty((size, size)), np.empty((size, size)), np.empty(size), np.empty(size))
    products, outside = np.empty(TILE), np.empty(len(asked), np.bool_)
    for query, own in enumerate(asked):
        outside[query] = _stands_out(points, own, crowd, directions[own], blur, corral, products)
    return outside
