"""Each row's nearest mixture of given archetypes."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ...core.rows import Block, locate_cells, stored_cells, with_cells
from ...core.types import Mask, Matrix, Values, Vector
from ..kernels.packed import squared_distances
from ..kernels.projection import project_rows, project_rows_with_gaps, squared_residuals


class Projection(NamedTuple):
    """The compositions of some rows and their losses; both NaN for a row that is all gaps.

    `values` are the rows, with any gaps filled by their fitted values.
    """

    compositions: Matrix
    losses: Vector
    values: Values


class Projector(Protocol):
    """What a fitted model needs in order to place new rows, given in working coordinates."""

    def project(self, block: Block) -> Projection:
        """The exact best composition of each row, whatever other rows the block holds."""


@dataclass(frozen=True)
class Polytope:
    """The hull of k archetypes, onto which rows are projected by least squares.

    Attributes
    ----------
    origin : a point among the archetypes, which one far archetype cannot drag away
    corners : p×k, the archetypes less the origin, as columns
    gram : their products
    """

    origin: Vector
    corners: Matrix
    gram: Matrix

    @classmethod
    def of(cls, archetypes: Matrix) -> "Polytope":
        """The polytope of k×p archetypes in working coordinates."""
        origin = np.sort(archetypes, axis=0)[len(archetypes) // 2]
        corners = np.ascontiguousarray((archetypes - origin).T)
        return cls(origin, corners, corners.T @ corners)

    def project(self, block: Block, warm: bool = False) -> Projection:
        """Project the rows on their observed cells.

        `warm` starts from the supports of the last such call. That is faster, but where a
        row's composition is not unique it may then give a different one.
        """
        values, k = block.values, len(self.gram)
        supports = cached_supports(block, k) if warm else np.zeros((len(block), k), np.bool_)
        S = np.empty((len(block), k))
        lengths = squared_distances(values, self.origin)
        C = self._products(values)
        if np.isnan(C[:, 0]).any():
            return self._project_with_gaps(values, lengths, supports, S)
        project_rows(self.gram, C, supports, S)
        return Projection(S, squared_residuals(self.gram, C, S, lengths), values)

    def _products(self, values: Values) -> Matrix:
        C: Matrix = np.ascontiguousarray(values @ self.corners)
        C -= self.origin @ self.corners
        return C

    def _project_with_gaps(
        self, values: Values, lengths: Vector, supports: Mask, S: Matrix
    ) -> Projection:
        cells = stored_cells(values).copy()
        gaps = np.flatnonzero(np.isnan(cells))
        rows, columns = locate_cells(values, gaps)
        counts = np.bincount(rows, minlength=len(S))
        pointers = np.concatenate([[0], counts.cumsum()])
        cells[gaps] = self.origin[columns]
        values = with_cells(values, cells)
        C, fills = self._products(values), np.empty(len(gaps))
        project_rows_with_gaps(self.gram, C, supports, S, self.corners, pointers, columns, fills)
        cells[gaps] += fills
        # The fits' cells in the gaps do not count.
        losses = squared_residuals(self.gram, C, S, lengths - np.bincount(rows, fills**2, len(S)))
        empty = counts == values.shape[1]
        S[empty] = losses[empty] = np.nan
        return Projection(S, losses, values)


def cached_supports(block: Block, k: int) -> Mask:
    """Which archetypes each row used at the last pass; none at first."""
    if ("supports", k) not in block.cache:
        block.cache["supports", k] = np.zeros((len(block), k), np.bool_)
    supports: Mask = block.cache["supports", k]
    return supports
