"""What each archetype is made of and what sets it apart, from the fitted model alone."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.types import Frame, Indices, Sparse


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


def sharpest_features(model: Any, n: int | None) -> Frame:
    """For each archetype, the `n` features in which it lies furthest beyond all the others."""
    Z, k = model.archetypes_, len(model.archetypes_)
    means = getattr(model, "_column_means", Z.mean(axis=0))
    spreads = getattr(model, "_column_spreads", Z.std(axis=0))
    varied = np.flatnonzero(spreads > 0)
    scores = (Z[:, varied] - means[varied]) / spreads[varied]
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
            "z_score": scores[rows, places],
            "margin": margins[rows, places],
        }
    )
