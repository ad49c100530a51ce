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
_SWEEPS = 16
_QUIET_MOVES = 2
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


class Plan(NamedTuple):
    """What one walk tries.

    New components grow from single variables: first from those in `hints`, each beside the
    component to replace (-1 for the weakest), then more often from the first of `favourites`.
    A step that loses about `temperature` times a component's variance is still taken. The
    walk ends early once another thread sets `halt[0]`.
    """

    hints: Indices
    favourites: Indices
    n_trials: int
    temperature: float
    from_scratch: bool
    halt: Indices


class Ridge(NamedTuple):
    """The regression of `_move`: a slot per variable of the support, and one for a candidate."""

    slots: Matrix  # A, one column per slot
    inverse: Matrix  # (I + AAᵀ)⁻¹
    dual: Vector
    column: Vector
    residuals: Vector
    leverages: Vector
    products: Vector


class Newton(NamedTuple):
    """The linearised constraints of `_project`, and the steps along them."""

    jacobian: NDArray[np.float64]
    system: Matrix
    rows: Indices  # each pair's row in the system, or -1
    values: Vector
    spreads: Vector
    step: Matrix
    ascent: Matrix
    origin: Matrix


class Scratch(NamedTuple):
    """The rest of a walk's working memory."""

    random: Indices
    scores: Vector
    target: Vector
    pull: Vector
    taken: Indices
    weights: Vector
    order: Indices
    unrest: Indices  # per component, the quiet moves still needed before it may be skipped
    ridge: Ridge


def new_state(r: int, k: int, m: int) -> State:
    """Room for r components of at most k out of m variables."""
    supports = np.zeros((r, k), np.int64)
    return State(supports, np.zeros((r, m)), np.zeros((r, m)), np.zeros(r), np.zeros((r, r)))


def new_scratch(problem: Problem, seed: int = 0) -> Scratch:
    """Working memory for one thread."""
    (m, width), r, k = problem.table.shape, len(problem.counts), int(problem.counts.max())
    ridge = Ridge(np.empty((r, k + 1)), np.empty((r, r)), *np.empty((2, r)), *np.empty((3, k + 1)))
    return Scratch(
        random=np.array([1 + seed % (_MODULUS - 1)], np.int64),
        scores=np.empty(width),
        target=np.empty(m),
        pull=np.empty(m),
        taken=np.zeros(m, np.int64),
        weights=np.empty(r),
        order=np.arange(r),
        unrest=np.empty(r, np.int64),
        ridge=ridge,
    )


def new_newton(problem: Problem) -> Newton:
    """Working memory for polishing."""
    r, k = len(problem.counts), int(problem.counts.max())
    pairs = r * (r - 1) // 2
    return Newton(
        np.empty((r, r, k)),
        np.empty((pairs, pairs)),
        np.empty((r, r), np.int64),
        np.empty(pairs),
        np.empty(r),
        *np.zeros((3, r, k)),
    )


@kernel
def explore(
    problem: Problem,
    best: State,
    current: State,
    trial: State,
    scratch: Scratch,
    newton: Newton,
    plan: Plan,
) -> tuple[float, float]:
    """Walk from `best`, and leave the best solution met there. Returns its value and defect."""
    r = len(problem.counts)
    value, defect = 0.0, np.inf
    if not plan.from_scratch:
        value, defect = _polish(problem, best, scratch.scores, newton, 1e-7, 0.0)
        _copy(best, current)
    best_value, best_defect = value, defect
    for number in range(plan.n_trials):
        if plan.halt[0] and number > 0:
            break
        lost = defect > EXACT
        floor = (
            0.0 if lost else value * (1 + plan.temperature / r * np.log(_uniform(scratch.random)))
        )
        _copy(current, trial)
        if not _perturb(problem, trial, scratch, plan, number - plan.from_scratch, lost):
            continue
        if not _climb(problem, trial, current, scratch, floor):
            continue
        found, flaw = _polish(problem, trial, scratch.scores, newton, 1e-7, floor)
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
def finish(problem: Problem, state: State, scratch: Scratch, newton: Newton) -> tuple[float, float]:
    """Polish to the precision of the arithmetic. Returns the value and the defect."""
    return _polish(problem, state, scratch.scores, newton, 1e-21, 0.0)


@helper
def _uniform(stream: Indices) -> float:
    """Park and Miller's generator: a walk owns its stream, whichever thread runs it."""
    stream[0] = stream[0] * 48271 % _MODULUS
    return float(stream[0] / _MODULUS)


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
def _refresh(problem: Problem, state: State, scores: Vector, t: int) -> None:
    """Give u_t unit length, and recompute its image and variance."""
    table, u, support, k = problem.table, state.loadings[t], state.supports[t], problem.counts[t]
    length = np.sqrt(_on_support(problem, state, t, state.loadings, t))
    for slot in range(k):
        u[support[slot]] /= length
    out = scores if problem.factored else state.images[t]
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
    problem: Problem, state: State, scratch: Scratch, plan: Plan, hint: int, everything: bool
) -> bool:
    """Regrow some components, or shake one. Returns whether the result deserves a climb."""
    (r, m), random, order = state.loadings.shape, scratch.random, scratch.order
    hinted = hint < len(plan.hints) and not everything
    kind = 0.5 if hinted else _uniform(random)
    number = r if everything else 1 if kind < 0.8 else min(r, 2 + int(2 * _uniform(random) ** 2))
    for i in range(number):
        pick = i + int((r - i) * _uniform(random))
        if hinted:
            pick = _place_of(problem, state, order, plan.hints[hint, 1])
        order[pick], order[i] = order[i], order[pick]
    for i in range(r):
        scratch.unrest[order[i]] = _QUIET_MOVES if i < number else 1
    stiffness = 0.3 * 30 ** _uniform(random)
    if not everything and kind < 0.25:
        _move(problem, state, scratch, order[0], stiffness, 2 * _uniform(random))
        return True
    before = after = 0.0
    for i in range(number):
        t = order[i]
        before += state.variances[t]
        for j in range(m):
            state.loadings[t, j] = state.images[t, j] = 0.0
        for s in range(r):
            state.multipliers[s, t] = state.multipliers[t, s] = 0.0
    for i in range(number):
        t = order[i]
        seed = plan.hints[hint, 0] if hinted else plan.favourites[int(m * _uniform(random) ** 2)]
        _sow(problem, state, scratch, t, seed)
        for _ in range(6):
            if _move(problem, state, scratch, t, stiffness, 0.0) == 0:
                break
        after += state.variances[t]
    return everything or bool(after > before * (1 + 0.1 * np.log(_uniform(random))))


@helper
def _place_of(problem: Problem, state: State, order: Indices, wanted: int) -> int:
    """Where in `order` a component is, or for -1 the one with least variance per variable."""
    place, least = 0, np.inf
    for i in range(len(order)):
        t = order[i]
        merit = -np.inf if t == wanted else state.variances[t] / problem.counts[t]
        if merit < least:
            place, least = i, merit
    return place


@helper
def _sow(problem: Problem, state: State, scratch: Scratch, t: int, seed: int) -> None:
    """Make the empty u_t a single variable, on a support of roughly its closest relatives."""
    k, support, image = problem.counts[t], state.supports[t], state.images[t]
    m = len(image)
    for slot in range(k):
        support[slot] = (seed + slot) % m
    state.loadings[t, seed] = 1.0
    _refresh(problem, state, scratch.scores, t)
    # Bisection finds a cut that at least k variables reach, far sooner than swaps would.
    low, high = 0.0, np.sqrt(state.variances[t])
    for _ in range(8):
        middle, above = (low + high) / 2, 0
        for j in range(m):
            above += abs(image[j]) >= middle
        low, high = (middle, high) if above >= k else (low, middle)
    slot = 1
    for j in range(m):
        if slot < k and j != seed and abs(image[j]) >= low:
            support[slot] = j
            slot += 1


@helper
def _penalty(problem: Problem, state: State, s: int, t: int) -> float:
    """The weight of c_st² that deflates the stronger component out of the weaker one."""
    stronger = max(state.variances[s], state.variances[t])
    return float(1 / stronger if problem.uncorrelated else stronger)


@helper
def _climb(problem: Problem, state: State, known: State, scratch: Scratch, floor: float) -> bool:
    """Sweep until the supports rest. Gives up on falling below `floor` or back to `known`."""
    r, unrest = len(problem.counts), scratch.unrest
    normals = state.images if problem.uncorrelated else state.loadings
    stiffness, estimate = 0.5 * 8 ** _uniform(scratch.random), 0.0
    for sweep in range(_SWEEPS):
        swaps = 0
        for t in range(r):
            if unrest[t] > 0:
                changes = _move(problem, state, scratch, t, stiffness, 0.0)
                unrest[t] = _QUIET_MOVES if changes else unrest[t] - 1
                swaps += changes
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
                if weight * c * c > 1e-3 * min(state.variances[s], state.variances[t]):
                    unrest[s], unrest[t] = max(unrest[s], 1), max(unrest[t], 1)
            for slot in range(problem.counts[t]):
                novelty += known.loadings[t, state.supports[t, slot]] == 0
        if novelty == 0 and swaps == 0 and floor > 0:
            return False
        if sweep > 1 and estimate + 3 * abs(estimate - previous) + strain < floor:
            return False
        restless = 0
        for t in range(r):
            restless += unrest[t]
        if restless == 0:
            break
        stiffness *= 1.3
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
    y, pull, weights, ridge = scratch.target, scratch.pull, scratch.weights, scratch.ridge
    slots, residuals, leverages, taken = (
        ridge.slots,
        ridge.residuals,
        ridge.leverages,
        scratch.taken,
    )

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
            y[j] *= 1 + noise * (2 * _uniform(scratch.random) - 1)
    for s in range(r):
        weight = stiffness * _penalty(problem, state, s, t)
        weights[s] = 0.0 if s == t else np.sqrt(weight * scale)
        ridge.column[s] = weights[s] * state.multipliers[s, t] / weight
        for slot in range(k):
            slots[s, slot] = weights[s] * normals[s, support[slot]]
    for slot in range(k):
        taken[support[slot]], residuals[slot] = 1, y[support[slot]]
    _regress(ridge, k)

    for j in range(m):
        pull[j] = y[j]
    for s in range(r):
        force = weights[s] * ridge.dual[s]
        if force != 0:
            for j in range(m):
                pull[j] -= force * normals[s, j]
    swaps, weakest = 0, _least_size(residuals, k)
    for j in range(m):
        if abs(pull[j]) <= weakest or taken[j]:
            continue
        residuals[k] = y[j]
        for s in range(r):
            slots[s, k] = weights[s] * normals[s, j]
            residuals[k] -= slots[s, k] * ridge.dual[s]
        leverages[k] = _solve_slot(ridge, k)
        if residuals[k] ** 2 <= 0.5 * weakest**2 * (1 + leverages[k]):
            continue
        _update(ridge, k, k + 1, 1.0)
        leaving, loss = k, (1 - 1e-9) * residuals[k] ** 2 / max(1 - leverages[k], 1e-12)
        for slot in range(k):
            if residuals[slot] ** 2 < loss * (1 - leverages[slot]):
                leaving, loss = slot, residuals[slot] ** 2 / (1 - leverages[slot])
        _solve_slot(ridge, leaving)
        _update(ridge, leaving, k + 1, -1.0)
        if leaving < k:
            swaps += 1
            u[support[leaving]], taken[support[leaving]] = 0.0, 0
            support[leaving], taken[j] = j, 1
            residuals[leaving], leverages[leaving] = residuals[k], leverages[k]
            for s in range(r):
                slots[s, leaving] = slots[s, k]
            weakest = _least_size(residuals, k)
    length = 0.0
    for slot in range(k):
        u[support[slot]], taken[support[slot]] = residuals[slot], 0
        length += residuals[slot] ** 2
    if not 0 < length < np.inf:
        for slot in range(k):
            u[support[slot]] = 1.0
    _refresh(problem, state, scratch.scores, t)
    return swaps


@helper
def _least_size(values: Vector, count: int) -> float:
    least = np.inf
    for i in range(count):
        least = min(least, abs(values[i]))
    return least


@helper
def _regress(ridge: Ridge, k: int) -> None:
    """Solve the regression on k slots, from y in `residuals` and b in `column`."""
    slots, inverse, dual, column, residuals, leverages, _ = ridge
    r = len(dual)
    for s in range(r):
        total = column[s]
        for slot in range(k):
            total += slots[s, slot] * residuals[slot]
        column[s] = total
        for other in range(s + 1):
            total = 1.0 if other == s else 0.0
            for slot in range(k):
                total += slots[s, slot] * slots[other, slot]
            inverse[s, other] = inverse[other, s] = total
    for s in range(r):  # Gauss–Jordan; no pivot of I + AAᵀ is below 1.
        pivot, inverse[s, s] = 1 / max(inverse[s, s], 1.0), 1.0
        for i in range(r):
            inverse[s, i] *= pivot
        for other in range(r):
            entry = inverse[other, s]
            if other != s and entry != 0:
                inverse[other, s] = 0.0
                for i in range(r):
                    inverse[other, i] -= entry * inverse[s, i]
    for slot in range(k):
        leverages[slot] = 0.0
    for s in range(r):
        total = 0.0
        for other in range(r):
            total += inverse[s, other] * column[other]
        dual[s] = total
        for slot in range(k):
            residuals[slot] -= total * slots[s, slot]
        for other in range(s + 1):
            entry = inverse[s, other] * (1 if other == s else 2)
            if entry != 0:
                for slot in range(k):
                    leverages[slot] += entry * slots[s, slot] * slots[other, slot]


@helper
def _solve_slot(ridge: Ridge, slot: int) -> float:
    """Leave the inverse times a slot's column in `column`. Returns the slot's leverage."""
    r, leverage = len(ridge.dual), 0.0
    for s in range(r):
        ridge.column[s] = 0.0
    for s in range(r):
        entry = ridge.slots[s, slot]
        if entry != 0:
            for other in range(r):
                ridge.column[other] += entry * ridge.inverse[s, other]
    for s in range(r):
        leverage += ridge.slots[s, slot] * ridge.column[s]
    return leverage


@helper
def _update(ridge: Ridge, slot: int, n_slots: int, sign: float) -> None:
    """Add (sign 1) or drop (-1) the slot just solved for, by Sherman and Morrison's formula."""
    slots, inverse, dual, column, residuals, leverages, products = ridge
    if leverages[slot] == 0:
        return
    gain = sign / max(1 + sign * leverages[slot], 1e-12)
    change = gain * residuals[slot]
    for i in range(n_slots):
        products[i] = 0.0
    for s in range(len(dual)):
        entry = column[s]
        if entry != 0:
            dual[s] += change * entry
            for other in range(len(dual)):
                inverse[s, other] -= gain * entry * column[other]
            for i in range(n_slots):
                products[i] += entry * slots[s, i]
    for i in range(n_slots):
        residuals[i] -= change * products[i]
        leverages[i] -= gain * products[i] ** 2


@helper
def _polish(
    problem: Problem, state: State, scores: Vector, newton: Newton, tolerance: float, floor: float
) -> tuple[float, float]:
    """Reach the constraints, then follow the gradient along them by Barzilai–Borwein steps.

    Ends when the squared step is below `tolerance`, or `floor` is out of reach.
    """
    r, step, ascent = len(problem.counts), newton.step, newton.ascent
    for t in range(r):
        _refresh(problem, state, scores, t)
    value, defect = _restore(problem, state, scores, newton)
    if defect > EXACT:
        return value, defect
    reference, length = value, 1.0
    for iteration in range(int(4 * np.log10(tolerance) ** 2)):
        for t in range(r):
            for slot in range(problem.counts[t]):
                j = state.supports[t, slot]
                step[t, slot] = state.images[t, j] / state.variances[t] - state.loadings[t, j]
        _project(problem, state, newton, 0.0)
        size = slope = before = bend = 0.0
        for t in range(r):
            for slot in range(problem.counts[t]):
                old, new = ascent[t, slot], step[t, slot]
                size += new * new
                slope += state.variances[t] * new * new
                before += state.variances[t] * old * old
                bend += state.variances[t] * old * (old - new)
                ascent[t, slot] = new
                newton.origin[t, slot] = state.loadings[t, state.supports[t, slot]]
        if size < tolerance or (iteration > 1 and value + 30 * slope < floor):
            break
        if iteration > 0:
            length = length * before / bend if bend > 0 else 4 * length
        length = min(length, 0.5 / np.sqrt(size))
        for attempt in range(9):
            length = length if attempt < 8 else 0.0
            for t in range(r):
                for slot in range(problem.counts[t]):
                    moved = newton.origin[t, slot] + length * ascent[t, slot]
                    state.loadings[t, state.supports[t, slot]] = moved
                _refresh(problem, state, scores, t)
            value, defect = _restore(problem, state, scores, newton)
            if defect <= EXACT and value >= reference * (1 - 1e-13):
                break
            length *= 0.25
        if length == 0:
            break
        reference += 0.3 * (value - reference)
    return value, defect


@helper
def _restore(problem: Problem, state: State, scores: Vector, newton: Newton) -> tuple[float, float]:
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
                newton.step[t, slot] = 0.0
            spread = np.sqrt(max(spread, state.variances[t]))
            newton.spreads[t] = spread if problem.uncorrelated else 1.0
            for s in range(t):
                c = _on_support(problem, state, t, normals, s)
                defect += abs(c) / (newton.spreads[s] * newton.spreads[t])
        setbacks += not defect < 0.7 * least
        least = min(least, defect)
        if defect < 1e-14 * r or setbacks > (0 if defect <= EXACT else 4):
            return value, defect if defect == defect else np.inf
        _project(problem, state, newton, 1.0)
        for t in range(r):
            size = 0.0
            for slot in range(problem.counts[t]):
                size += newton.step[t, slot] ** 2
            if size > 0:
                length = min(1.0, 0.5 / np.sqrt(size))
                for slot in range(problem.counts[t]):
                    state.loadings[t, state.supports[t, slot]] += length * newton.step[t, slot]
                _refresh(problem, state, scores, t)


@helper
def _project(problem: Problem, state: State, newton: Newton, repair: float) -> None:
    """Change `step` least, in the metric Σλ_t‖d_t‖², so that J·step = −repair·c.

    Without `repair`, the step is the gradient, and the state gets its Lagrange multipliers.
    """
    r, counts = len(problem.counts), problem.counts
    normals = state.images if problem.uncorrelated else state.loadings
    jacobian, system, rows = newton.jacobian, newton.system, newton.rows
    values, step = newton.values, newton.step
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
            binding = length > 1e-28 * (newton.spreads[s] * newton.spreads[t]) ** 2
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
