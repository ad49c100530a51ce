"""The search for archetypoids: swap one archetype at a time for the row that does best."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...core.rows import dense
from ...core.threads import parallel_map
from ...core.types import Indices, Matrix, Values, Vector
from ...core.watch import Watch
from ..kernels.packed import squared_distances
from ..kernels.projection import project_rows
from .swap_kernels import Vacancy, best_entrant, best_subset, workspace

# Up to this many rows, all their products are kept.
_KEPT_PRODUCTS = 2500
# Entrants are ranked by a quadratic model of the loss. At full curvature it is an upper bound,
# but one that ignores how compositions adapt, so flatter models nominate rows too.
_CURVATURES = (1.0, 0.5, 0.15, 0.02)
# A thread takes entrants whose products with all rows are at most this many numbers.
_TASK_CELLS = 400_000
_TASK_ROWS = 20_000


@dataclass(frozen=True)
class Field:
    """Weighted rows, seen through their products about a centre."""

    values: Values
    weights: Vector
    centre: Vector

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def lengths(self) -> Vector:
        """Squared distances from the centre."""
        return squared_distances(self.values, self.centre)

    @cached_property
    def total(self) -> float:
        """Their weighted sum."""
        return float(self.weights @ self.lengths)

    @cached_property
    def gram(self) -> Matrix:
        """All products; for few rows only."""
        return self.products_with(dense(self.values) - self.centre)

    def products(self, rows: Indices) -> Matrix:
        """The products of some rows with all."""
        if len(self) <= _KEPT_PRODUCTS and len(self) * len(self.centre) <= _KEPT_PRODUCTS**2:
            return self.gram[rows]
        return self.products_with(dense(self.values[rows]) - self.centre)

    def products_with(self, points: Matrix) -> Matrix:
        """The products of points, measured from the centre, with all rows."""
        products: Matrix = np.ascontiguousarray(points @ self.values.T)
        products -= (points @ self.centre)[:, None]
        return products


@dataclass(frozen=True)
class Team:
    """Rows as archetypes, with each row's products with them, composition, and loss."""

    members: Indices
    products: Matrix
    shares: Matrix
    losses: Vector
    loss: float

    @classmethod
    def of(cls, rows: Field, members: Indices, guess: Matrix | None = None) -> "Team":
        """Project all rows, starting from the supports of the compositions `guess`."""
        products = np.ascontiguousarray(rows.products(members).T)
        gram, shares = products[members], np.empty_like(products)
        supports = np.zeros(shares.shape, np.bool_)
        if guess is not None:
            np.greater(guess, 0, out=supports)

        def project(first: int) -> Vector:
            part = slice(first, first + _TASK_ROWS)
            project_rows(gram, products[part], supports[part], shares[part])
            changes = np.einsum("ij,ij->i", shares[part] @ gram - 2 * products[part], shares[part])
            return np.asarray(np.maximum(rows.lengths[part] + changes, 0.0))

        losses = np.concatenate(parallel_map(project, range(0, len(rows), _TASK_ROWS)))
        return cls(members, products, shares, losses, float(rows.weights @ losses))


@dataclass
class Swaps:
    """A run from one start. `losses` holds the loss at the start and after each round."""

    rows: Field
    team: Team
    losses: list[float] = field(default_factory=list)
    converged: bool = False

    def run(self, n_entrants: int, tol: float, max_iter: int, watch: Watch) -> "Swaps":
        """Swap until no archetype can be bettered by any of its `n_entrants` likeliest rows."""
        k, settled = len(self.team.members), 0
        self.losses = self.losses or [self.team.loss]
        while settled < k and len(self.losses) <= max_iter and not watch.expired():
            for j in range(k):
                if settled < k and not watch.expired():
                    settled = 1 if self._swap(j, n_entrants, tol) else settled + 1
            self.losses.append(self.team.loss)
            watch.report(f"round {len(self.losses) - 1}, loss {self.team.loss:.6g}")
        self.converged = settled >= k
        return self

    def try_all_subsets(self) -> None:
        """Find the optimum by enumeration."""
        rows, members = self.rows, self.team.members.copy()
        best_subset(rows.gram, rows.weights, members, self._to_beat(0.0), workspace(len(members)))
        self.team, self.converged = Team.of(rows, members), True
        self.losses.append(self.team.loss)

    def _to_beat(self, tol: float) -> float:
        return self.team.loss * (1 - tol) - 1e-12 * self.rows.total

    def _swap(self, j: int, n_entrants: int, tol: float) -> bool:
        """Replace archetype `j` by the best entrant, if that is a gain."""
        rows, team, limit = self.rows, self.team, self._to_beat(tol)
        if limit <= 0:
            return False
        entrants, vacancy = self._entrants(j, n_entrants), self._vacancy(j)
        size = max(_TASK_CELLS // len(rows), 1)

        def judge(first: int) -> tuple[float, int]:
            some, work = entrants[first : first + size], workspace(len(team.members))
            crosses = rows.products(some)
            return best_entrant(vacancy, rows.lengths, rows.weights, some, crosses, limit, work)

        _, best = min(parallel_map(judge, range(0, len(entrants), size)), default=(limit, -1))
        if best < 0:
            return False
        members = team.members.copy()
        members[j] = best
        rival = Team.of(rows, members, team.shares)
        self.team = rival if rival.loss < team.loss else team
        return self.team is rival

    def _entrants(self, j: int, count: int) -> Indices:
        """About `count` rows that promise most in place of archetype `j`, or all other rows."""
        rows, team = self.rows, self.team
        wanted = np.full(len(rows), count >= len(rows))
        if count < len(rows):
            usage, own = rows.weights * team.shares[:, j], team.members[j]
            overlaps = usage @ team.shares
            if overlaps[j] == 0:  # An unused archetype has no pull; the worst rows need it.
                rankings = [-team.losses]
            else:
                pull = usage @ rows.values - usage.sum() * rows.centre
                slopes = rows.products_with(pull[None])[0] - team.products @ overlaps
                distances = overlaps[j] * (rows.lengths - 2 * team.products[:, j])
                rankings = [curvature * distances - 2 * slopes for curvature in _CURVATURES]
            for ranking in rankings:
                ranking[wanted] = ranking[own] = np.inf
                wanted[
                    np.argpartition(ranking, count // len(rankings))[: count // len(rankings)]
                ] = True
        wanted[team.members] = False
        return np.flatnonzero(wanted)

    def _vacancy(self, j: int) -> Vacancy:
        rows, team = self.rows, self.team
        rest = Team.of(rows, np.delete(team.members, j), np.delete(team.shares, j, axis=1))
        members, products = rest.members, rest.products
        anchors = np.einsum("ij,ij->i", products - rest.shares @ products[members], rest.shares)
        shifts = products[:, 0] - rows.lengths[members[0]] / 2
        edges = products - shifts[:, None] - shifts[members]
        sizes, turns = np.linalg.eigh(edges[members])
        real = sizes > 1e-8 * rows.lengths[members].max()
        flat = (turns * real / np.sqrt(np.where(real, sizes, 1.0))).T @ edges.T
        heights = rows.lengths - 2 * shifts - np.einsum("ij,ij->j", flat, flat)
        if real.sum() < min(len(members) - 1, len(rows.centre)):  # The span is in doubt.
            heights[:] = 0.0
        order = np.argsort(rows.weights * (team.losses - rest.losses))
        shares = np.ascontiguousarray(rest.shares.T)
        return Vacancy(
            members, products, shares, rest.losses, anchors, flat, shifts, heights, order
        )
