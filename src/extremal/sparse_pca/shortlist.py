"""Choosing the few hundred variables on which a round of the search works.

They are the supports of the known solutions, the variables that those pull at most, and the
finds of scouts: truncated power iterations over all the variables, from fresh seeds.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..core.jit import kernel
from ..core.types import Indices, Matrix, Sparse, Vector
from .covariance import Covariance

_SCOUTS, _SCOUT_STEPS = 32, 4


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


class Scouts:
    """Supplies one shortlist per round, each with seeds that were not tried before."""

    def __init__(
        self, covariance: Covariance, counts: Indices, uncorrelated: bool, rng: np.random.Generator
    ) -> None:
        self.covariance, self.counts, self.uncorrelated = covariance, counts, uncorrelated
        self.rng = rng
        self.size = 2 * int(counts.sum()) + 384
        self.ranking = descending(covariance.strengths)
        self.seen = np.zeros(len(covariance), bool)

    def shortlist(self, known: list[Solution]) -> Indices:
        """The variables, sorted. Scouts keep apart from the first of the `known` solutions."""
        p, r, k = len(self.covariance), len(self.counts), int(self.counts.max())
        seeds = self._seeds()
        scouts = Solution(seeds[:, None], np.ones((len(seeds), 1)))
        vectors = [solution.as_rows(p) for solution in known]
        images = self.covariance.multiply(sparse.vstack([*vectors, scouts.as_rows(p)], "csr"))
        wanted = [solution.supports.ravel() for solution in known]
        neighbours = [self._neighbours(s, images[i * r : (i + 1) * r]) for i, s in enumerate(known)]
        room = (self.size - len(np.unique(np.concatenate([seeds[:1], *wanted])))) // 2
        if known:
            wanted.append(_distinct(np.vstack(neighbours).T.ravel())[:room])
        rivals, pulls = images[:r], images[r * len(known) :]
        # Each scout may take the place of one component, and must avoid the others.
        avoided = np.arange(r) != self.rng.integers(r, size=(len(seeds), 1))
        for step in range(_SCOUT_STEPS):
            if step:
                pulls = self.covariance.multiply(scouts.as_rows(p))
            if known:
                self._deflate(pulls, known[0], rivals, avoided)
            found, values = largest(pulls, min(p, k + k // 4 + 2))
            gains = np.linalg.norm(values[:, :k], axis=1)
            loadings = values[:, :k] / np.where(gains > 0, gains, 1.0)[:, None]
            scouts = Solution(found[:, :k], loadings)
        self.seen[scouts.supports] = True
        wanted += [found[descending(gains)].ravel(), self.ranking[: self.size]]
        return np.sort(_distinct(np.concatenate(wanted))[: self.size])

    def _seeds(self) -> Indices:
        """The strongest variables that no scout has met, and others at random."""
        if np.count_nonzero(~self.seen) < _SCOUTS:
            self.seen[:] = False
        fresh = self.ranking[~self.seen[self.ranking]]
        places = (len(fresh) ** self.rng.random(_SCOUTS)).astype(np.int64) - 1
        places[::4] = self.rng.integers(len(fresh), size=_SCOUTS // 4)
        places = np.minimum(np.sort(places) + np.arange(_SCOUTS), len(fresh) - 1)
        seeds: Indices = fresh[places]
        self.seen[seeds] = True
        return seeds

    def _neighbours(self, solution: Solution, images: Matrix) -> Indices:
        """Per component, the outside variables with the largest gradient of the Lagrangian."""
        pulls = images.copy()
        for t, count in enumerate(self.counts):
            support = solution.supports[t, :count]
            if self.uncorrelated and len(images) > 1:
                others = np.delete(images, t, axis=0)
                basis = np.vstack([others[:, support], solution.loadings[t, :count]])
                multipliers = np.linalg.lstsq(basis.T, images[t, support], rcond=1e-8)[0]
                pulls[t] -= multipliers[:-1] @ others
        pulls[:, solution.supports.ravel()] = 0.0
        return largest(pulls, min(pulls.shape[1], 2 * int(self.counts.max()) + 8))[0]

    def _deflate(self, pulls: Matrix, rival: Solution, images: Matrix, avoided: Matrix) -> None:
        if self.uncorrelated:
            rows = rival.as_rows(pulls.shape[1])
            variances = np.maximum((rows @ images.T).diagonal(), np.finfo(float).tiny)
            covariances = np.einsum("brk,rk->br", pulls[:, rival.supports], rival.loadings)
            pulls -= (avoided * covariances / variances) @ images
        else:
            for t, count in enumerate(self.counts):
                pulls[np.ix_(avoided[:, t], rival.supports[t, :count])] = 0.0


def _distinct(items: Indices) -> Indices:
    return items[np.sort(np.unique(items, return_index=True)[1])]


def largest(rows: Matrix, count: int) -> tuple[Indices, Matrix]:
    """The places and values of the `count` entries of each row, by falling magnitude."""
    places = np.empty((len(rows), count), np.int64)
    _find_largest(rows, places, np.empty(count, np.float32))
    return places, np.take_along_axis(rows, places, axis=1)


@kernel
def _find_largest(rows: Matrix, places: Indices, sizes: Vector) -> None:
    """By insertion, in single precision so that rounding noise breaks no tie."""
    count = len(sizes)
    for i in range(len(rows)):
        for slot in range(count):
            sizes[slot] = -1.0
        least = sizes[0]
        for j in range(rows.shape[1]):
            size = np.float32(abs(rows[i, j]))
            if size > least:
                slot = min(j, count - 1)
                while slot > 0 and sizes[slot - 1] < size:
                    sizes[slot], places[i, slot] = sizes[slot - 1], places[i, slot - 1]
                    slot -= 1
                sizes[slot], places[i, slot] = size, j
                least = sizes[count - 1]
