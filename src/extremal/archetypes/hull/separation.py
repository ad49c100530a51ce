"""Whether a point lies outside the hull of others, by Wolfe's method with an early exit.

A point x is inside if 0 is a mixture of the unit vectors from x to the others. The simplex
solver finds the shortest mixture y of a few of them. Either −y separates x from all the others,
or one of those that it fails to separate joins the few, and y gets shorter.
"""

from typing import NamedTuple

import numpy as np

from ...core.jit import helper, kernel
from ...core.types import Indices, Mask, Matrix, Vector
from ..kernels.packed import dot
from ..kernels.simplex import solve

#: Points are searched in tiles of this many.
TILE = 64
# The squared angle, in radians, below which the simplex solver no longer sees a corner.
_NO_CORNER = 2e-13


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


@kernel
def separate(
    points: Matrix, crowd: Crowd, asked: Indices, directions: Matrix, resolution: float
) -> Mask:
    """Which of the `asked` points stand out from the crowd's others by more than `resolution`.

    `directions` holds a unit vector for each point to try first, and receives the one that
    separates it.
    """
    p = points.shape[1]
    slots = min(p, crowd.numbers.size) + 2
    units, gram, factor = (
        np.empty((slots, p)),
        np.empty((slots, slots)),
        np.empty((slots + 1, slots + 1)),
    )
    weights, zeros, scratch = np.empty(slots), np.zeros(slots), np.empty((2, slots + 1))
    order, products = np.empty(slots + 1, np.uint32), np.empty(TILE)
    outside = np.zeros(len(asked), np.bool_)
    for query in range(len(asked)):
        own = asked[query]
        x, direction = points[own], directions[own]
        used = active = 0
        shortest = np.inf
        while True:
            rival = _rival(crowd, own, direction, dot(direction, x) - resolution, products)
            if rival < 0:
                outside[query] = True
                break
            slot = 0
            while slot < used and weights[slot] > 0:
                slot += 1
            if slot == slots:
                break
            used = max(used, slot + 1)
            unit = units[slot]
            for f in range(p):
                unit[f] = points[rival, f] - x[f]
            length = np.sqrt(dot(unit, unit))
            if length <= resolution:
                break
            for f in range(p):
                unit[f] *= 1.0 / length
            for other in range(used):
                gram[slot, other] = gram[other, slot] = dot(unit, units[other])
            weights[slot] = 0.0
            if active == 0:
                weights[0], order[0], active = 1.0, 0, 1
            active = solve(gram, zeros, weights, used, factor, order, active, scratch)
            for f in range(p):
                direction[f] = 0.0
            for a in range(active):
                share, member = weights[order[a]], units[order[a]]
                for f in range(p):
                    direction[f] -= share * member[f]
            squared = dot(direction, direction)
            if squared <= _NO_CORNER or squared >= shortest:
                break
            shortest, stretch = squared, 1.0 / np.sqrt(squared)
            for f in range(p):
                direction[f] *= stretch
    return outside
