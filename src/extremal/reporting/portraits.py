"""Each archetype, group or component in a sentence."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..archetypes.analysis import ArchetypalAnalysis
from ..core.types import Frame, Vector
from ..diagnostics.meaning import distinguishing_features
from ..plot.palette import colors
from ..plot.shown import Shown, levels_of
from ..plot.subject import Subject
from ..sparse_pca.estimator import SparsePCA

_NAMED, _NAMED_LOADINGS = 3, 6


@dataclass(frozen=True)
class Portrait:
    """A name in its colour, and the rest of the sentence."""

    name: str
    color: str
    text: str


def of_points(
    subject: Subject, shown: Shown | None, by_label: Frame | None, profiles: Frame | None
) -> list[Portrait]:
    """The portraits of archetypes or groups, from their columns and from the rows' shares."""
    if len(subject.names) == 1:
        return []
    clauses = [[clause] if clause else [] for clause in _traits(subject, profiles)]
    if shown is not None:
        about = "about " * bool(shown.remark)
        for own, share in zip(clauses, shown.results.mean(axis=0), strict=True):
            own.append(f"makes up {about}{share:.0%} of the average row")
    if by_label is not None:
        for own, (_, shares) in zip(clauses, by_label.items(), strict=True):
            own[-1] += f", and is strongest in {shares.idxmax()} ({shares.max():.0%})"
    texts = [f"{'. It '.join(own)}." if own else "lies between the others." for own in clauses]
    return list(map(Portrait, subject.names, colors(len(texts)), texts))


def of_components(model: SparsePCA) -> list[Portrait]:
    """The portraits of sparse components."""
    texts = []
    for (_, column), share in zip(
        model.loadings_.items(), model.explained_variance_ratio_, strict=True
    ):
        used = column[column != 0].sort_values(key=np.abs, ascending=False, kind="stable")
        named, others = used[:_NAMED_LOADINGS], len(used) - _NAMED_LOADINGS
        text = (
            f"explains {share:.1%} of the variance. It rises with {_listed(named.index[named > 0])}"
        )
        if (named < 0).any():
            text += f", and falls with {_listed(named.index[named < 0])}"
        texts.append(text + f"; it uses {others:,} more" * (others > 0) + ".")
    return list(map(Portrait, model.get_feature_names_out(), colors(len(texts)), texts))


def _traits(subject: Subject, profiles: Frame | None) -> list[str]:
    """For each point, the columns in which it is the highest or the lowest of all."""
    if subject.model.__sklearn_tags__().input_tags.pairwise and profiles is None:
        return [""] * len(subject.names)
    model = subject.model
    if profiles is not None:
        model = _as_archetypes(profiles, None)
    elif subject.noun == "group":
        model = _as_archetypes(model.centers_table(), subject.spreads)
    table = distinguishing_features(model, _NAMED)
    table, traits = table[table["margin"] > 0], []
    for name in subject.names:
        own = table[table["archetype"] == name].groupby("direction")["feature"]
        parts = [f"{direction}est in {_listed(features)}" for direction, features in own]
        traits.append(f"is {', and '.join(parts)}" if parts else "")
    return traits


def _as_archetypes(points: Frame, spreads: Vector | None) -> ArchetypalAnalysis:
    """Any named points as a model. Columns of unknown spread count by their own units."""
    model = ArchetypalAnalysis.from_archetypes(np.nan_to_num(points.to_numpy(dtype=np.float64)))
    model.feature_names_in_ = np.array(list(map(str, points.columns)), dtype=object)
    model._column_means = model.archetypes_.mean(axis=0)
    model._column_spreads = np.ones(points.shape[1]) if spreads is None else spreads
    return model.rename(list(points.index))


def mean_shares(subject: Subject, shown: Shown) -> Frame:
    """The mean shares of the rows in each category of their label."""
    codes, names = levels_of(shown.label)
    means = pd.DataFrame(shown.results, columns=subject.names).groupby(codes).mean()
    title = f"{shown.label.name}" + f" (in {shown.remark})" * bool(shown.remark)
    return means.set_axis(pd.Index(names, name=title)).round(3)


def _listed(names: Iterable[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last
