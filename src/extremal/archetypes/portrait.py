"""What each archetype is made of and what sets it apart, from the fitted model alone."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.types import Frame, Indices, Sparse, Vector
from .solvers.projection import Polytope


def row_labels(labels: Any, positions: Indices) -> Any:
    """The labels of the rows at `positions`; the positions themselves where there are none."""
    return positions if labels is None else labels[positions].to_flat_index()


def coefficients_of(model: Any, purpose: str) -> Sparse:
    """The model's coefficients. `purpose` opens the message if it has none."""
    model._require_fit()
    if not hasattr(model, "coefficients_"):
        raise ValueError(
            f"{purpose} needs archetypes that are mixtures of the rows, and those of this "
            f"{type(model).__name__} are not. Use nearest_rows or enrichment."
        )
    return model.coefficients_


def row_shares(model: Any, purpose: str) -> Sparse:
    """The coefficients with rows that sum to 1, whatever `delta` is."""
    shares = coefficients_of(model, purpose).copy()
    shares.data /= np.repeat(shares.sum(axis=1), np.diff(shares.indptr))
    return shares


def heaviest_rows(model: Any, n: int | None) -> Frame:
    """The `n` rows with the largest share in each archetype."""
    shares = row_shares(model, "defining_rows")
    kept = [
        first + np.argsort(-shares.data[first:last], kind="stable")[:n]
        for first, last in zip(shares.indptr[:-1], shares.indptr[1:], strict=True)
    ]
    cells = np.concatenate(kept)
    positions = shares.indices[cells].astype(np.int64)
    return pd.DataFrame(
        {
            "archetype": np.repeat(model.archetype_names_, [len(part) for part in kept]),
            "row": row_labels(model._row_labels, positions),
            "position": positions,
            "weight": shares.data[cells],
        }
    )


def column_scales(model: Any) -> tuple[Vector, Vector]:
    """The data's means and standard deviations, in the units of the archetypes.

    The means are NaN for proportions and directions, which do not keep the sizes of the rows,
    and for archetypes that were given.
    """
    Z = model.archetypes_
    unknown = np.full(Z.shape[1], np.nan)
    if not hasattr(model, "_column_means"):
        return unknown, Z.std(axis=0)
    means, spreads = model._column_means, model._column_spreads
    if isinstance(model._projector, Polytope):
        return means, spreads
    row = np.abs(means) + spreads
    small, large = model._chart.convert(np.array([row / 4, row / 2]))
    if not np.allclose(small, large, 1e-9, 0):
        return means, spreads
    return unknown, spreads * np.sqrt(np.mean(Z * Z) / (np.mean(means**2 + spreads**2) or 1.0))


def sharpest_features(model: Any, n: int | None) -> Frame:
    """For each archetype, the `n` features in which it lies furthest beyond all the others."""
    Z, k = model.archetypes_, len(model.archetypes_)
    means, spreads = column_scales(model)
    varied = np.flatnonzero(spreads > 0)
    scores = (Z - np.nan_to_num(means))[:, varied] / spreads[varied]
    # A lone archetype is compared with the mean.
    ranked = np.sort(scores if k > 1 else np.vstack([scores, 0 * scores]), axis=0)
    above = scores - np.where(scores == ranked[-1], ranked[-2], ranked[-1])
    below = np.where(scores == ranked[0], ranked[1], ranked[0]) - scores
    margins = np.maximum(above, below)
    best = np.argsort(-margins, axis=1, kind="stable")[:, :n]
    rows, places = np.repeat(np.arange(k), best.shape[1]), best.ravel()
    return pd.DataFrame(
        {
            "archetype": np.array(model.archetype_names_, object)[rows],
            "feature": np.array(model._feature_labels, object)[varied[places]],
            "direction": np.where((above >= below)[rows, places], "high", "low"),
            "value": Z[rows, varied[places]],
            "z_score": (Z - means)[rows, varied[places]] / spreads[varied[places]],
            "margin": margins[rows, places],
        }
    )
