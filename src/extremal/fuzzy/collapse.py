"""How much fuzziness the data can bear, and what to say when centres merge.

Let λ be the largest eigenvalue of the mean outer product of the centred rows, each scaled to
unit length. Centres near the grand mean move apart by a factor of 2λm/(m − 1) in each step
(Yu, Cheng & Huang 2004), so they fall onto it once m reaches 1/(1 − 2λ).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import eigvalsh
from scipy.spatial.distance import cdist

from ..core.parameters import check_number, is_auto
from ..core.rows import Block
from ..core.types import Indices, Matrix
from .solver import Problem, Run, best_run
from .space import Space, dense_pieces

# Beyond this, uᵐ underflows. All memberships are nearly equal long before.
_MOST_FUZZINESS = 50.0
# How far "auto" goes from 1 towards the fuzziness of collapse.
_MARGIN = 0.8
# Beyond this many columns, λ comes from a few passes of block Krylov iteration.
_MOST_COLUMNS, _KRYLOV_PASSES, _KRYLOV_WIDTH = 256, 5, 12
# Centres have merged if their squared gap is below this share of their mean squared radius.
_MERGED = 1e-4
# Up to this many cells times groups, the value that a warning names is found by fitting again.
_REFIT_WORK = 4_000_000


class MergedCentresWarning(UserWarning):
    """Some centres coincide, so a fit has fewer groups than were asked for."""


def choose_fuzziness(fuzziness: Any, problem: Problem) -> float:
    """The user's fuzziness, checked; for "auto", 2 or the largest safe value below it."""
    if not is_auto(fuzziness):
        return check_number("fuzziness", fuzziness, 1.0, _MOST_FUZZINESS, above=True)
    return _safe_fuzziness(_leading_share(problem))


def sure_fuzziness(problem: Problem, m: float) -> float:
    """A value below `m` at which merged centres repel anywhere, as λ ≥ 1/rank for any rows."""
    rank = min(len(problem.space.columns), problem.n_rows)
    return min(_safe_fuzziness(1 / rank), _rounded((m - 1) / 2))


def count_distinct(run: Run, m: float) -> int:
    """The number of centres that do not lie on an earlier one."""
    limits = _MERGED * min(1.0, m - 1) * np.minimum.outer(run.spreads, run.spreads)
    merged = np.tril(cdist(run.centres, run.centres, "sqeuclidean") <= limits, -1)
    return int((~merged.any(axis=1)).sum())


def working_fuzziness(problem: Problem, counts: Sequence[int], seeds: Indices, m: float) -> float:
    """A fuzziness below `m` at which these starts keep their centres apart."""
    sure = sure_fuzziness(problem, m)
    if problem.rows.n_rows * problem.rows.n_columns * sum(counts) > _REFIT_WORK:
        return sure
    value = choose_fuzziness("auto", problem)
    while value > sure and not problem.watch.expired():
        if value < m:
            best = [best_run(runs) for runs in problem.solve(counts, seeds, value)]
            if [count_distinct(run, value) for run in best] == list(counts):
                return value
        value = _rounded((min(value, m) - 1) / 2)
    return sure


def _safe_fuzziness(share: float) -> float:
    if not 0 < share < 0.5:
        return 2.0
    return min(2.0, _rounded(_MARGIN * 2 * share / (1 - 2 * share)))


def _rounded(excess: float) -> float:
    """1 + excess to three digits of the excess: short enough to print and type again."""
    return round(1 + excess, 2 - math.floor(math.log10(excess)))


def _leading_share(problem: Problem) -> float:
    """λ. For wide data it is approached from below, which errs on the safe side."""
    rows, space = problem.rows, problem.space
    p = len(space.columns)
    if p <= _MOST_COLUMNS:
        small, weight = rows.total(_directions_product, space, None)
    else:
        bases, images = np.empty((p, 0)), np.empty((p, 0))
        image = np.random.default_rng(0).normal(size=(p, _KRYLOV_WIDTH))
        for _ in range(_KRYLOV_PASSES):
            basis = np.linalg.qr(np.hstack([bases, image]))[0][:, -_KRYLOV_WIDTH:]
            image, weight = rows.total(_directions_product, space, basis)
            bases, images = np.hstack([bases, basis]), np.hstack([images, image])
        small = bases.T @ images
    top = len(small) - 1
    return float(eigvalsh(small, subset_by_index=(top, top))[0] / weight) if weight else 1.0


def _directions_product(block: Block, space: Space, basis: Matrix | None) -> tuple[Any, float]:
    """Σ w zzᵀ over the rows' directions z, times `basis` if there is one, and Σ w."""
    product: Any = 0.0
    weight = 0.0
    for values, weights in dense_pieces(block):
        points = space.enter(values)
        norms = np.einsum("ij,ij->i", points, points)
        weights = np.where(norms > 0, weights, 0.0)
        points *= np.sqrt(weights / np.where(norms > 0, norms, 1.0))[:, None]
        product = product + points.T @ (points if basis is None else points @ basis)
        weight += float(weights.sum())
    return product, weight
