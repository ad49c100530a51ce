"""Each archetype, group or component in a sentence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..archetypes.portrait import sharpest_features
from ..core.types import Frame, TableLike
from ..diagnostics.meaning import distinguishing_features
from ..plot.palette import colors
from ..plot.shown import MOST_POINTS, Shown, levels_of, show_shares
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
    subject: Subject, X: TableLike, by: Any, profiles: Frame | None
) -> tuple[list[Portrait], Frame | None]:
    """The portraits of archetypes or groups, and their mean shares in each category of `by`."""
    k, by_label = len(subject.names), None
    if k == 1:
        return [], None
    clauses = [[clause] if clause else [] for clause in _traits(subject, profiles)]
    if X is not None or subject.shares is not None:
        shown = show_shares(subject, X, None, MOST_POINTS, ("color", by))
        about = "about " * bool(shown.remark)
        for own, share in zip(clauses, shown.results.mean(axis=0), strict=True):
            own.append(f"makes up {about}{share:.0%} of the average row")
        if by is not None:
            by_label = _mean_shares(subject, shown)
            for own, (_, shares) in zip(clauses, by_label.items(), strict=True):
                own[-1] += f", and is strongest in {shares.idxmax()} ({shares.max():.0%})"
    texts = [f"{'. It '.join(own)}." if own else "lies between the others." for own in clauses]
    return list(map(Portrait, subject.names, colors(k), texts)), by_label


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
    if subject.noun == "archetype" and profiles is None:
        table = distinguishing_features(subject.model, _NAMED)
    else:
        if profiles is None:
            profiles = pd.DataFrame(subject.points, subject.names, subject.features)
            spreads = subject.spreads
        else:
            spreads = None
        table = sharpest_features(_Points(profiles, spreads), _NAMED)
    table, traits = table[table["margin"] > 0], []
    for name in subject.names:
        own = table[table["archetype"] == name].groupby("direction")["feature"]
        parts = [f"{direction}est in {_listed(features)}" for direction, features in own]
        traits.append(f"is {', and '.join(parts)}" if parts else "")
    return traits


class _Points:
    """Any named points, as `sharpest_features` reads a model. Unknown spreads count as equal."""

    def __init__(self, table: Frame, spreads: Any) -> None:
        self.archetypes_ = np.nan_to_num(table.to_numpy(dtype=np.float64))
        self.archetype_names_, self._feature_labels = list(table.index), list(table.columns)
        self._column_spreads = np.ones(table.shape[1]) if spreads is None else spreads


def _mean_shares(subject: Subject, shown: Shown) -> Frame:
    codes, names = levels_of(shown.label)
    means = pd.DataFrame(shown.results, columns=subject.names).groupby(codes).mean()
    title = f"{shown.label.name}" + f" (in {shown.remark})" * bool(shown.remark)
    return means.set_axis(pd.Index(names, name=title)).round(3)


def _listed(names: Iterable[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last
