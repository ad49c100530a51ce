"""Components as the search holds them, and which of two is better."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..core.types import Indices, Matrix, Sparse, Vector
from .kernels.polishing import EXACT


@dataclass(frozen=True)
class Solution:
    """Components as rows of variables and of their loadings, padded beyond their counts.

    `value` is the summed variance, and `defect` the summed relative violation.
    """

    supports: Indices
    loadings: Matrix
    value: float = 0.0
    defect: float = np.inf

    def as_rows(self, p: int) -> Sparse:
        """The loadings on all p variables."""
        r, k = self.supports.shape
        cells = (self.loadings.ravel(), self.supports.ravel(), np.arange(r + 1) * k)
        return sparse.csr_array(cells, shape=(r, p))


def descending(values: Vector) -> Indices:
    """The order of falling values, in which rounding noise breaks no tie."""
    return np.argsort(-values.astype(np.float32), kind="stable")


def beats(new: Solution, old: Solution | None, margin: float = 1e-9) -> bool:
    """Whether `new` has more variance or, unless both are feasible, is nearer to that."""
    if old is None:
        return True
    if max(new.defect, old.defect) <= EXACT:
        return new.value > old.value * (1 + margin)
    return new.defect <= EXACT or new.defect < old.defect * (1 - margin)


def best_of(solutions: list[Solution]) -> Solution:
    """The first that no other beats."""
    best = solutions[0]
    for solution in solutions[1:]:
        best = solution if beats(solution, best) else best
    return best
