"""Rounds of random walks over supports, until they stop finding more variance.

The rounds are a fixed sequence for a seed. Every limit only decides where it is cut, so a
longer search never ends worse.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..core.threads import parallel_map
from ..core.types import Indices, Matrix
from ..core.watch import Watch
from .covariance import Covariance
from .kernels import EXACT, Problem, State, explore, finish, new_scratch, new_state
from .shortlist import Scouts, Solution, descending

# Two walks leave the best solution and two a challenger, a cool and a warm one each.
_TEMPERATURES = (0.002, 0.02)
_TRIALS = 40
_PATIENCE = 8
_CHALLENGER_PATIENCE = 2


@dataclass(frozen=True)
class Limits:
    """When to stop: see the parameters of `SparsePCA`."""

    effort: float
    max_iter: int
    tol: float


@dataclass(frozen=True)
class Outcome:
    """The best solution, and its value at the start and after each round (NaN if infeasible)."""

    best: Solution
    values: list[float]
    converged: bool


def search(
    covariance: Covariance,
    counts: Indices,
    uncorrelated: bool,
    limits: Limits,
    seed: int,
    watch: Watch,
    start: Solution | None = None,
) -> Outcome:
    """Maximise the variance. Failing a feasible solution, the least infeasible is returned."""
    p, rng = len(covariance), np.random.default_rng(seed)
    scouts = Scouts(covariance, counts, uncorrelated, rng)
    whole = None
    if p <= 1.25 * scouts.size:
        whole = _Arena(covariance, np.arange(p), counts, uncorrelated)
    if start is None and not uncorrelated:
        start = _single_variables(covariance, counts)
    # The walks keep to their own record, so that they never see the unrounded covariance.
    leader, challenger, best = start, None, start
    values = [_feasible_value(best)]
    marked, last_gain, challenger_stalls = start, 0, 0
    for round_ in range(1, limits.max_iter + 1):
        known = [solution for solution in (leader, challenger) if solution is not None]
        arena = whole or _Arena(covariance, scouts.shortlist(known), counts, uncorrelated)
        origins = (leader if round_ > 1 or start is not None else None, challenger)
        walks = [
            partial(arena.walk, origin, temperature, int(rng.integers(2**31)))
            for temperature in _TEMPERATURES
            for origin in origins
        ]
        ends = parallel_map(lambda walk: walk(), walks)
        rival = _best_of(ends[1::2])
        challenger_stalls = 0 if _beats(rival, challenger, 10 * _GAIN) else challenger_stalls + 1
        challenger = rival if challenger_stalls < _CHALLENGER_PATIENCE else None
        winner = _best_of(ends)
        if _beats(winner, leader):
            leader = winner
            finished = arena.finish(winner)
            best = finished if _beats(finished, best) else best
            challenger = None if winner is rival else challenger
        assert best is not None
        if best.defect <= EXACT and _beats(best, marked, limits.tol):
            marked, last_gain = best, round_
        values.append(_feasible_value(best))
        watch.report(
            f"round {round_}, {best.value / covariance.diagonal.sum():.3%} of the variance"
        )
        patience = limits.effort * (_PATIENCE + last_gain / 2) * (1 if last_gain or start else 4)
        converged = round_ - last_gain >= patience
        if converged or watch.expired():
            break
    assert best is not None
    return Outcome(best, values, converged)


_GAIN = 1e-4


class _Arena:
    """The problem on a shortlist of variables."""

    def __init__(
        self, covariance: Covariance, variables: Indices, counts: Indices, uncorrelated: bool
    ) -> None:
        self.variables, self.counts = variables, counts
        factor = covariance.factor(variables)
        table = covariance.block(variables) if factor is None else factor
        diagonal = covariance.diagonal[variables]
        self.exact = self.rounded = Problem(
            table, factor is not None, diagonal, counts, uncorrelated
        )
        if factor is None:
            table = _rounded(table)
            self.rounded = self.exact._replace(table=table, diagonal=np.abs(table.diagonal()))
        self.favourites = descending(covariance.strengths[variables])

    def walk(self, origin: Solution | None, temperature: float, seed: int) -> Solution:
        best, current, trial = self._state(origin), self._state(None), self._state(None)
        scratch = new_scratch(self.rounded, seed)
        value, defect = explore(
            self.rounded,
            best,
            current,
            trial,
            scratch,
            self.favourites,
            _TRIALS,
            origin is None,
            temperature,
        )
        return self._solution(best, value, defect)

    def finish(self, solution: Solution) -> Solution:
        state = self._state(solution)
        return self._solution(state, *finish(self.exact, state, new_scratch(self.exact)))

    def _state(self, solution: Solution | None) -> State:
        state = new_state(len(self.counts), int(self.counts.max()), len(self.variables))
        if solution is not None:
            state.supports[:] = np.searchsorted(self.variables, solution.supports)
            for t, count in enumerate(self.counts):
                state.loadings[t, state.supports[t, :count]] = solution.loadings[t, :count]
        return state

    def _solution(self, state: State, value: float, defect: float) -> Solution:
        used = np.arange(state.supports.shape[1]) < self.counts[:, None]
        supports = np.where(used, state.supports, state.supports[:, :1])
        loadings = used * np.take_along_axis(state.loadings, supports, axis=1)
        return Solution(self.variables[supports], loadings, value, defect)


def _rounded(block: Matrix) -> Matrix:
    """The block with its correlations and deviations cut to about ten digits.

    A walk amplifies any difference. Without the last digits it takes the same course for data
    and for their covariance, and in any units.
    """
    fractions, exponents = np.frexp(np.sqrt(np.abs(block.diagonal())))
    deviations = np.ldexp(np.rint(fractions * 2.0**34), exponents - 34)
    exact = np.ldexp(fractions, exponents)
    inverse = 2.0**17 / np.where(exact > 0, exact, np.inf)
    table = block * inverse
    table *= inverse[:, None]
    np.rint(table, out=table)
    table *= deviations / 2.0**17
    table *= deviations[:, None] / 2.0**17
    return table


def _single_variables(covariance: Covariance, counts: Indices) -> Solution:
    """The variables of most variance, one each: orthogonal loadings that always exist."""
    chosen = descending(covariance.diagonal)[: len(counts)]
    value = float(covariance.diagonal[chosen].sum())
    return widen(Solution(chosen[:, None], np.ones((len(counts), 1)), value, 0.0), counts)


def widen(solution: Solution, counts: Indices) -> Solution:
    """The same loadings, with zeros added to the supports until they reach `counts`."""
    shape = len(counts), int(counts.max())
    supports, loadings = np.empty(shape, np.int64), np.zeros(shape)
    for t, count in enumerate(counts):
        used = solution.loadings[t] != 0
        own = solution.supports[t, used]
        supports[t] = own[0]
        supports[t, :count] = np.concatenate([own, np.setdiff1d(np.arange(count), own)])[:count]
        loadings[t, : len(own)] = solution.loadings[t, used]
    return Solution(supports, loadings, solution.value, solution.defect)


def _beats(new: Solution, old: Solution | None, margin: float = 1e-9) -> bool:
    if old is None:
        return True
    if max(new.defect, old.defect) <= EXACT:
        return new.value > old.value * (1 + margin)
    return new.defect <= EXACT or new.defect < old.defect * (1 - margin)


def _best_of(solutions: list[Solution]) -> Solution:
    best = solutions[0]
    for solution in solutions[1:]:
        best = solution if _beats(solution, best) else best
    return best


def _feasible_value(solution: Solution | None) -> float:
    return solution.value if solution is not None and solution.defect <= EXACT else np.nan
