"""The deviance of Bernoulli, Poisson and multinomial rows, and Newton's method for a row.

A cell with `hits` and `misses` at the fitted value θ costs −hits·ln θ − misses·ln(1 − θ).
Counts have no misses, and pay `exposure`·θ instead. The exposure is 1 for Poisson rows, and
for multinomial rows whatever makes the fitted total of the observed cells right.
"""

from dataclasses import dataclass

import numpy as np

from ...core.jit import helper, kernel
from ...core.rows import Block
from ...core.types import Mask, Matrix, Vector
from ..kernels.packed import Packed, dot, pack, row_add
from ..kernels.projection import project_row
from ..kernels.simplex import Order
from .hull_step import Quadratic
from .newton import Survey

FAMILIES = ("bernoulli", "poisson", "multinomial")
_BERNOULLI, _POISSON, _MULTINOMIAL = range(3)

# Rows of the scratch matrix that holds one row's cells.
_HITS, _MISSES, _GAPS, _FITTED, _NEXT, _SLOPE, _BEND = range(7)
_MOST_STEPS = 200
# While no θ falls by more than this share, a Newton step is sure to lower −ln θ.
_SAFE_FALL = 0.68


@dataclass(frozen=True)
class Deviance:
    """Twice the log-likelihood that a row loses against its own best parameters.

    Fitted values are kept `floor` away from 0, and probabilities as far from 1, so that an
    event which no archetype allows has a finite cost.
    """

    family: str
    floor: float
    conic = False

    def inside(self, Z: Matrix) -> Matrix:
        """Fitted values, moved off the edge of their domain."""
        return (Z * (1 - 2 * self.floor) if self.family == "bernoulli" else Z) + self.floor

    def survey(
        self, block: Block, Z: Matrix, S: Matrix, slack: float | None, modelled: bool = True
    ) -> Survey:
        (n, k), width = S.shape, Z.shape[1] * modelled
        model = Quadratic(np.zeros((k, width)), np.zeros((k, width)), np.zeros((k, k)))
        survey = Survey(np.empty(n), np.empty((n if slack is None else 0, k)), model)
        family, Z = FAMILIES.index(self.family), np.ascontiguousarray(self.inside(Z))
        _survey(family, pack(block.values), block.weights, Z, S, slack or 0.0, survey)
        return survey


@kernel
def _survey(
    family: int, X: Packed, weights: Vector, Z: Matrix, S: Matrix, slack: float, survey: Survey
) -> None:
    k, p = Z.shape
    # The zeros of sparse counts enter through the archetypes' totals alone.
    compact = len(X.pointers) > 0 and family != _BERNOULLI
    local = np.empty((k, p)) if compact else Z
    cells, small, G = np.empty((7, p)), np.zeros((6, k)), np.empty((k, k))
    factor, scratch = np.empty((k + 1, k + 1)), np.empty((2, k + 1))
    order, support = np.empty(k + 1, np.uint32), np.empty(k, np.bool_)
    totals, slopes, whole, exposures = small[0], small[1], small[4], small[5]
    for j in range(k):
        for f in range(p):
            whole[j] += Z[j, f]
    gradient, curvature, coupling = survey.model

    for i in range(len(S)):
        s, first, m = S[i], 0, p
        if compact:
            first, m = X.pointers[i], X.pointers[i + 1] - X.pointers[i]
            for cell in range(m):
                cells[_HITS, cell] = X.cells[first + cell]
            for j in range(k):
                for cell in range(m):
                    local[j, cell] = Z[j, X.columns[first + cell]]
        else:
            for f in range(p):
                cells[_HITS, f] = 0.0
            row_add(X, i, 1.0, cells[_HITS])
        count, n_gaps = _split(family, cells, m)
        if n_gaps == p or (family == _MULTINOMIAL and count == 0):
            survey.losses[i] = np.nan
            for j in range(k * (len(survey.slopes) > 0)):
                survey.slopes[i, j] = 0.0
            continue
        for j in range(k):
            totals[j] = whole[j] - dot(local[j, :m], cells[_GAPS]) if n_gaps else whole[j]
            totals[j] = max(totals[j], 1e-16 * whole[j])
        _fit(local, s, cells[_FITTED], m)
        if k > 1 and len(survey.slopes) == 0:
            _place(
                family, local, m, count, s, slack, cells, small, G, support, factor, order, scratch
            )
        exposure = _exposure(family, count, s, totals)
        survey.losses[i] = _deviance(family, cells, m, count, exposure, dot(s, totals))
        if len(survey.slopes):
            _differentiate(family, cells, m)
            for j in range(k):
                slopes[j] = exposure * totals[j] + dot(local[j, :m], cells[_SLOPE])
                survey.slopes[i, j] = 2 * slopes[j]
        if gradient.shape[1] == 0:
            continue

        _differentiate(family, cells, m)
        slope, bend = cells[_SLOPE], cells[_BEND]
        for f in range(m if n_gaps else 0):
            slope[f] -= exposure * cells[_GAPS, f]
        for j in range(k):
            share = 2 * weights[i] * s[j]
            if share == 0:
                continue
            exposures[j] += share * exposure
            for other in range(k):
                coupling[j, other] += weights[i] * s[j] * s[other]
            square = share * s[j]
            if compact:
                for cell in range(m):
                    gradient[j, X.columns[first + cell]] += share * slope[cell]
                    curvature[j, X.columns[first + cell]] += square * bend[cell]
            else:
                for f in range(p):
                    gradient[j, f] += share * slope[f]
                for f in range(p):
                    curvature[j, f] += square * bend[f]
    for j in range(k):
        for f in range(gradient.shape[1]):
            gradient[j, f] += exposures[j]


@helper
def _split(family: int, cells: Matrix, m: int) -> tuple[float, float]:
    """Turn the values in the row of hits into hits, misses and gaps; sum the first and last."""
    count = n_gaps = 0.0
    for f in range(m):
        x = cells[_HITS, f]
        hits, gap = (x, 0.0) if x == x else (0.0, 1.0)
        cells[_HITS, f], cells[_GAPS, f] = hits, gap
        count += hits
        n_gaps += gap
    if family == _BERNOULLI:
        for f in range(m):
            cells[_MISSES, f] = 1 - cells[_GAPS, f] - cells[_HITS, f]
    return count, n_gaps


@helper
def _fit(Z: Matrix, s: Vector, fitted: Vector, m: int) -> None:
    for f in range(m):
        fitted[f] = 0.0
    for j in range(len(s)):
        share = s[j]
        if share > 0:
            for f in range(m):
                fitted[f] += share * Z[j, f]


@helper
def _exposure(family: int, count: float, s: Vector, totals: Vector) -> float:
    return count / dot(s, totals) if family == _MULTINOMIAL else 1.0 * (family == _POISSON)


@helper
def _differentiate(family: int, cells: Matrix, m: int) -> None:
    """The first and second derivatives of the logarithmic terms in each θ."""
    hits, misses, fitted = cells[_HITS], cells[_MISSES], cells[_FITTED]
    slope, bend = cells[_SLOPE], cells[_BEND]
    if family == _BERNOULLI:
        for f in range(m):
            inverse = 1 / (fitted[f] * (1 - fitted[f]))
            below, above = (1 - fitted[f]) * inverse, fitted[f] * inverse
            slope[f] = misses[f] * above - hits[f] * below
            bend[f] = misses[f] * above * above + hits[f] * below * below
    else:
        for f in range(m):
            below = 1 / fitted[f]
            slope[f], bend[f] = -hits[f] * below, hits[f] * below * below


@helper
def _place(
    family: int,
    Z: Matrix,
    m: int,
    count: float,
    s: Vector,
    slack: float,
    cells: Matrix,
    small: Matrix,
    G: Matrix,
    support: Mask,
    factor: Matrix,
    order: Order,
    scratch: Matrix,
) -> None:
    """Move `s` and its fitted values to the least loss, by damped Newton steps on the simplex."""
    k, totals, slopes, c, goal = len(s), small[0], small[1], small[2], small[3]
    fitted, proposed = cells[_FITTED], cells[_NEXT]
    for _ in range(_MOST_STEPS):
        exposure = _exposure(family, count, s, totals)
        _differentiate(family, cells, m)
        _second_order(Z, cells, m, slopes, G)
        size = 1e-300
        for j in range(k):
            slopes[j] += exposure * totals[j]
            size += s[j] * (G[j, j] + exposure * totals[j])
        for j in range(k):
            G[j, j] += 1e-10 * size  # Few counts leave G singular.
            c[j], support[j] = dot(G[j], s) - slopes[j], s[j] > 0
        project_row(G, c, support, goal, factor, order, scratch)
        _fit(Z, goal, proposed, m)
        gain = 0.0
        for j in range(k):
            gain += slopes[j] * (s[j] - goal[j])
        fall, change = _relative_changes(family, cells, m)
        step = min(1.0, _SAFE_FALL / max(fall, 1e-300))
        for j in range(k):
            s[j] = (1 - step) * s[j] + step * goal[j]
        for f in range(m):
            fitted[f] = (1 - step) * fitted[f] + step * proposed[f]
        # A full step leaves about the square of the relative change of what it gained.
        # Where gaps make the exposure move, the step is not Newton's, and may leave as much.
        moved = abs(_exposure(family, count, s, totals) - exposure) > 1e-11 * exposure
        left = gain if moved else gain * min(change, 1.0) ** 2
        if step == 1 and left <= slack + 1e-19 * size and (change < 0.9 or gain <= 1e-15 * size):
            return


@helper
def _second_order(Z: Matrix, cells: Matrix, m: int, slopes: Vector, G: Matrix) -> None:
    """The gradient and Hessian of the logarithmic terms in s, three products at a time."""
    slope, bend = cells[_SLOPE], cells[_BEND]
    for j in range(len(G)):
        for a in range(j, -1, -3):
            b, c = max(a - 1, 0), max(a - 2, 0)
            first = with_a = with_b = with_c = 0.0
            for f in range(m):
                scaled = Z[j, f] * bend[f]
                first += Z[j, f] * slope[f]
                with_a += scaled * Z[a, f]
                with_b += scaled * Z[b, f]
                with_c += scaled * Z[c, f]
            slopes[j] = first
            G[j, a] = G[a, j] = with_a
            G[j, b] = G[b, j] = with_b
            G[j, c] = G[c, j] = with_c


@helper
def _bits(x: float) -> int:
    """An integer that orders non-negative numbers as they do; its maximum can be vectorised."""
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@helper
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@helper
def _relative_changes(family: int, cells: Matrix, m: int) -> tuple[float, float]:
    """The largest share by which a step lowers, and changes, the argument of any logarithm."""
    fall = change = 0
    bernoulli = family == _BERNOULLI
    for f in range(m):
        fitted, move = cells[_FITTED, f], cells[_NEXT, f] - cells[_FITTED, f]
        hit, missed = cells[_HITS, f] > 0, bernoulli & (cells[_MISSES, f] > 0)
        upper = missed & ((move > 0) | (not hit))
        share = move / (1 - fitted if upper else -fitted) if hit | missed else 0.0
        fall, change = max(fall, _bits(share)), max(change, _bits(abs(share)))
    return _from_bits(fall), _from_bits(change)


@helper
def _log(x: float) -> float:
    """ln x to rounding, and finite at 0. Unlike the C library's, it can be vectorised."""
    exponent = (_bits(x) - 0x3FE6A09E667F3BCD) >> 52  # The bits of √½.
    mantissa = _from_bits(_bits(x) - (exponent << 52))
    t = (mantissa - 1) / (mantissa + 1)
    u = t * t
    tail = 1 / 11 + u * (1 / 13 + u * (1 / 15 + u * (1 / 17 + u / 19)))
    series = 1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * (1 / 9 + u * tail))))
    return exponent * 0.6931471805599453 + 2 * t * series


@helper
def _deviance(
    family: int, cells: Matrix, m: int, count: float, exposure: float, fitted_total: float
) -> float:
    hits, misses, fitted = cells[_HITS], cells[_MISSES], cells[_FITTED]
    total = 0.0
    if family == _BERNOULLI:
        for f in range(m):
            total += hits[f] * _log(hits[f] / fitted[f])
            total += misses[f] * _log(misses[f] / (1 - fitted[f]))
    else:
        for f in range(m):
            total += hits[f] * _log(hits[f] / (exposure * fitted[f]))
        total += exposure * fitted_total - count
    return max(2 * total, 0.0)
