"""The search on a shortlist of m variables: perturb, climb, polish, keep what is better.

With loadings u_t, the constraints are c_st = a_s·u_t = 0, where the normal a_s is u_s for
orthogonal loadings and Σu_s for uncorrelated scores. Climbing changes supports under an
augmented Lagrangian. Polishing holds them, and moves all components together on the exact
constraints. The kernels call each other, which is why they share one file.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.jit import helper, kernel
from ..core.types import Indices, Matrix, Vector

#: Summed relative violations below this are rounding.
EXACT = 2e-11
_SWEEPS = 24
_MODULUS = 2**31 - 1


class Problem(NamedTuple):
    """`table` is Σ, whose largest variance is at most 1, or if `factored` an F with Σ = FFᵀ."""

    table: Matrix
    factored: bool
    diagonal: Vector
    counts: Indices
    uncorrelated: bool


class State(NamedTuple):
    """One row per component. A support is padded beyond the component's count."""

    supports: Indices
    loadings: Matrix
    images: Matrix  # Σu_t
    variances: Vector
    multipliers: Matrix


class Scratch(NamedTuple):
    """Working memory. `system` and the `pair_` arrays have one entry per pair of components."""

    random: Indices
    scores: Vector
    target: Vector
    pull: Vector
    taken: Indices
    weights: Vector
    dual: Vector
    column: Vector
    inverse: Matrix
    slots: Matrix
    residuals: Vector
    leverages: Vector
    spreads: Vector
    jacobian: NDArray[np.float64]
    system: Matrix
    pair_rows: Indices
    pair_values: Vector
    step: Matrix
    ascent: Matrix
    origin: Matrix


def new_state(r: int, k: int, m: int) -> State:
    """Room for r components of at most k out of m variables."""
    supports = np.zeros((r, k), np.int64)
    return State(supports, np.zeros((r, m)), np.zeros((r, m)), np.zeros(r), np.zeros((r, r)))


def new_scratch(problem: Problem, seed: int = 0) -> Scratch:
    """Working memory for one thread."""
    (m, width), r, k = problem.table.shape, len(problem.counts), int(problem.counts.max())
    pairs = r * (r - 1) // 2
    return Scratch(
        random=np.array([1 + seed % (_MODULUS - 1)]),
        scores=np.empty(width),
        target=np.empty(m),
        pull=np.empty(m),
        taken=np.zeros(m, np.int64),
        weights=np.empty(r),
        dual=np.empty(r),
        column=np.empty(r),
        inverse=np.empty((r, r)),
        slots=np.empty((r, k + 1)),
        residuals=np.empty(k + 1),
        leverages=np.empty((2, k + 1)).ravel(),
        spreads=np.empty(r),
        jacobian=np.empty((r, r, k)),
        system=np.empty((pairs, pairs)),
        pair_rows=np.empty((r, r), np.int64),
        pair_values=np.empty(pairs),
        step=np.zeros((r, k)),
        ascent=np.zeros((r, k)),
        origin=np.zeros((r, k)),
    )


@kernel
def explore(
    problem: Problem,
    best: State,
    current: State,
    trial: State,
    scratch: Scratch,
    favourites: Indices,
    n_trials: int,
    from_scratch: bool,
    temperature: float,
) -> tuple[float, float]:
    """Walk from `best`, and leave the best solution met there. Returns its value and defect.

    New components grow from single variables, more often from the first of `favourites`. A
    step that loses about `temperature` times a component's variance is still taken.
    """
    r = len(problem.counts)
    value, defect = 0.0, np.inf
    if not from_scratch:
        value, defect = _polish(problem, best, scratch, 1e-7, 0.0)
        _copy(best, current)
    best_value, best_defect = value, defect
    for _ in range(n_trials):
        lost = defect > EXACT
        floor = 0.0 if lost else value * (1 + temperature / r * np.log(_uniform(scratch)))
        _copy(current, trial)
        if not _perturb(problem, trial, scratch, favourites, lost):
            continue
        if not _climb(problem, trial, current, scratch, floor):
            continue
        found, flaw = _polish(problem, trial, scratch, 1e-7, floor)
        if flaw <= EXACT and found > floor:
            value, defect = found, flaw
            _copy(trial, current)
        if (
            found > best_value * (1 + 1e-9)
            if max(flaw, best_defect) <= EXACT
            else flaw < best_defect
        ):
            best_value, best_defect = found, flaw
            _copy(trial, best)
    return best_value, best_defect


@kernel
def finish(problem: Problem, state: State, scratch: Scratch) -> tuple[float, float]:
    """Polish to the precision of the arithmetic. Returns the value and the defect."""
    return _polish(problem, state, scratch, 1e-21, 0.0)


@helper
def _uniform(scratch: Scratch) -> float:
    """Park and Miller's generator: a walk owns its stream, whichever thread runs it."""
    scratch.random[0] = scratch.random[0] * 48271 % _MODULUS
    return float(scratch.random[0] / _MODULUS)


@helper
def _copy(source: State, into: State) -> None:
    r, m = source.loadings.shape
    for t in range(r):
        into.variances[t] = source.variances[t]
        for slot in range(source.supports.shape[1]):
            into.supports[t, slot] = source.supports[t, slot]
        for s in range(r):
            into.multipliers[t, s] = source.multipliers[t, s]
        for j in range(m):
            into.loadings[t, j] = source.loadings[t, j]
        for j in range(m):
            into.images[t, j] = source.images[t, j]


@helper
def _on_support(problem: Problem, state: State, t: int, vectors: Matrix, s: int) -> float:
    """The product of u_t with row `s` of `vectors`."""
    total = 0.0
    for slot in range(problem.counts[t]):
        j = state.supports[t, slot]
        total += state.loadings[t, j] * vectors[s, j]
    return total


@helper
def _refresh(problem: Problem, state: State, scratch: Scratch, t: int) -> None:
    """Give u_t unit length, and recompute its image and variance."""
    table, u, support, k = problem.table, state.loadings[t], state.supports[t], problem.counts[t]
    length = np.sqrt(_on_support(problem, state, t, state.loadings, t))
    for slot in range(k):
        u[support[slot]] /= length
    out = scratch.scores if problem.factored else state.images[t]
    for j in range(len(out)):
        out[j] = 0.0
    for slot in range(0, k - 3, 4):
        a, b, c, d = support[slot], support[slot + 1], support[slot + 2], support[slot + 3]
        ua, ub, uc, ud = u[a], u[b], u[c], u[d]
        for j in range(len(out)):
            out[j] += ua * table[a, j] + ub * table[b, j] + uc * table[c, j] + ud * table[d, j]
    for slot in range(k - k % 4, k):
        a = support[slot]
        ua = u[a]
        for j in range(len(out)):
            out[j] += ua * table[a, j]
    if problem.factored:
        for j in range(len(u)):
            total = 0.0
            for i in range(len(out)):
                total += table[j, i] * out[i]
            state.images[t, j] = total
    # The floor keeps divisions finite on a support without variance.
    state.variances[t] = max(_on_support(problem, state, t, state.images, t), 1e-100)


@helper
def _perturb(
    problem: Problem, state: State, scratch: Scratch, favourites: Indices, everything: bool
) -> bool:
    """Regrow some components, or shake one. Returns whether the result deserves a climb."""
    r, m = state.loadings.shape
    kind, first = _uniform(scratch), int(r * _uniform(scratch))
    if not everything and kind < 0.25:
        _move(problem, state, scratch, first, 1.0 + 4 * _uniform(scratch), 2 * _uniform(scratch))
        return True
    number = r if everything else 1 if kind < 0.8 else min(r, 2 + int(2 * _uniform(scratch) ** 2))
    before = after = 0.0
    chosen = scratch.pair_rows[0]
    for t in range(r):
        chosen[t] = t
    for i in range(number):
        pick = i + int((r - i) * _uniform(scratch))
        t = chosen[pick]
        chosen[pick], chosen[i] = chosen[i], t
        before += state.variances[t]
        for j in range(m):
            state.loadings[t, j] = state.images[t, j] = 0.0
        for s in range(r):
            state.multipliers[s, t] = state.multipliers[t, s] = 0.0
    stiffness = 0.3 * 30 ** _uniform(scratch)
    for i in range(number):
        t = chosen[i]
        seed = favourites[int(m * _uniform(scratch) ** 2)]
        for slot in range(problem.counts[t]):
            state.supports[t, slot] = (seed + slot) % m
        state.loadings[t, seed] = 1.0
        _refresh(problem, state, scratch, t)
        for _ in range(6):
            if _move(problem, state, scratch, t, stiffness, 0.0) == 0:
                break
        after += state.variances[t]
    return everything or after > before * (1 + 0.1 * np.log(_uniform(scratch)))


@helper
def _penalty(problem: Problem, state: State, s: int, t: int) -> float:
    """The weight of c_st² that deflates the stronger component out of the weaker one."""
    stronger = max(state.variances[s], state.variances[t])
    return float(1 / stronger if problem.uncorrelated else stronger)


@helper
def _climb(problem: Problem, state: State, known: State, scratch: Scratch, floor: float) -> bool:
    """Sweep until the supports rest. Gives up on falling below `floor` or back to `known`."""
    r = len(problem.counts)
    normals = state.images if problem.uncorrelated else state.loadings
    stiffness, quiet, estimate = 0.5 * 8 ** _uniform(scratch), 0, 0.0
    for sweep in range(_SWEEPS):
        swaps = 0
        for t in range(r):
            swaps += _move(problem, state, scratch, t, stiffness, 0.0)
        previous, estimate, strain, novelty = estimate, 0.0, 0.0, 0
        for t in range(r):
            estimate += state.variances[t]
            for s in range(t):
                c = _on_support(problem, state, t, normals, s)
                weight = _penalty(problem, state, s, t)
                state.multipliers[s, t] += stiffness * weight * c
                state.multipliers[t, s] = state.multipliers[s, t]
                estimate -= state.multipliers[s, t] * c
                strain += weight * c * c
            for slot in range(problem.counts[t]):
                novelty += known.loadings[t, state.supports[t, slot]] == 0
        if novelty == 0 and swaps == 0 and sweep > 0 and floor > 0:
            return False
        if sweep > 1 and estimate + 5 * abs(estimate - previous) + strain < floor:
            return False
        quiet = 0 if swaps else quiet + 1
        if quiet >= 2 and strain < 1e-4 * estimate / r:
            break
        stiffness *= 1.2
    return True


@helper
def _move(
    problem: Problem, state: State, scratch: Scratch, t: int, stiffness: float, noise: float
) -> int:
    """A truncated power step that takes the penalty exactly. Returns the number of swaps.

    With y = Σu/λ, it minimises ‖v − y‖² + ‖Av + b‖² over sparse v, for weighted normals A and
    multipliers b. That is a ridge regression whose dual has only r unknowns, so the exact
    effect of adding or dropping a variable is cheap.
    """
    r, m = state.loadings.shape
    k, u, support = problem.counts[t], state.loadings[t], state.supports[t]
    normals = state.images if problem.uncorrelated else state.loadings
    y, pull, weights, dual = scratch.target, scratch.pull, scratch.weights, scratch.dual
    residuals, leverages, taken = scratch.residuals, scratch.leverages, scratch.taken

    # A variable's own variance would keep it in the support, so the spectrum is shifted down.
    variance, least = state.variances[t], np.inf
    for slot in range(k):
        least = min(least, problem.diagonal[support[slot]])
    shift = min(max(least - (variance - least) / max(k - 1, 1), 0.0), 0.5 * variance)
    scale = 1 / (variance - shift)
    for j in range(m):
        y[j] = (state.images[t, j] - shift * u[j]) * scale
    if noise > 0:
        for j in range(m):
            y[j] *= 1 + noise * (2 * _uniform(scratch) - 1)
    for s in range(r):
        weight = stiffness * _penalty(problem, state, s, t)
        weights[s] = 0.0 if s == t else np.sqrt(weight * scale)
        dual[s] = weights[s] * state.multipliers[s, t] / weight
        for other in range(r):
            scratch.inverse[s, other] = 1.0 if s == other else 0.0
    for slot in range(k):
        taken[support[slot]] = 1
        _load(scratch, normals, support[slot], slot)
        _update(scratch, slot, slot, 1.0)

    for j in range(m):
        pull[j] = y[j]
    for s in range(r):
        force = weights[s] * dual[s]
        if force != 0:
            for j in range(m):
                pull[j] -= force * normals[s, j]
    swaps, weakest = 0, np.inf
    for slot in range(k):
        weakest = min(weakest, abs(residuals[slot]))
    for j in range(m):
        if abs(pull[j]) <= weakest or taken[j]:
            continue
        _load(scratch, normals, j, k)
        if residuals[k] ** 2 <= 0.5 * weakest**2 * (1 + leverages[k]):
            continue
        _update(scratch, k, k, 1.0)
        leaving, loss = k, (1 - 1e-9) * residuals[k] ** 2 / max(1 - leverages[k], 1e-12)
        for slot in range(k):
            if residuals[slot] ** 2 < loss * (1 - leverages[slot]):
                leaving, loss = slot, residuals[slot] ** 2 / (1 - leverages[slot])
        _update(scratch, leaving, k + 1, -1.0)
        if leaving < k:
            swaps += 1
            u[support[leaving]], taken[support[leaving]] = 0.0, 0
            support[leaving], taken[j] = j, 1
            residuals[leaving], leverages[leaving] = residuals[k], leverages[k]
            for s in range(r):
                scratch.slots[s, leaving] = scratch.slots[s, k]
            weakest = np.inf
            for slot in range(k):
                weakest = min(weakest, abs(residuals[slot]))
    length = 0.0
    for slot in range(k):
        u[support[slot]], taken[support[slot]] = residuals[slot], 0
        length += residuals[slot] ** 2
    if not 0 < length < np.inf:
        for slot in range(k):
            u[support[slot]] = 1.0
    _refresh(problem, state, scratch, t)
    return swaps


@helper
def _load(scratch: Scratch, normals: Matrix, j: int, slot: int) -> None:
    """Put variable `j` in a slot of the regression, with its residual and its leverage."""
    r, slots = len(normals), scratch.slots
    residual, leverage = scratch.target[j], 0.0
    for s in range(r):
        slots[s, slot] = scratch.weights[s] * normals[s, j]
        residual -= slots[s, slot] * scratch.dual[s]
    _solve_slot(scratch, slot)
    for s in range(r):
        leverage += slots[s, slot] * scratch.column[s]
    scratch.residuals[slot], scratch.leverages[slot] = residual, leverage


@helper
def _solve_slot(scratch: Scratch, slot: int) -> None:
    r, column = len(scratch.column), scratch.column
    for s in range(r):
        column[s] = 0.0
    for s in range(r):
        entry = scratch.slots[s, slot]
        if entry != 0:
            for other in range(r):
                column[other] += entry * scratch.inverse[s, other]


@helper
def _update(scratch: Scratch, slot: int, n_slots: int, sign: float) -> None:
    """Add (sign 1) or drop (-1) a slot by Sherman and Morrison, keeping `n_slots` current."""
    if scratch.leverages[slot] == 0:
        return
    r, column = len(scratch.column), scratch.column
    if sign < 0:
        _solve_slot(scratch, slot)
    gain = sign / max(1 + sign * scratch.leverages[slot], 1e-12)
    change = gain * scratch.residuals[slot]
    n_slots = max(n_slots, slot + 1)
    products = scratch.leverages[len(scratch.residuals) :]
    for i in range(n_slots):
        products[i] = 0.0
    for s in range(r):
        entry = column[s]
        if entry != 0:
            scratch.dual[s] += change * entry
            for other in range(r):
                scratch.inverse[s, other] -= gain * entry * column[other]
            for i in range(n_slots):
                products[i] += entry * scratch.slots[s, i]
    for i in range(n_slots):
        scratch.residuals[i] -= change * products[i]
        scratch.leverages[i] -= gain * products[i] ** 2


@helper
def _polish(
    problem: Problem, state: State, scratch: Scratch, tolerance: float, floor: float
) -> tuple[float, float]:
    """Reach the constraints, then follow the gradient along them by Barzilai–Borwein steps.

    Ends when the squared step is below `tolerance`, or `floor` is out of reach.
    """
    r, step, ascent = len(problem.counts), scratch.step, scratch.ascent
    for t in range(r):
        _refresh(problem, state, scratch, t)
    value, defect = _restore(problem, state, scratch)
    if defect > EXACT:
        return value, defect
    reference, length = value, 1.0
    for iteration in range(int(4 * np.log10(tolerance) ** 2)):
        for t in range(r):
            for slot in range(problem.counts[t]):
                j = state.supports[t, slot]
                step[t, slot] = state.images[t, j] / state.variances[t] - state.loadings[t, j]
        _project(problem, state, scratch, 0.0)
        size = slope = before = bend = 0.0
        for t in range(r):
            for slot in range(problem.counts[t]):
                old, new = ascent[t, slot], step[t, slot]
                size += new * new
                slope += state.variances[t] * new * new
                before += state.variances[t] * old * old
                bend += state.variances[t] * old * (old - new)
                ascent[t, slot] = new
                scratch.origin[t, slot] = state.loadings[t, state.supports[t, slot]]
        if size < tolerance or (iteration > 1 and value + 30 * slope < floor):
            break
        if iteration > 0:
            length = length * before / bend if bend > 0 else 4 * length
        length = min(length, 0.5 / np.sqrt(size))
        for attempt in range(9):
            length = length if attempt < 8 else 0.0
            for t in range(r):
                for slot in range(problem.counts[t]):
                    moved = scratch.origin[t, slot] + length * ascent[t, slot]
                    state.loadings[t, state.supports[t, slot]] = moved
                _refresh(problem, state, scratch, t)
            value, defect = _restore(problem, state, scratch)
            if defect <= EXACT and value >= reference * (1 - 1e-13):
                break
            length *= 0.25
        if length == 0:
            break
        reference += 0.3 * (value - reference)
    return value, defect


@helper
def _restore(problem: Problem, state: State, scratch: Scratch) -> tuple[float, float]:
    """Gauss–Newton steps onto the constraints. Returns the value and the defect."""
    r = len(problem.counts)
    normals = state.images if problem.uncorrelated else state.loadings
    least, setbacks = np.inf, 0
    while True:
        value = defect = 0.0
        for t in range(r):
            value += state.variances[t]
            # The size of the terms that cancel in c_st, so that weak components count too.
            spread = 0.0
            for slot in range(problem.counts[t]):
                j = state.supports[t, slot]
                spread += problem.diagonal[j] * state.loadings[t, j] ** 2
                scratch.step[t, slot] = 0.0
            spread = np.sqrt(max(spread, state.variances[t]))
            scratch.spreads[t] = spread if problem.uncorrelated else 1.0
            for s in range(t):
                c = _on_support(problem, state, t, normals, s)
                defect += abs(c) / (scratch.spreads[s] * scratch.spreads[t])
        setbacks += not defect < 0.7 * least
        least = min(least, defect)
        if defect < 1e-14 * r or setbacks > (0 if defect <= EXACT else 4):
            return value, defect if defect == defect else np.inf
        _project(problem, state, scratch, 1.0)
        for t in range(r):
            size = 0.0
            for slot in range(problem.counts[t]):
                size += scratch.step[t, slot] ** 2
            if size > 0:
                length = min(1.0, 0.5 / np.sqrt(size))
                for slot in range(problem.counts[t]):
                    state.loadings[t, state.supports[t, slot]] += length * scratch.step[t, slot]
                _refresh(problem, state, scratch, t)


@helper
def _project(problem: Problem, state: State, scratch: Scratch, repair: float) -> None:
    """Change `step` least, in the metric Σλ_t‖d_t‖², so that J·step = −repair·c.

    Without `repair`, the step is the gradient, and the state gets its Lagrange multipliers.
    """
    r, counts = len(problem.counts), problem.counts
    normals = state.images if problem.uncorrelated else state.loadings
    jacobian, system, rows = scratch.jacobian, scratch.system, scratch.pair_rows
    values, step = scratch.pair_values, scratch.step
    size = 0
    for t in range(r):
        rows[t, t] = -1
        for s in range(t):
            c = _on_support(problem, state, t, normals, s)
            excess, length = repair * c, 0.0
            for own, other in ((s, t), (t, s)):
                for slot in range(counts[own]):
                    j = state.supports[own, slot]
                    entry = normals[other, j] - c * state.loadings[own, j]
                    jacobian[own, other, slot] = entry
                    excess += entry * step[own, slot]
                    length += entry * entry
            # Disjoint supports, above all, leave nothing to enforce.
            binding = length > 1e-28 * (scratch.spreads[s] * scratch.spreads[t]) ** 2
            rows[s, t] = rows[t, s] = size if binding else -1
            if binding:
                values[size] = excess
                size += 1
                for i in range(size):
                    system[size - 1, i] = 0.0
    for t in range(r):
        for s in range(r):
            for other in range(s + 1 if rows[t, s] >= 0 else 0):
                if rows[t, other] >= 0:
                    total = 0.0
                    for slot in range(counts[t]):
                        total += jacobian[t, s, slot] * jacobian[t, other, slot]
                    system[rows[t, s], rows[t, other]] += total / state.variances[t]
    _solve_definite(system, values, size)
    for t in range(r):
        for s in range(r):
            multiplier = values[rows[t, s]] if rows[t, s] >= 0 else 0.0
            if repair == 0:
                state.multipliers[t, s] = multiplier
            if multiplier != 0:
                for slot in range(counts[t]):
                    step[t, slot] -= multiplier / state.variances[t] * jacobian[t, s, slot]


@helper
def _solve_definite(lower: Matrix, values: Vector, size: int) -> None:
    """Cholesky in place. A slight ridge lets constraints repeat each other."""
    for i in range(size):
        ridge = 1e-13 * lower[i, i]
        for j in range(i + 1):
            total = 0.0
            for inner in range(j):
                total += lower[i, inner] * lower[j, inner]
            rest = lower[i, j] - total
            lower[i, j] = rest * lower[j, j] if j < i else 1 / np.sqrt(max(rest, 0.0) + ridge)
        total = 0.0
        for j in range(i):
            total += lower[i, j] * values[j]
        values[i] = (values[i] - total) * lower[i, i]
    for i in range(size - 1, -1, -1):
        solved = values[i] * lower[i, i]
        values[i] = solved
        for j in range(i):
            values[j] -= lower[i, j] * solved
