"""Archetypes, groups and components, column by column."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from ..archetypes.variants.functional import FunctionalArchetypes
from ..core.parameters import check_choice, check_count, is_auto
from ..core.types import Frame, Indices, Matrix, Vector
from ..diagnostics.enrichment import Enrichment
from ..sparse_pca.estimator import SparsePCA
from .canvas import LINE_HEIGHT, Canvas, Picture, Target, swatch
from .palette import GREY, INK, colors
from .subject import NoPictureError, require, subject_of

_MOST_BARS, _MOST_BAR_FEATURES, _MOST_LINES = 64, 16, 12
# Columns whose spreads differ more than this are taken to have different units.
_SAME_UNITS = 10.0
_DASHES = ["-", "--", ":", "-."]


def profiles(
    model: Any,
    *,
    kind: Literal["auto", "bars", "lines", "heatmap"] = "auto",
    standardize: bool | Literal["auto"] = "auto",
    max_features: int = 40,
    ax: Target = None,
    draw: bool = True,
) -> Picture:
    """The value of each archetype or group centre in each column.

    Parameters
    ----------
    model : an archetype model, FuzzyCMeans, or a frame with a row for each archetype
        Such a frame is what `extremal.profiles` returns.
    kind : "auto", "bars", "lines" or "heatmap"
        "auto" is bars for few columns; lines for curves, and for many columns that are
        numbered or unnamed; and else a heatmap of the differences from the mean.
    standardize : bool or "auto"
        Show standard deviations from the data's mean. "auto" does for a heatmap, a scaled fit,
        and bars of columns whose spreads differ tenfold, if the model knows those spreads.
    max_features : int, default 40
        Bars and heatmaps show this many columns: those in which the archetypes stand out most.
    ax : matplotlib Axes or empty Figure, optional
    draw : bool, default True
        False returns a frame with a row for each column shown, and a column for each archetype.

    Examples
    --------
    >>> import extremal as ex
    >>> model = ex.ArchetypalAnalysis(2, random_state=0).fit([[0, 5], [1, 4], [2, 3]])
    >>> ex.plot.profiles(model, draw=False)
         A1   A2
    x0  0.0  2.0
    x1  5.0  3.0
    """
    check_choice("kind", kind, ["auto", "bars", "lines", "heatmap"])
    most = check_count("max_features", max_features)
    table, means, spreads, remark = _profile_table(model)
    (p, k), grid = table.shape, _grid(table.index)
    if kind == "auto":
        numbered = grid is not None or table.index.equals(pd.Index([f"x{j}" for j in range(p)]))
        if hasattr(model, "curves_") or (numbered and p > _MOST_BAR_FEATURES and k <= _MOST_LINES):
            kind = "lines"
        else:
            kind = "bars" if p <= _MOST_BAR_FEATURES and p * k <= _MOST_BARS else "heatmap"
    if is_auto(standardize):
        scaled = getattr(model, "scale", False) is not False
        standardize = spreads is not None and (
            scaled or kind == "heatmap" or (kind == "bars" and _differ_in_units(spreads))
        )
    if standardize and spreads is None:
        raise NoPictureError(
            "This result does not know the spreads of the data in these units. "
            "Leave out standardize."
        )
    departures = table.sub(means, axis=0)
    if spreads is not None:
        scores = departures.div(np.where(spreads > 0, spreads, 1.0), axis=0)
        departures = scores if standardize else departures
    title = "Standard deviations from the mean" if standardize else "Value"
    if standardize or kind == "heatmap":
        table, title = departures, title if standardize else "Difference from the mean"
    if kind != "lines" and p > most:
        table = table.iloc[_most_telling(departures.abs().to_numpy(), most)]
        remark = f"{remark}; " * bool(remark) + f"{most:,} of {p:,} columns"
    if not draw:
        return table

    if kind == "heatmap":
        canvas = _heatmap(ax, table, title)
    else:
        canvas = _bars(ax, table, title) if kind == "bars" else _lines(ax, table, grid, title)
    canvas.note(remark)
    return canvas.ax


def loadings(
    model: SparsePCA, *, max_features: int = 60, ax: Target = None, draw: bool = True
) -> Picture:
    """The non-zero loadings of each sparse component, largest first.

    Parameters
    ----------
    model : SparsePCA
    max_features : int, default 60
        The most bars, shared equally among the components.
    ax : matplotlib Axes or empty Figure, optional
    draw : bool, default True
        False returns a frame of `component`, `variable` and `loading`.

    Examples
    --------
    >>> import extremal as ex
    >>> from sklearn.datasets import load_wine
    >>> model = ex.SparsePCA(2, n_nonzero=3, random_state=0).fit(load_wine().data)
    >>> ex.plot.loadings(model, draw=False).shape
    (6, 3)
    """
    require(model, SparsePCA, "loadings", "a SparsePCA")
    most, wide = check_count("max_features", max_features), model.loadings_
    total = int(np.count_nonzero(wide))
    each = total if total <= most else max(1, most // wide.shape[1])
    parts = {
        name: column[column != 0].sort_values(key=np.abs, ascending=False, kind="stable")[:each]
        for name, column in wide.items()
    }
    table = pd.concat(parts, names=["component", "variable"]).rename("loading").reset_index()
    if not draw:
        return table

    numbers, palette = pd.factorize(table["component"])[0], colors(len(parts))
    places = np.arange(len(table)) + 0.6 * numbers
    canvas = Canvas(ax, 1.0 + LINE_HEIGHT * (places[-1] + 1))
    canvas.ax.barh(places, table["loading"], color=np.array(palette)[numbers])
    canvas.ax.axvline(0, color=GREY, linewidth=0.8)
    canvas.ax.set_ylim(places[-1] + 0.8, -0.8)
    canvas.name_rows(table["variable"], places)
    shares = zip(parts, model.explained_variance_ratio_, strict=True)
    beside = canvas.ax.get_yaxis_transform()
    for number, (name, share) in enumerate(shares):
        middle = 1, places[numbers == number].mean()
        canvas.write(f"{name} ({share:.1%})", middle, (4, 0), xycoords=beside, ha="left")
    canvas.grid("x")
    canvas.label("Loading")
    canvas.note(f"the largest {len(table):,} of {total:,} loadings" * (len(table) < total))
    return canvas.ax


def enrichment(
    result: Enrichment, *, max_features: int = 30, ax: Target = None, draw: bool = True
) -> Picture:
    """The effect of being near each archetype on other columns, with a dot for a discovery.

    Parameters
    ----------
    result : Enrichment
    max_features : int, default 30
        The number of columns and levels: those with each archetype's strongest effects.
    ax : matplotlib Axes or empty Figure, optional
    draw : bool, default True
        False returns the rows of the result's table that are shown.

    Examples
    --------
    >>> import extremal as ex
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris()
    >>> model = ex.ArchetypalAnalysis(3, random_state=0).fit(iris.data)
    >>> found = ex.enrichment(model, iris.data, {"species": iris.target_names[iris.target]})
    >>> len(ex.plot.enrichment(found, draw=False))
    9
    """
    require(result, Enrichment, "enrichment", "the result of extremal.enrichment")
    most, table = check_count("max_features", max_features), result.table
    down, terms = pd.MultiIndex.from_frame(table[["column", "level"]]).factorize()
    across, names = pd.factorize(table["archetype"])
    effects, found = np.zeros((2, len(terms), len(names)))
    effects[down, across], found[down, across] = table["effect"], table.eval("enriched | depleted")
    kept = _most_telling(np.abs(effects) + found, most)
    if not draw:
        return table[np.isin(down, kept)]

    titles = [f"{column}: {level}" if level else str(column) for column, level in terms[kept]]
    canvas = _heatmap(ax, pd.DataFrame(effects[kept], titles, names), "Effect", limit=1.0)
    y, x = np.nonzero(found[kept])
    canvas.ax.scatter(x, y, s=22, c=INK, edgecolors="white", linewidths=0.8)
    left_out = f"{len(kept):,} of {len(terms):,} terms" * (len(kept) < len(terms))
    canvas.note(left_out, f"dots: discoveries at {100 * result.fdr:g}% FDR")
    return canvas.ax


def _profile_table(model: Any) -> tuple[Frame, Vector, Vector | None, str]:
    """The p×k values, the columns' means and spreads, and a remark on what the values are."""
    if isinstance(model, pd.DataFrame):
        table = model.T.astype(np.float64)
        return table, table.mean(axis=1).to_numpy(), None, ""
    subject = subject_of(model, "profiles")
    if isinstance(model, FunctionalArchetypes) and hasattr(model, "curves_"):
        table = pd.DataFrame(model.curves_.T, model.grid_, subject.names)
        return table, model.curves_.mean(axis=0), None, ""
    if subject.is_curved and model.__sklearn_tags__().input_tags.pairwise:
        raise NoPictureError(
            "The columns of a precomputed kernel are rows, not features. Plot "
            "extremal.profiles(model, features) instead."
        )
    table = pd.DataFrame(subject.points.T, subject.features, subject.names)
    remark = "means of the rows that each archetype mixes" * subject.is_curved
    return table, subject.means, subject.spreads, remark


def _grid(features: Any) -> Vector | None:
    """Column names that are numbers in order, such as wavelengths or times."""
    numbers = pd.to_numeric(features, errors="coerce")
    ordered = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    return numbers.to_numpy(np.float64) if ordered and np.isfinite(numbers).all() else None


def _differ_in_units(spreads: Vector) -> bool:
    return bool(spreads.max() > _SAME_UNITS * spreads.min(where=spreads > 0, initial=np.inf))


def _most_telling(strengths: Matrix, count: int) -> Indices:
    """The strongest rows of each column in turn, grouped by the column in which they lead."""
    strengths = np.nan_to_num(strengths)
    kept = pd.unique(np.argsort(-strengths, axis=0, kind="stable")[:count].ravel())[:count]
    return np.asarray(kept[np.argsort(strengths[kept].argmax(axis=1), kind="stable")])


def _bars(target: Target, table: Frame, title: str) -> Canvas:
    (p, k), palette = table.shape, colors(table.shape[1])
    canvas = Canvas(
        target, 1.0 + min(p * max(0.3, 0.11 * (k + 1)), 0.11 * _MOST_BARS + p * LINE_HEIGHT)
    )
    for j, color in enumerate(palette):
        places = np.arange(p) + (j - (k - 1) / 2) / (k + 1)
        canvas.ax.barh(places, table.iloc[:, j], height=1 / (k + 1), color=color)
    canvas.ax.axvline(0, color=GREY, linewidth=0.8)
    canvas.ax.set_ylim(p - 0.5, -0.5)
    canvas.name_rows(table.index)
    canvas.grid("x")
    canvas.label(title)
    canvas.legend(table.columns, list(map(swatch, palette)))
    return canvas


def _lines(target: Target, table: Frame, grid: Vector | None, title: str) -> Canvas:
    canvas, (p, k) = Canvas(target, 3.6), table.shape
    x, lines, drop = np.arange(p) if grid is None else grid, list[Line2D](), 0.3
    for j, color in enumerate(colors(k)):
        dashes = _DASHES[j // 8 % len(_DASHES)]
        lines += canvas.ax.plot(x, table.iloc[:, j], dashes, color=color, rasterized=p > 2000)
    if grid is None:
        ticks = np.unique(np.linspace(0, p - 1, p if p <= 30 else 8).round().astype(np.int64))
        drop = 0.1 + canvas.name_columns(table.index[ticks], ticks)
    canvas.ax.margins(x=0.01)
    canvas.grid("y")
    canvas.label(y=title)
    canvas.legend(table.columns, lines, drop)
    return canvas


def _heatmap(target: Target, table: Frame, title: str, limit: float | None = None) -> Canvas:
    """Cells coloured about zero, above a strip of the archetypes' own colours."""
    (p, k), cells = table.shape, table.to_numpy()
    canvas = Canvas(target, max(2.8, 0.9 + LINE_HEIGHT * p))
    limit = limit or float(np.abs(np.nan_to_num(cells)).max()) or 1.0
    edges = np.arange(k + 1) - 0.5, np.arange(p + 1) - 0.5
    mesh = canvas.ax.pcolormesh(*edges, cells, cmap="RdBu_r", vmin=-limit, vmax=limit)
    mesh.set_rasterized(cells.size > 200)
    thickness = min(p / 20, 0.6)
    canvas.ax.bar(range(k), thickness, 0.9, p - 0.5 + thickness / 2, color=colors(k))
    canvas.ax.set(xlim=(-0.5, k - 0.5), ylim=(p - 0.5 + 1.5 * thickness, -0.5))
    canvas.ax.spines[["left", "bottom"]].set_visible(False)
    canvas.name_rows(table.index)
    canvas.name_columns(table.columns, room=40)
    canvas.colorbar(mesh, title)
    return canvas
