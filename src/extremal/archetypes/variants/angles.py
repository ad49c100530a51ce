"""The squared sine between a row and its fitted mixture, as a smooth loss."""

from dataclasses import dataclass

import numpy as np

from ...core.jit import kernel
from ...core.rows import Block
from ...core.types import Matrix, Vector
from ..kernels.projection import project_row
from .hull_step import Quadratic
from .newton import Survey

# The most that a cone's edges are stretched; reached only if two archetypes are all but opposite.
_LONGEST_STRETCH = 1e4


@dataclass(frozen=True)
class Angle:
    """The loss of a row x of length 1: the least ‖x − a·sZ‖² over numbers a of either sign."""

    conic = True

    def survey(
        self, block: Block, Z: Matrix, S: Matrix, slack: float | None, modelled: bool = True
    ) -> Survey:
        G, C = Z @ Z.T, np.ascontiguousarray(block.values @ Z.T)
        lengths, losses = np.empty(len(S)), np.empty(len(S))
        _place(G, C, S, slack is not None, bool(slack), lengths, losses)
        U = S * lengths[:, None]
        slopes = 2 * lengths[:, None] * (U @ G - C) if slack is None else C[:0]
        if not modelled:
            return Survey(losses, slopes, Quadratic(Z[:, :0], Z[:, :0], G))
        WU = U.T * block.weights
        UU = WU @ U
        curvature = np.outer(2 * np.diag(UU), np.ones(Z.shape[1]))
        gradient = np.ascontiguousarray(2 * (UU @ Z - WU @ block.values))
        return Survey(losses, slopes, Quadratic(gradient, curvature, UU))


@kernel
def _place(
    G: Matrix, C: Matrix, S: Matrix, move: bool, warm: bool, lengths: Vector, losses: Vector
) -> None:
    """Write each row's best a and its loss, after moving its s to the best, if asked to.

    The best a·s is the projection of x or −x on the archetypes' cone. That is searched as the
    hull of the origin and of archetypes stretched so far that it holds every projection.
    """
    k = len(G)
    factor, scratch = np.empty((k + 2, k + 2)), np.empty((2, k + 2))
    order, support = np.empty(k + 2, np.uint32), np.zeros(k + 1, np.bool_)
    wide, c, u = np.zeros((k + 1, k + 1)), np.zeros(k + 1), np.empty(k + 1)
    project_row(G, c[:k], support[:k], u[:k], factor, order, scratch)
    nearest = 0.0  # The squared distance of the archetypes' hull from the origin.
    for a in range(k):
        for b in range(k):
            nearest += u[a] * G[a, b] * u[b]
    stretch = 1.5 / np.sqrt(max(nearest, _LONGEST_STRETCH**-2))
    for a in range(k):
        for b in range(k):
            wide[a + 1, b + 1] = stretch * stretch * G[a, b]

    for i in range(len(S)):
        best = -1.0
        for sign in (1.0, -1.0):
            largest = 0.0
            for j in range(k):
                c[j + 1], support[j + 1] = sign * stretch * C[i, j], warm and S[i, j] > 0
                largest = max(largest, c[j + 1])
            if not move or largest <= max(best, 0.0):  # It bounds what this sign can explain.
                continue
            support[0] = True
            project_row(wide, c, support, u, factor, order, scratch)
            explained = total = 0.0
            for j in range(k):
                explained += u[j + 1] * c[j + 1]
                total += u[j + 1]
            if explained > best + 1e-13 and total > 0:
                best = explained
                for j in range(k):
                    S[i, j] = u[j + 1] / total
        product = square = 0.0
        for a in range(k):
            product += S[i, a] * C[i, a]
            for b in range(k):
                square += S[i, a] * G[a, b] * S[i, b]
        lengths[i] = product / max(square, 1e-300)
        loss = 1 - lengths[i] * product
        losses[i] = loss if loss > 1e-14 else 0.0
