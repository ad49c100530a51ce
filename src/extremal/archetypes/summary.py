"""An archetype model in a few sentences and tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..core.table import counted
from ..core.text import Summary, format_number
from ..core.types import Frame
from .portrait import column_scales, heaviest_rows, row_labels, sharpest_features

_MOST_FEATURES, _NAMED = 30, 3
# A row is pointed out from this multiple of the root-mean-square residual.
_FAR = 5.0


def summarise(model: Any) -> Summary:
    """The summary of a fitted `ArchetypeModel`."""
    (k, p), names = model.archetypes_.shape, model.archetype_names_
    fitted = hasattr(model, "compositions_")
    rows = f"{counted(model.compositions_.shape[0], 'row')} × " if fitted else ""
    title = f"{type(model).__name__}: {counted(k, 'archetype')} in {rows}{counted(p, 'column')}"
    features = sharpest_features(model, _MOST_FEATURES)
    coordinates = pd.DataFrame(model.archetypes_.T, model._feature_labels, names)
    if not np.isnan(means := column_scales(model)[0]).any():
        coordinates.insert(k, "(mean)", means, allow_duplicates=True)
    heading = "Archetypes"
    if p > _MOST_FEATURES:
        by_rank = features.groupby("archetype").cumcount().sort_values(kind="stable").index
        shown = features["feature"][by_rank].unique()[:_MOST_FEATURES]
        coordinates = coordinates[coordinates.index.isin(shown)]
        heading = f"Archetypes, in the {len(shown)} columns that best tell them apart"
    sentences = ["The archetypes were given, not fitted."]
    if fitted:
        sentences = [*_fit_sentences(model), *_row_sentences(model)]
    if k > 1:
        sentences += _portraits(model, features)
    return Summary(title, sentences, {heading: coordinates})


def _portraits(model: Any, features: Frame) -> Iterator[str]:
    """A sentence on each archetype."""
    compositions = getattr(model, "compositions_", None)
    # Streamed rows would have to be read again.
    shares = np.nanmean(compositions, axis=0) if isinstance(compositions, np.ndarray) else None
    mixed = hasattr(model, "coefficients_") and not hasattr(model, "indices_")
    rows = dict(list(heaviest_rows(model, _NAMED).groupby("archetype"))) if mixed else {}
    telling = features[features["margin"] > 0].groupby("archetype").head(_NAMED)
    for j, name in enumerate(model.archetype_names_):
        own = telling[telling["archetype"] == name]
        traits = ", ".join(own["direction"] + " " + own["feature"]) or "extreme in no one column"
        share = "" if shares is None else f" ({shares[j]:.0%} of the average row)"
        yield f"{name}{share}: {traits}{_made_of(rows[name]) if mixed else ''}."


def _made_of(rows: Frame) -> str:
    if rows["weight"].iloc[0] > 0.995:
        return f"; it is row {rows['row'].iloc[0]}"
    pairs = zip(rows["row"], rows["weight"], strict=True)
    parts = ", ".join(f"{row} ({weight:.0%})" for row, weight in pairs)
    return f"; from rows {parts}{' and others' * bool(rows['weight'].sum() < 0.995)}"


def _fit_sentences(model: Any) -> Iterator[str]:
    loss, r2 = model.rss_, model.r2_
    figures = f"R² = {r2:z.4f}, loss {format_number(loss)}"
    yield f"The fit explains {r2:z.1%} of the variation ({figures})."
    bound = getattr(model, "rss_lower_bound_", np.nan)
    if len(model.archetypes_) > 1 and 0 < bound <= loss and (1 - r2) * bound / loss > 5e-4:
        ceiling = 1 - (1 - r2) * bound / loss
        yield (
            f"No {len(model.archetypes_)} archetypes can explain more than {ceiling:.1%}, "
            "the bound set by principal components."
        )
    if not model.converged_:
        yield (
            f"It had not converged after {counted(model.n_iter_, 'iteration')}: "
            "raise max_iter or max_time."
        )
    if hasattr(model, "indices_"):
        yield "Each archetype is one of the rows; indices_ holds their positions."


def _row_sentences(model: Any) -> Iterator[str]:
    weights, norms = getattr(model, "robust_weights_", None), model.residual_norms_
    if not isinstance(norms, np.ndarray):
        return
    if weights is not None:
        doubted = np.flatnonzero(weights < 0.5)
        doubted = doubted[np.argsort(-norms[doubted], kind="stable")]
        yield (
            f"The fit is robust, and gives {counted(len(doubted), 'row')} under half weight"
            f"{_naming(model, doubted)}. R² and the loss use these robust_weights_."
        )
        return
    # Where most rows lie inside the archetypes, any residual would look large beside theirs.
    outside = norms[norms > 0]
    far = np.flatnonzero(norms > _FAR * np.sqrt(outside @ outside / max(len(outside), 1)))
    if len(far):
        worst = far[np.argsort(-norms[far], kind="stable")]
        yield (
            f"The archetypes describe {counted(len(far), 'row')} badly{_naming(model, worst)}, "
            f"with over {_FAR:g} times the typical residual. See residual_norms_."
        )


def _naming(model: Any, positions: Any) -> str:
    labels = [str(label) for label in row_labels(model._row_labels, positions[:_NAMED])]
    return f" ({', '.join(labels)}{', …' * (len(positions) > _NAMED)})" if labels else ""
