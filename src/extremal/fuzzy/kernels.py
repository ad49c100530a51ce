"""Distances, memberships and weighted sums, fused over tiles of rows.

A tile holds `TILE` rows by column, so that every inner loop runs along rows with a fixed
length and stride, and compiles to vector instructions. Its lines are the p coordinates, then
1 and ‖x‖², zeros up to a multiple of four (the *depth*), and last the row weights. Against a
centre written as (−2v, ‖v‖², 1), one product gives ‖x − v‖².

The products are written out, four by four, because BLAS rounds a column differently according
to what stands beside it, and a fit must not depend on which other fits share its pass.
"""

import math

import numpy as np

from ..core.jit import helper, kernel
from ..core.types import Indices, Matrix, Vector

TILE = 192
#: Candidates that greedy k-means++ weighs for each centre: one product's worth.
TRIALS = 4
# Fits are taken together up to this many centres, whose distances stay in the nearest cache.
_BATCH = 28
# A squared distance below this share of ‖x‖² has lost too many digits in the product.
_CANCELLED = 2.0**-20

_LOG_SERIES = tuple(2 / math.log(2) / k for k in range(17, 0, -2))
_EXP_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(11, -1, -1))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@kernel
def _aligned(size: int) -> Vector:
    """Uninitialised memory that begins on a cache line."""
    memory = np.empty(size + 8)
    skip = -np.int64(memory.ctypes.data) % 64 // 8
    return memory[skip : skip + size]


@kernel
def make_tiles(
    X: Matrix, weights: Vector, columns: Indices, origin: Vector, factors: Vector
) -> Matrix:
    """Tiles of (X[:, columns] − origin) × factors. Rows of weight 0 fill up the last."""
    n, p = len(X), len(columns)
    size = ((p + 5) // 4 * 4 + 1) * TILE
    count = (n + TILE - 1) // TILE
    tiles = _aligned(count * size).reshape(count, size)
    for t in range(count):
        tile, rows = tiles[t], X[t * TILE : (t + 1) * TILE]
        _fill(tile[p * TILE :], 0.0)
        _fill(tile[p * TILE : (p + 1) * TILE], 1.0)
        norms = tile[(p + 1) * TILE :]
        for f in range(p):
            line, column = tile[f * TILE : (f + 1) * TILE], rows[:, columns[f]]
            shift, factor = origin[f], factors[f]
            for i in range(len(rows)):
                line[i] = (column[i] - shift) * factor
            _fill(line[len(rows) :], 0.0)
            for i in range(TILE):
                norms[i] += line[i] * line[i]
        for i in range(len(rows)):
            tile[size - TILE + i] = weights[t * TILE + i]
    return tiles


@kernel
def sweep(
    tiles: Matrix, centres: Matrix, edges: Indices, m: float, sums: Matrix, scores: Matrix
) -> None:
    """One pass for many fits; fit k owns the centres from `edges[k]` to `edges[k + 1]`.

    Adds Σ w uᵐ (x, 1, ‖x‖²) to each centre's row of `sums`, and to each fit's row of `scores`
    the weighted sums of the objective and of the largest membership.
    """
    p, base, n_fits = centres.shape[1], edges[0], len(edges) - 1
    factors = _as_factors(centres[base : edges[-1]])
    moments = np.zeros(factors.shape)
    widest = _BATCH
    for k in range(n_fits):
        widest = max(widest, edges[k + 1] - edges[k])
    cells, scratch = _aligned((widest + 3) * TILE), _aligned(2 * TILE)
    for t in range(len(tiles)):
        tile, n, first = tiles[t], _rows_in_use(tiles[t]), 0
        while first < n_fits:
            last = _end_of_batch(edges, first)
            low, count = edges[first], edges[last] - edges[first]
            _distances(tile, n, factors[low - base :], count, cells)
            for k in range(first, last):
                own = cells[(edges[k] - low) * TILE : (edges[k + 1] - low) * TILE]
                _find_nearest(tile, centres[edges[k] : edges[k + 1]], own, scratch)
                _weigh(tile[-TILE:], m, own, scratch, scores[k])
            _fill(cells[count * TILE : (count + 3) // 4 * 4 * TILE], 0.0)
            _add_moments(tile, n, cells, count, moments[low - base :])
            first = last
    for j in range(edges[-1] - base):
        for f in range(p + 2):
            sums[base + j, f] += moments[j, f]


@kernel
def write_memberships(
    tiles: Matrix, centres: Matrix, m: float, out: Matrix, labels: Indices
) -> None:
    """Write the rows' memberships into `out`, and the place of the first largest into `labels`."""
    c = len(centres)
    factors = _as_factors(centres)
    cells, scratch = _aligned((c + 3) * TILE), _aligned(2 * TILE)
    totals = scratch[TILE:]
    for t in range(len(tiles)):
        _distances(tiles[t], min(TILE, len(out) - t * TILE), factors, c, cells)
        _find_nearest(tiles[t], centres, cells, scratch)
        _fill(totals, 0.0)
        for j in range(c):
            line = cells[j * TILE :]
            for i in range(TILE):
                line[i] = _ratio(scratch[i], line[i])
            if m != 2.0:
                for i in range(TILE):
                    line[i] = _power(line[i], 1.0 / (m - 1.0))
            for i in range(TILE):
                totals[i] += line[i]
        rows, groups = out[t * TILE : (t + 1) * TILE], labels[t * TILE :]
        largest = scratch[:TILE]
        _fill(largest, 0.0)
        for j in range(c):
            line = cells[j * TILE :]
            for i in range(len(rows)):
                line[i] /= totals[i]
                groups[i] = j if line[i] > largest[i] else groups[i]
                largest[i] = max(largest[i], line[i])
            for i in range(len(rows)):
                rows[i, j] = line[i]


@kernel
def nearest_distances(tiles: Matrix, centres: Matrix) -> Vector:
    """Each row's squared distance from the nearest centre."""
    factors = _as_factors(centres)
    cells, nearest = _aligned((len(centres) + 3) * TILE), _aligned(len(tiles) * TILE)
    for t in range(len(tiles)):
        _distances(tiles[t], _rows_in_use(tiles[t]), factors, len(centres), cells)
        _find_nearest(tiles[t], centres, cells, nearest[t * TILE :])
    return nearest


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
    nearest, chances, trials = _aligned(size), _aligned(size), _aligned(TRIALS * size)
    labels, candidates = np.zeros(size, np.int64), np.zeros((TRIALS, p))
    costs, scratch = np.zeros(TRIALS), _aligned(2 * TILE)
    _fill(nearest, np.inf)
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
        factors = _as_factors(candidates)
        for t in range(len(tiles)):
            cells = trials[t * TRIALS * TILE : (t + 1) * TRIALS * TILE]
            _distances(tiles[t], _rows_in_use(tiles[t]), factors, n_trials, cells)
            weights, near = tiles[t, -TILE:], nearest[t * TILE :]
            for k in range(n_trials):
                line, cost = cells[k * TILE :], 0.0
                _find_nearest(tiles[t], candidates[k : k + 1], line, scratch)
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
    costs = np.zeros((n, n))
    for i in range(n):
        for j in range(i):
            costs[i, j] = _merging_cost(centres, masses, i, j)
    for _ in range(n - count):
        gone, kept = 1, 0
        for i in range(n):
            for j in range(i):
                if costs[i, j] < costs[gone, kept]:
                    gone, kept = i, j
        masses[kept] += masses[gone]
        share, masses[gone] = masses[gone] / masses[kept], 0.0
        for f in range(p):
            centres[kept, f] += share * (centres[gone, f] - centres[kept, f])
        for i in range(n):
            costs[max(i, kept), min(i, kept)] = _merging_cost(centres, masses, i, kept)
            costs[max(i, gone), min(i, gone)] = np.inf


@helper
def _merging_cost(centres: Matrix, masses: Vector, i: int, j: int) -> float:
    if masses[i] == 0 or masses[j] == 0:
        return np.inf
    gap = 0.0
    for f in range(centres.shape[1]):
        gap += (centres[i, f] - centres[j, f]) ** 2
    return float(gap * masses[i] * (masses[j] / (masses[i] + masses[j])))


@kernel
def _as_factors(centres: Matrix) -> Matrix:
    """Each centre as (−2v, ‖v‖², 1), with zeros to complete blocks of four by four."""
    c, p = centres.shape
    factors = np.zeros((c + 3, (p + 5) // 4 * 4))
    for j in range(c):
        norm = 0.0
        for f in range(p):
            factors[j, f] = -2.0 * centres[j, f]
            norm += centres[j, f] * centres[j, f]
        factors[j, p], factors[j, p + 1] = norm, 1.0
    return factors


@helper
def _fill(values: Vector, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@helper
def _rows_in_use(tile: Vector) -> int:
    """The number of rows up to the last that has weight."""
    n = TILE
    while n > 0 and tile[n - 1 - TILE] == 0:
        n -= 1
    return n


@helper
def _round_up(n: int) -> int:
    """A multiple of 32, which the compiler can see leaves a vector loop no remainder."""
    return (n + 31) >> 5 << 5


@helper
def _end_of_batch(edges: Indices, first: int) -> int:
    """Where to end the batch that begins with fit `first`, so that padding wastes the least."""
    best, least = first + 1, np.inf
    for last in range(first + 1, len(edges)):
        count = edges[last] - edges[first]
        if count > _BATCH:
            break
        waste = (-count % 4 + 2) / count
        if waste < least:
            best, least = last, waste
    return best


@helper
def _first_above(rising: Vector, value: float) -> int:
    low, high = 0, len(rising) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if rising[middle] > value else (middle + 1, high)
    return low


@helper
def _distances(tile: Vector, n: int, factors: Matrix, count: int, cells: Vector) -> None:
    """Write a line of squared distances for each of `count` centres, to at least `n` rows."""
    _fill(cells[: (count + 3) // 4 * 4 * TILE], 0.0)
    for f in range(0, factors.shape[1], 4):
        x = tile[f * TILE :]
        for j in range(0, count, 4):
            out, v = cells[j * TILE :], factors[j:, f:]
            a0, a1, a2, a3 = v[0, 0], v[0, 1], v[0, 2], v[0, 3]
            b0, b1, b2, b3 = v[1, 0], v[1, 1], v[1, 2], v[1, 3]
            c0, c1, c2, c3 = v[2, 0], v[2, 1], v[2, 2], v[2, 3]
            d0, d1, d2, d3 = v[3, 0], v[3, 1], v[3, 2], v[3, 3]
            for i in range(_round_up(n)):
                i1, i2, i3 = i + TILE, i + 2 * TILE, i + 3 * TILE
                x0, x1, x2, x3 = x[i], x[i1], x[i2], x[i3]
                out[i] = out[i] + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                out[i1] = out[i1] + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
                out[i2] = out[i2] + c0 * x0 + c1 * x1 + c2 * x2 + c3 * x3
                out[i3] = out[i3] + d0 * x0 + d1 * x1 + d2 * x2 + d3 * x3


@helper
def _add_moments(tile: Vector, n: int, cells: Vector, count: int, moments: Matrix) -> None:
    """Add the product of each of the first `count` lines of `cells` with each line of the tile."""
    for f in range(0, moments.shape[1], 4):
        x = tile[f * TILE :]
        for j in range(0, count, 4):
            w = cells[j * TILE :]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
            for i in range(_round_up(n)):
                i1, i2, i3 = i + TILE, i + 2 * TILE, i + 3 * TILE
                x0, x1, x2, x3 = x[i], x[i1], x[i2], x[i3]
                a, b, c, d = w[i], w[i1], w[i2], w[i3]
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
                c0, c1, c2, c3 = c0 + c * x0, c1 + c * x1, c2 + c * x2, c3 + c * x3
                d0, d1, d2, d3 = d0 + d * x0, d1 + d * x1, d2 + d * x2, d3 + d * x3
            block = (a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3)
            out = moments[j:, f:]
            for k in range(16):
                out[k // 4, k % 4] += block[k]


@helper
def _find_nearest(tile: Vector, centres: Matrix, cells: Vector, nearest: Vector) -> None:
    """Write each row's least distance, after redoing by differences any that lost its digits."""
    c, p = centres.shape
    _least(cells, c, nearest)
    norms, cancelled = tile[(p + 1) * TILE :], 0
    for i in range(TILE):
        cancelled += nearest[i] < _CANCELLED * norms[i]
    if cancelled:
        for j in range(c):
            line = cells[j * TILE : (j + 1) * TILE]
            _fill(line, 0.0)
            for f in range(p):
                x, v = tile[f * TILE :], centres[j, f]
                for i in range(TILE):
                    line[i] += (x[i] - v) * (x[i] - v)
        _least(cells, c, nearest)


@helper
def _least(cells: Vector, count: int, least: Vector) -> None:
    for i in range(TILE):
        least[i] = cells[i]
    for j in range(1, count):
        line = cells[j * TILE :]
        for i in range(TILE):
            least[i] = min(least[i], line[i])


@helper
def _weigh(weights: Vector, m: float, cells: Vector, scratch: Vector, scores: Vector) -> None:
    """Turn one fit's distances into w uᵐ, and add to its scores.

    With r = min D / D, t = r^(1/(m−1)) and s = Σt: u = t/s, uᵐ = t r s⁻ᵐ, and the row's
    objective is s¹⁻ᵐ min D. `scratch` holds min D, then room for s.
    """
    _fill(scratch[TILE:], 0.0)
    exponent = 1.0 / (m - 1.0)
    for start in range(0, len(cells), TILE):
        line = cells[start:]
        if m == 2.0:
            for i in range(TILE):
                r = _ratio(scratch[i], line[i])
                scratch[TILE + i] += r
                line[i] = r * r
        else:
            for i in range(TILE):
                r = _ratio(scratch[i], line[i])
                t = _power(r, exponent)
                scratch[TILE + i] += t
                line[i] = t * r
    objective = largest = 0.0
    for i in range(TILE):
        top = 1.0 / scratch[TILE + i]
        share = weights[i] * (top if m == 2.0 else _power(top, m - 1.0))
        objective += share * scratch[i]
        largest += weights[i] * top
        scratch[TILE + i] = share * top
    scores[0] += objective
    scores[1] += largest
    for start in range(0, len(cells), TILE):
        line = cells[start:]
        for i in range(TILE):
            line[i] *= scratch[TILE + i]


@helper
def _ratio(nearest: float, distance: float) -> float:
    """1 for the nearest centres, so that a row on a centre belongs to it alone."""
    return nearest / distance if distance > nearest else 1.0


@helper
def _power(x: float, exponent: float) -> float:
    """x ** exponent for x in [0, 1], to about 13 digits. Unlike `pow`, it vectorises."""
    bits = np.float64(x).view(np.int64)
    octave = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (octave << 52)).view(np.float64)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    square, series = z * z, 0.0
    for term in _LOG_SERIES:
        series = series * square + term
    # Results below 2⁻⁶⁰⁰ become 0: subnormal numbers in the products would be very slow.
    log = max(exponent * (np.int32(octave) + z * series), -600.0)
    whole = np.rint(log)
    series = 0.0
    for term in _EXP_SERIES:
        series = series * (log - whole) + term
    scale = np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)
    return series * scale if (x > 0.0) & (log > -600.0) else 0.0
