"""The plane in which rows of many columns are drawn."""

from dataclasses import dataclass

import numpy as np

from ..core.rows import stored_cells
from ..core.types import Matrix, Values, Vector

# Subspace iteration: exact up to this many columns, and else far finer than a pixel matters.
_DIRECTIONS, _ROUNDS = 16, 5


@dataclass(frozen=True)
class Plane:
    """The first two principal axes of some rows, and the share of their variance along each."""

    origin: Vector
    axes: Matrix
    shares: Vector

    @classmethod
    def through(cls, values: Values) -> "Plane":
        """The plane of dense or sparse rows. An axis along which they do not vary is zero."""
        (n, p), origin = values.shape, np.asarray(values.mean(axis=0))
        offset = origin
        if isinstance(values, np.ndarray):
            values, offset = values - origin, np.zeros(p)
        basis = np.random.default_rng(0).normal(size=(p, min(p, _DIRECTIONS)))
        for _ in range(_ROUNDS):
            basis = np.linalg.qr(values.T @ (values @ basis - offset @ basis))[0]
        scores = values @ basis - offset @ basis
        variances, turns = np.linalg.eigh(scores.T @ scores)
        axes, shares = np.zeros((p, 2)), np.zeros(2)
        total = np.square(stored_cells(values)).sum() - n * (offset @ offset)
        for j, variance in enumerate(variances[::-1][:2]):
            if total > 0 and variance > 1e-20 * total:
                axis = basis @ turns[:, -1 - j]
                axes[:, j], shares[j] = (
                    axis * np.sign(axis[np.abs(axis).argmax()]),
                    variance / total,
                )
        return cls(origin, axes, shares)

    def locate(self, values: Values) -> Matrix:
        """The two coordinates of each row."""
        if isinstance(values, np.ndarray):
            return (values - self.origin) @ self.axes
        return np.asarray(values @ self.axes - self.origin @ self.axes)

    def titles(self, prefix: str = "") -> list[str]:
        """The names of the axes."""
        return [f"{prefix}PC{j + 1} ({share:.0%})" for j, share in enumerate(self.shares)]
