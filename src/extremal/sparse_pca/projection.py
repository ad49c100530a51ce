"""From rows to their scores, and back."""

from typing import Any

import numpy as np

from ..core.columns import check_cells
from ..core.rows import Block, dense
from ..core.types import Indices, Matrix, Vector


def regression_on_scores(loadings: Matrix, images: Matrix) -> Matrix:
    """(UΣUᵀ)⁻¹UΣ, through correlations so that a weak component is not cut off as rounding."""
    moments = images @ loadings.T
    deviations = np.sqrt(np.where(moments.diagonal() > 0, moments.diagonal(), 1.0))
    outer = np.outer(deviations, deviations)
    return np.asarray(np.linalg.pinv(moments / outer, 1e-13, hermitian=True) / outer @ images)


def _scores_of(block: Block, used: Indices, mean: Vector, weights: Matrix) -> Matrix:
    return (dense(block.values[:, used]) - mean) @ weights


def score_block(block: Block, names: list[str] | None, *projection: Any) -> Matrix:
    check_cells(block, names, allow_gaps=False)
    return _scores_of(block, *projection)


def squared_scores(block: Block, *projection: Any) -> float:
    return float(np.sum(block.weights @ _scores_of(block, *projection) ** 2))


def predict_block(block: Block, names: list[str] | None, slopes: Matrix, mean: Vector) -> Matrix:
    check_cells(block, names, allow_gaps=False)
    return np.asarray(block.values @ slopes + mean)
