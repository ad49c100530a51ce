"""Pair the archetypes of two fits."""

from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..core.types import Indices, Matrix, Vector


def match(first: Matrix, second: Matrix) -> tuple[Indices, Indices, Vector]:
    """The pairs whose squared distances have the least sum, and those squared distances."""
    squares = cdist(first, second, "sqeuclidean")
    ours, theirs = linear_sum_assignment(squares)
    return ours, theirs, squares[ours, theirs]
