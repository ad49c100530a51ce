"""Changes of support: random perturbations, and climbing under an augmented Lagrangian."""

from typing import NamedTuple

import numpy as np

from ...core.jit import helper
from ...core.types import Indices, Vector
from .ridge import Ridge, regress, solve_slot, update_slot
from .state import Problem, State, on_support, refresh

_SWEEPS = 16
_QUIET_MOVES = 2
_MODULUS = 2**31 - 1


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


@helper
def uniform(stream: Indices) -> float:
    """Park and Miller's generator: a walk owns its stream, whichever thread runs it."""
    stream[0] = stream[0] * 48271 % _MODULUS
    return float(stream[0] / _MODULUS)


@helper
def perturb(
    problem: Problem, state: State, scratch: Scratch, plan: Plan, hint: int, everything: bool
) -> bool:
    """Regrow some components, or shake one. Returns whether the result deserves a climb."""
    (r, m), random, order = state.loadings.shape, scratch.random, scratch.order
    hinted = hint < len(plan.hints) and not everything
    kind = 0.5 if hinted else uniform(random)
    number = r if everything else 1 if kind < 0.8 else min(r, 2 + int(2 * uniform(random) ** 2))
    for i in range(number):
        pick = i + int((r - i) * uniform(random))
        if hinted:
            pick = _place_of(problem, state, order, plan.hints[hint, 1])
        order[pick], order[i] = order[i], order[pick]
    for i in range(r):
        scratch.unrest[order[i]] = _QUIET_MOVES if i < number else 1
    stiffness = 0.3 * 30 ** uniform(random)
    if not everything and kind < 0.25:
        _move(problem, state, scratch, order[0], stiffness, 2 * uniform(random))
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
        seed = plan.hints[hint, 0] if hinted else plan.favourites[int(m * uniform(random) ** 2)]
        _sow(problem, state, scratch, t, seed)
        for _ in range(6):
            if _move(problem, state, scratch, t, stiffness, 0.0) == 0:
                break
        after += state.variances[t]
    return everything or bool(after > before * (1 + 0.1 * np.log(uniform(random))))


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
    refresh(problem, state, scratch.scores, t)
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
def climb(problem: Problem, state: State, known: State, scratch: Scratch, floor: float) -> bool:
    """Sweep until the supports rest. Gives up on falling below `floor` or back to `known`."""
    r, unrest = len(problem.counts), scratch.unrest
    normals = state.images if problem.uncorrelated else state.loadings
    stiffness, estimate = 0.5 * 8 ** uniform(scratch.random), 0.0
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
                c = on_support(problem, state, t, normals, s)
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
            y[j] *= 1 + noise * (2 * uniform(scratch.random) - 1)
    for s in range(r):
        weight = stiffness * _penalty(problem, state, s, t)
        weights[s] = 0.0 if s == t else np.sqrt(weight * scale)
        ridge.column[s] = weights[s] * state.multipliers[s, t] / weight
        for slot in range(k):
            slots[s, slot] = weights[s] * normals[s, support[slot]]
    for slot in range(k):
        taken[support[slot]], residuals[slot] = 1, y[support[slot]]
    regress(ridge, k)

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
        leverages[k] = solve_slot(ridge, k)
        if residuals[k] ** 2 <= 0.5 * weakest**2 * (1 + leverages[k]):
            continue
        update_slot(ridge, k, k + 1, 1.0)
        leaving, loss = k, (1 - 1e-9) * residuals[k] ** 2 / max(1 - leverages[k], 1e-12)
        for slot in range(k):
            if residuals[slot] ** 2 < loss * (1 - leverages[slot]):
                leaving, loss = slot, residuals[slot] ** 2 / (1 - leverages[slot])
        solve_slot(ridge, leaving)
        update_slot(ridge, leaving, k + 1, -1.0)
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
    refresh(problem, state, scratch.scores, t)
    return swaps


@helper
def _least_size(values: Vector, count: int) -> float:
    least = np.inf
    for i in range(count):
        least = min(least, abs(values[i]))
    return least
