"""Project many rows on the same archetypes."""

from typing import NamedTuple

import numpy as np

from ...core.jit import helper, kernel
from ...core.lanes import WIDTH, Lanes, table
from ...core.types import Indices, Mask, Matrix, Vector
from .pivoting import pivot_lanes, pivot_rows
from .simplex import Order, factorise, nearest_corner, solve

# Pivoting costs k³ for each row, however few archetypes the row uses.
_MOST_FOR_LANES = 22


@helper
def project_row(
    G: Matrix, c: Vector, support: Mask, s: Vector, factor: Matrix, order: Order, scratch: Matrix
) -> None:
    """Write the best weights into `s`. `support` is a guess, or empty, and is put right."""
    k, m = len(s), 0
    for j in range(k):
        order[m] = j
        m += support[j]
        s[j] = 0.0
    if m == 0:
        order[0], m = nearest_corner(G, c, k), 1
    for a in range(m):
        s[order[a]] = 1.0 / m
    solve(G, c, s, k, factor, order, factorise(G, s, factor, order, m), scratch)
    for j in range(k):
        support[j] = s[j] > 0


@kernel
def project_rows(G: Matrix, C: Matrix, supports: Mask, S: Matrix) -> None:
    """For each row c of `C[:, :k]`, minimise ½sᵀGs − cᵀs on the simplex, into `S`."""
    k = len(G)
    factor, scratch = np.empty((k + 1, k + 1)), np.empty((2, k + 1))
    order = np.empty(k + 1, np.uint32)
    solved = np.zeros(len(C), np.bool_)
    if 1 < k <= _MOST_FOR_LANES:
        pivot_rows(G, C, supports, S, solved)
    for i in range(len(C)):
        if not solved[i]:
            project_row(G, C[i], supports[i], S[i], factor, order, scratch)


class Problems(NamedTuple):
    """`WIDTH` problems, one per lane, each with a G of its own, and room to solve them.

    Attributes
    ----------
    G, c, s : k×k×WIDTH, k×WIDTH and k×WIDTH
    on : 1 for the members of a guessed support, and else 0
    left : one row, which is 1 for the lanes that are to be solved
    """

    G: Matrix
    c: Matrix
    s: Matrix
    on: Matrix
    left: Matrix
    factors: Matrix
    single: Matrix
    factor: Matrix
    scratch: Matrix
    support: Mask
    order: Order


@kernel
def empty_problems(k: int) -> Problems:
    """Room for problems with k archetypes."""
    return Problems(
        table(k * k).reshape((k, k, WIDTH)),
        table(k),
        table(k),
        table(k),
        table(1),
        table(k * (k + 2) if k <= _MOST_FOR_LANES else 0),
        np.empty((k + 2, k)),
        np.empty((k + 1, k + 1)),
        np.empty((2, k + 1)),
        np.empty(k, np.bool_),
        np.empty(k + 1, np.uint32),
    )


@helper
def solve_problems(problems: Problems, size: Lanes) -> None:
    """Fill in `s`, and put `on` right. `size` is about that of the entries of G."""
    G, c, s, on, left, factors, single, factor, scratch, support, order = problems
    k = len(G)
    if k <= _MOST_FOR_LANES:
        pivot_lanes(G, size, c, on, s, left, factors)
    for lane in range(WIDTH):
        if left[0, lane] > 0:
            count = 0
            for j in range(k):
                single[k, j], support[j] = c[j, lane], on[j, lane] > 0
                count += support[j]
                for other in range(j + 1):
                    single[j, other] = single[other, j] = G[j, other, lane]
            for j in range(k if count == k else 0):  # Growing from one is quicker.
                support[j] = False
            project_row(single, single[k], support, single[k + 1], factor, order, scratch)
            for j in range(k):
                s[j, lane], on[j, lane] = single[k + 1, j], support[j]


@kernel
def project_rows_with_gaps(
    G: Matrix,
    C: Matrix,
    supports: Mask,
    S: Matrix,
    Zt: Matrix,
    pointers: Indices,
    columns: Indices,
    fills: Vector,
) -> None:
    """Like `project_rows`, on each row's observed columns alone.

    `Zt` is p×k, and G = ZZᵀ. Row i lacks `columns[pointers[i]:pointers[i + 1]]`, which count
    as 0 in `C`. Their fitted values go into `fills`.
    """
    p, k = Zt.shape
    factor, scratch = np.empty((k + 1, k + 1)), np.empty((2, k + 1))
    order = np.empty(k + 1, np.uint32)
    own, listed = np.empty((k, k)), np.empty(p, np.int64)
    lengths, whole = np.zeros(p), 0.0
    for f in range(p):
        for a in range(k):
            lengths[f] += Zt[f, a] * Zt[f, a]
        whole += lengths[f]
    for i in range(len(C)):
        first, last = pointers[i], pointers[i + 1]
        lost = 0.0
        for gap in range(first, last):
            listed[gap - first] = columns[gap]
            lost += lengths[columns[gap]]
        count, sign, base = last - first, -1.0, 1.0
        if lost > 0.9 * whole:  # Subtracting would cancel, so add up the observed columns.
            count, sign, base, gap = 0, 1.0, 0.0, first
            for f in range(p):
                if gap < last and columns[gap] == f:
                    gap += 1
                else:
                    listed[count] = f
                    count += 1
        gathered = np.empty((count, k))
        for n in range(count):
            for a in range(k):
                gathered[n, a] = Zt[listed[n], a]
        if count:
            np.dot(gathered.T, gathered, own)
        for a in range(k):
            for b in range(k):
                own[a, b] = base * G[a, b] + (sign * own[a, b] if count else 0.0)
        project_row(own, C[i], supports[i], S[i], factor, order, scratch)
        for gap in range(first, last):
            fill = 0.0
            for a in range(k):
                fill += S[i, a] * Zt[columns[gap], a]
            fills[gap] = fill
