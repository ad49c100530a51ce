"""An archetype model in a few sentences and tables."""

from typing import Any

import pandas as pd

from ..core.text import Summary


def summarise(model: Any) -> Summary:
    """The summary of a fitted `ArchetypeModel`."""
    k, p = model.archetypes_.shape
    table = pd.DataFrame(model.archetypes_.T, model._feature_labels, model.archetype_names_)
    sentences = []
    if hasattr(model, "r2_"):
        sentences.append(f"They explain {model.r2_:.1%} of the variation (R² = {model.r2_:.4f}).")
    return Summary(f"{k} archetypes in {p} columns", sentences, {"Archetypes": table})
