"""What a report says and shows about each kind of result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from .. import plot
from ..archetypes.model import ArchetypeModel
from ..core.table import Table, counted
from ..core.text import Summary
from ..core.types import Frame, TableLike
from ..diagnostics.bootstrap import Bootstrap
from ..diagnostics.enrichment import Enrichment
from ..diagnostics.meaning import nearest_rows
from ..fuzzy.estimator import FuzzyCMeans
from ..fuzzy.result import AMDCurve
from ..plot.shown import MOST_LEVELS, is_continuous, show_shares
from ..plot.subject import NoPictureError, Subject, subject_of
from ..selection.path import ArchetypePath
from ..sparse_pca.estimator import SparsePCA
from ..sparse_pca.path import SparsityPath
from .parts import as_svg
from .portraits import Portrait, of_components, of_points

_PATHS = {ArchetypePath: ArchetypeModel, SparsityPath: SparsePCA, AMDCurve: FuzzyCMeans}
# A sparsity path recommends nothing, so its report shows the sparsest fit that comes this near
# to the best one.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Scene:
    """A model, its data, the part of them that pictures show, and how to show them."""

    model: Any
    data: TableLike
    rows: TableLike
    color: Any
    image_shape: tuple[int, int] | None
    profiles: Frame | None


@dataclass(frozen=True)
class Exhibit:
    """A picture with its title and caption. Without `svg`, the caption says why there is none."""

    title: str
    caption: str
    svg: Markup | None = None


def model_and_path(result: Any, selection: Any) -> tuple[Any, Any]:
    """The one model that the report is about, and the path that it came from, if any."""
    if isinstance(result, tuple(_PATHS)) and selection is None:
        return result.fits[_chosen_count(result)], result
    if not isinstance(result, tuple(_PATHS.values())):
        raise ValueError(
            "report takes a fitted estimator of this package, or else a path or curve with no "
            f"selection; got {type(result).__name__}."
        )
    result._require_fit()
    if selection is not None and not isinstance(result, _PATHS.get(type(selection), ())):
        raise ValueError(
            f"selection must be the path or curve from which this {type(result).__name__} was "
            f"chosen; got {type(selection).__name__}."
        )
    return result, selection


def _chosen_count(path: Any) -> int:
    if isinstance(path, SparsityPath):
        shares = path.table["share"]
        return int((shares >= _NEARLY_ALL * shares.max()).idxmax())
    return int(path.peak if isinstance(path, AMDCurve) else path.suggested_k)


def choose_color(color: Any, X: TableLike) -> Any:
    """The `color` of the pictures: as given, or the first label that has a few categories."""
    if color is not None or not isinstance(X, Table):
        return None if color is False else color
    for name, column in X.labels.items():
        few = 2 <= column.nunique() <= min(MOST_LEVELS, len(column) // 2)
        if few and isinstance(name, str) and not is_continuous(column):
            return name
    return None


@dataclass
class Contents:
    """The parts of the page, in the order in which they are added."""

    scene: Scene
    title: str = ""
    findings: list[str] = field(default_factory=list)
    portraits: list[Portrait] = field(default_factory=list)
    figures: list[Exhibit] = field(default_factory=list)
    tables: dict[str, Frame] = field(default_factory=dict)

    def fill(self, selection: Any, diagnostics: Iterable[Any]) -> None:
        """Add the model, the path that chose it, and further results about it."""
        model, summary = self.scene.model, self.scene.model.summary()
        self.title = summary.title
        self._add_summary(summary)
        if isinstance(model, SparsePCA):
            self._add_components(model)
        else:
            self._add_points(subject_of(model, "report"))
        if selection is not None:
            self._add_path(selection)
        for result in diagnostics:
            self._add_diagnostic(result)
        if getattr(model, "n_iter_", 0) and len(model.history_) > 1:
            self._draw("The course of the fit", "From its start to its end.", plot.loss, model)

    def _add_summary(self, summary: Summary, prefix: str = "") -> None:
        self.findings += summary.sentences
        for title, table in summary.tables.items():
            title = prefix + title
            while title in self.tables:
                title += " (continued)"
            self.tables[title] = table

    def _draw(
        self, title: str, caption: str, picture: Callable[..., Any], *args: Any, **options: Any
    ) -> None:
        if self.scene.rows is not self.scene.data and any(a is self.scene.rows for a in args):
            caption += f" The rows are a sample of the {len(self.scene.data):,} in the file."
        try:
            svg = as_svg(partial(picture, *args, **options), f"f{len(self.figures)}-")
        except NoPictureError as reason:
            self.figures.append(Exhibit(title, str(reason)))
        else:
            self.figures.append(Exhibit(title, caption, svg))

    def _add_points(self, subject: Subject) -> None:
        scene, noun, k = self.scene, subject.noun, len(subject.names)
        model, X, color = scene.model, scene.rows, scene.color
        points = "group centres" if noun == "group" else "archetypes"
        profiles = self._own_profiles(subject)
        has_rows = X is not None or subject.shares is not None
        by = color if has_rows and _is_category(model, X, color) else None
        self.portraits, by_label = of_points(subject, X, by, profiles)
        dots = "Each dot is a row" + f", in the colour of its main {noun}" * (color is None)
        if X is not None:
            caption = f"{dots}, and the large circles are the {points}."
            if len(subject.features) > 2 or subject.is_curved:
                caption += " The axes are the two directions in which the rows differ most."
            self._draw(f"The data and their {points}", caption, plot.scatter, model, X, color=color)
        caption = f"The {points}, column by column."
        self._draw("Profiles", caption, plot.profiles, model if profiles is None else profiles)
        if has_rows and k > 1:
            caption = f"{dots}. The nearer to a corner, the larger its share of that {noun}."
            caption += " Different mixtures can land on the same spot." * (k > 3)
            self._draw("Rows as mixtures", caption, plot.simplex, model, X, color=color)
            caption = f"Each thin bar is a row, divided among the {noun}s."
            if noun == "group":
                self._draw("Memberships", caption, plot.memberships, model, X, by=by)
            else:
                self._draw("Compositions", caption, plot.compositions, model, X, by=by)
        if scene.image_shape is not None:
            height, width = scene.image_shape
            # The fit has placed its pixels already, unless it dropped some for their gaps.
            fitted = subject.shares is not None and subject.shares.shape[0] == height * width
            pixels = partial(plot.abundance, model, None if fitted else scene.data)
            caption = f"Each {noun}'s share of each pixel."
            self._draw("Abundance maps", caption, pixels, image_shape=scene.image_shape)
        if by_label is not None:
            self.tables[f"Mean shares by {by_label.index.name}"] = by_label
        if noun == "archetype":
            self._add_archetype_tables(subject)

    def _own_profiles(self, subject: Subject) -> Frame | None:
        if (profiles := self.scene.profiles) is None:
            return None
        if not isinstance(profiles, pd.DataFrame) or len(profiles) != len(subject.names):
            raise ValueError(
                f"profiles must be a pandas frame with {counted(len(subject.names), 'row')}, one "
                f"for each {subject.noun}."
            )
        profiles = profiles.set_axis(subject.names)
        shown = profiles.T
        if len(shown) > 40:
            shown = shown[
                shown.index.isin(plot.profiles(profiles, kind="heatmap", draw=False).index)
            ]
        cut = f" (the {len(shown)} most telling)" * (len(shown) < profiles.shape[1])
        self.tables = {f"In the original columns{cut}": shown, **self.tables}
        return profiles

    def _add_archetype_tables(self, subject: Subject) -> None:
        model, X = subject.model, self.scene.rows
        if X is not None and (subject.is_curved or not hasattr(model, "coefficients_")):
            nearest = nearest_rows(model, X, 3).set_index("archetype").drop(columns="position")
            self.tables["The rows nearest to each archetype"] = nearest
        if hasattr(model, "biarchetypes_"):
            names = [f"column archetype {j + 1}" for j in range(model.biarchetypes_.shape[1])]
            self.tables["Biarchetypes"] = pd.DataFrame(model.biarchetypes_, subject.names, names)
            mixtures = pd.DataFrame(model.column_compositions_, subject.features, names)
            self.tables["Columns as mixtures"] = mixtures

    def _add_components(self, model: SparsePCA) -> None:
        self.portraits = of_components(model)
        caption = "The weight of each variable in its component, and that one's share of variance."
        self._draw("Loadings", caption, plot.loadings, model)
        # After a fit to a covariance matrix there are no rows to score.
        if self.scene.rows is not None and model.n_samples_ is not None:
            caption, X = "Each dot is a row, on the leading components.", self.scene.rows
            self._draw("Scores", caption, plot.scatter, model, X, color=self.scene.color)

    def _add_path(self, path: Any) -> None:
        if isinstance(path, SparsityPath):
            count = int(self.scene.model.n_nonzero_.max())
            self.findings.append(
                f"As many ordinary principal components explain {path.pca_share:.2%}. This report "
                f"shows the fit with up to {counted(count, 'variable')} in each component"
                + f", the sparsest with {_NEARLY_ALL:.0%} of the variance of the best on the path"
                * (count == _chosen_count(path))
                + "."
            )
            self.tables["Fits by number of variables"] = path.table
            caption = "How much variance is given up for components with fewer variables."
            self._draw("What sparsity costs", caption, plot.sparsity, path)
            return
        self._add_summary(path.summary())
        if isinstance(path, AMDCurve):
            caption = "The higher, the more clearly the rows belong to one group each."
            self._draw("How many groups", caption, plot.amd, path)
            return
        if (k := len(self.scene.model.archetypes_)) != path.best_k:
            self.findings.append(f"This report shows the fit with {counted(k, 'archetype')}.")
        caption = "Beyond a good number, a further archetype explains little more."
        self._draw("How many archetypes", caption, plot.scree, path)

    def _add_diagnostic(self, result: Any) -> None:
        summary = result.summary() if hasattr(result, "summary") else result
        if not isinstance(summary, Summary):
            raise ValueError(
                "diagnostics takes results that have a summary, such as that of bootstrap; got "
                f"{type(result).__name__}."
            )
        said = [f"{summary.title}. {' '.join(summary.sentences)}"] if summary.sentences else []
        self._add_summary(Summary(summary.title, said, summary.tables))
        if isinstance(result, Bootstrap):
            caption = "Where each archetype lands when the rows are drawn again."
            model, X = self.scene.model, self.scene.rows
            self._draw("Stability", caption, plot.bootstrap, result, model, X)
        if isinstance(result, Enrichment):
            caption = "Red is higher among the rows nearest to an archetype, and blue is lower."
            self._draw("Enrichment", caption, plot.enrichment, result)


def _is_category(model: Any, X: TableLike, color: Any) -> bool:
    return color is not None and not is_continuous(
        show_shares(subject_of(model, "report"), X, None, 1000, ("color", color)).label
    )
