"""Rows and archetypes as points in a plane."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.patches import Ellipse
from scipy.spatial import ConvexHull

from ..archetypes.variants.directional import DirectionalArchetypes
from ..core.rows import dense, locate_cells, stored_cells, with_cells
from ..core.types import Frame, Matrix, TableLike, Values
from ..diagnostics.bootstrap import Bootstrap
from ..sparse_pca.estimator import SparsePCA
from .canvas import Canvas, Picture, Target, shorten_all, swatch
from .palette import FAINT, GREY, INK, colors, ink_on
from .plane import Plane
from .shown import MOST_POINTS, RowChoice, Shown, draw_rows, show_data, show_shares
from .subject import NoPictureError, Subject, require, subject_of

# A kernel's embedding has up to 2,500 columns.
_MOST_KERNEL_POINTS = 3000
_MOST_NAMED, _LONGEST_NAME = 8, 20
# Beyond this ratio of width to height, a picture to scale would be a line.
_FLATTEST = 4.0


@dataclass(frozen=True)
class _View:
    """A plane's axis titles, the archetypes and rows in it, and the way to it from the input."""

    titles: list[str]
    corners: Matrix
    rows: Matrix
    locate: Callable[[Values], Matrix]
    zero: Matrix
    is_projected: bool


def scatter(
    model: Any,
    X: TableLike,
    *,
    columns: Sequence[str | int] | None = None,
    color: Any = None,
    residuals: bool = False,
    rows: RowChoice = None,
    ax: Target = None,
    draw: bool = True,
) -> Picture:
    """The data with their archetypes or group centres, or the scores of sparse components.

    Above two columns, the picture is the first two principal components of the rows in the
    fitted metric: after scaling, or in a kernel's feature space.

    Parameters
    ----------
    model : an archetype model, FuzzyCMeans or SparsePCA
    X : table
        The data of the fit, or new rows.
    columns : two names or positions, optional
        Show these columns instead; for SparsePCA, these components.
    color : a value for each row, or the name of a column of `X`, optional
        By default a row has the colour of its largest share.
    residuals : bool, default False
        Join each row to its fitted mixture.
    rows : int, positions, mask or slice, optional
        The size of a sample, or the rows to show. The default is a sample of up to 20,000.
    ax : matplotlib Axes or empty Figure, optional
    draw : bool, default True
        False returns a frame of `kind`, `x`, `y` and, with `residuals`, `fitted_x`, `fitted_y`.

    Examples
    --------
    >>> import extremal as ex
    >>> X = [[0, 0], [4, 0], [0, 4], [1, 1]]
    >>> model = ex.ArchetypalAnalysis(3, random_state=0).fit(X)
    >>> ex.plot.scatter(model, X, draw=False).tail(2)
             kind    x    y
    A2  archetype  0.0  4.0
    A3  archetype  4.0  0.0
    """
    if isinstance(model, SparsePCA) and not residuals:
        return _scores(model, X, columns, color, rows, ax, draw)
    subject = subject_of(model, "scatter with residuals" if residuals else "scatter")
    flattened = subject.is_curved and columns is not None
    if residuals and (flattened or subject.noun == "group"):
        raise NoPictureError(
            "Residuals join rows to their fitted mixtures, which fuzzy groups do not have, and a "
            "kernel fit has only in its feature space. Leave out residuals."
        )
    shown = _show(subject, X, rows, color)
    view = _view(subject, shown, columns)
    table = {"kind": "row", "x": view.rows[:, 0], "y": view.rows[:, 1]}
    if residuals:
        fitted = _fitted(subject, shown.results, view)
        table |= {"fitted_x": fitted[:, 0], "fitted_y": fitted[:, 1]}
    if not draw:
        corners = {"kind": subject.noun, "x": view.corners[:, 0], "y": view.corners[:, 1]}
        return pd.concat([shown.frame(table), pd.DataFrame(corners, subject.names)])

    canvas = Canvas(ax)
    if residuals:
        segments: Any = np.stack([view.rows, fitted], axis=1)
        lines = LineCollection(segments, colors=GREY, linewidths=0.5, alpha=0.6, zorder=0.8)
        canvas.ax.add_collection(lines).set_rasterized(len(segments) > 500)
    if subject.noun == "archetype" and not flattened:
        _outline(canvas, view.corners)
    names, marks = draw_rows(canvas, view.rows, shown.label, len(view.corners), shown.results)
    _finish(canvas, subject, view, names, marks)
    canvas.note(shown.remark, "archetypes at the mean of the rows they mix" * flattened)
    return canvas.ax


def bootstrap(
    result: Bootstrap,
    model: Any,
    X: TableLike = None,
    *,
    columns: Sequence[str | int] | None = None,
    rows: RowChoice = None,
    ax: Target = None,
    draw: bool = True,
) -> Picture:
    """Each archetype's cloud of resampled positions, in an ellipse at the result's confidence.

    Parameters
    ----------
    result : Bootstrap
    model : the archetype model that was resampled
    X : table, optional
        Rows to show behind the clouds. The plane is then that of `scatter`.
    columns, rows, ax
        As in `scatter`.
    draw : bool, default True
        False returns a frame of `resample`, `archetype`, `x` and `y`.

    Examples
    --------
    >>> import extremal as ex
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> model = ex.ArchetypalAnalysis(3, random_state=0).fit(X)
    >>> ex.plot.bootstrap(ex.bootstrap(model, X, 10), model, X, draw=False).shape
    (30, 4)
    """
    require(result, Bootstrap, "bootstrap", "the result of extremal.bootstrap")
    subject, (count, k, p) = subject_of(model, "bootstrap"), result.samples.shape
    if subject.points.shape != (k, p):
        raise ValueError(f"The resamples have {k} archetypes in {p} columns. Pass their model.")
    if subject.is_curved:
        # A result keeps only the archetypes' stand-ins.
        subject = replace(subject, working=subject.points, to_working=dense, is_curved=False)
    samples = result.samples.reshape(-1, p)
    shown = Shown(0, [], np.zeros((len(samples), k)), samples, None)
    if X is not None:
        shown = _show(subject, X, rows, None)
    view = _view(subject, shown, columns)
    xy = view.locate(samples)
    if not draw:
        cells = {"resample": np.repeat(np.arange(count), k), "archetype": subject.names * count}
        return pd.DataFrame({**cells, "x": xy[:, 0], "y": xy[:, 1]})

    canvas = Canvas(ax)
    if X is not None:
        canvas.dots(view.rows, s=8, c=FAINT, rasterized=True)
    radius = np.sqrt(-2 * np.log1p(-min(result.confidence, 0.999)))
    for j, color in enumerate(colors(k)):
        cloud = xy[j::k]
        canvas.dots(cloud, s=10, c=color, alpha=0.6, rasterized=True)
        variances, axes = np.linalg.eigh(np.cov(cloud.T))
        width, height = 2 * radius * np.sqrt(np.maximum(variances, 0))
        angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
        outline = Ellipse(cloud.mean(axis=0), width, height, angle=angle, fill=False, color=color)
        canvas.ax.add_patch(outline)
    _finish(canvas, subject, view, [], [], small=True)
    canvas.note(shown.remark, f"{count:,} resamples, {100 * result.confidence:g}% ellipses")
    return canvas.ax


def _show(subject: Subject, X: TableLike, rows: RowChoice, color: Any) -> Shown:
    if X is None:
        raise NoPictureError("scatter shows the data, which a model does not keep. Pass X.")
    most = _MOST_KERNEL_POINTS if subject.is_curved else MOST_POINTS
    return show_shares(subject, X, rows, most, ("color", color))


def _view(subject: Subject, shown: Shown, columns: Sequence[str | int] | None) -> _View:
    if columns is not None or (len(subject.features) <= 2 and not subject.is_curved):
        pair = _pair(columns, subject.features)

        def pick(values: Values) -> Matrix:
            return _two_columns(dense(values[:, pair]))

        def locate(values: Values) -> Matrix:
            return pick(subject.to_units(values))

        titles = [*(subject.features[j] for j in pair), ""][:2]
        corners = pick(subject.points)
        return _View(titles, corners, locate(shown.values), locate, np.zeros((1, 2)), False)
    working = _filled(subject.to_working(shown.values), shown.results, subject.working)
    plane = Plane.through(working)
    return _View(
        plane.titles("Kernel " * subject.is_curved),
        plane.locate(subject.working),
        plane.locate(working),
        lambda values: plane.locate(subject.to_working(values)),
        plane.locate(0 * subject.working[:1]),
        True,
    )


def _pair(columns: Sequence[str | int] | None, names: list[str]) -> list[int]:
    if columns is None:
        return list(range(min(2, len(names))))
    places: dict[str | int, int] = {key: j for j, name in enumerate(names) for key in (j, name)}
    listed = list(columns) if np.ndim(columns) == 1 else []
    if len(listed) != 2 or not all(column in places for column in listed):
        raise ValueError(
            f"columns must be two names, such as {names[0]!r}, or two positions below "
            f"{len(names)}; got {columns!r}."
        )
    return [places[column] for column in listed]


def _two_columns(values: Matrix) -> Matrix:
    return np.pad(values, ((0, 0), (0, 2 - values.shape[1])))


def _filled(values: Values, shares: Matrix, points: Matrix) -> Values:
    """The rows with fitted values in their gaps."""
    cells = stored_cells(values)
    if not len(gaps := np.flatnonzero(np.isnan(cells))):
        return values
    rows, columns = locate_cells(values, gaps)
    cells = cells.copy()
    cells[gaps] = sum(
        share[rows] * point[columns] for share, point in zip(shares.T, points, strict=True)
    )
    return with_cells(values, cells)


def _fitted(subject: Subject, shares: Matrix, view: _View) -> Matrix:
    fitted = shares @ view.corners
    if not isinstance(subject.model, DirectionalArchetypes):
        return fitted
    lengths = np.sqrt(((shares @ (subject.points @ subject.points.T)) * shares).sum(axis=1))
    return np.asarray(view.zero + (fitted - view.zero) / lengths[:, None])


def _outline(canvas: Canvas, corners: Matrix) -> None:
    if len(corners) > 3:
        spans = np.ptp(corners, axis=0)
        square = (corners - corners[0]) / np.where(spans > 0, spans, 1.0)
        corners = corners[ConvexHull(square, qhull_options="QJ").vertices]
    canvas.ax.fill(*corners.T, facecolor="#00000008", edgecolor=GREY, linewidth=1, zorder=0.7)


def _finish(
    canvas: Canvas,
    subject: Subject,
    view: _View,
    names: list[str],
    marks: list[Artist],
    small: bool = False,
) -> None:
    """Mark the archetypes, by name where there is room and else by number."""
    corners, palette = view.corners, colors(len(view.corners))
    everything = np.vstack([view.rows, corners])
    low, high = np.nanmin(everything, axis=0), np.nanmax(everything, axis=0)
    spans = np.where(high > low, high - low, 1.0)
    places, short = (corners - low) / spans, shorten_all(subject.names)
    longest = max(map(len, short))
    clashes = (np.abs(places[:, None] - places) < [0.03 + 0.035 * longest, 0.07]).all(axis=2)
    if len(short) > _MOST_NAMED or longest > _LONGEST_NAME or clashes.sum() > len(short):
        numbers = [f"{j + 1}" for j in range(len(short))]
        names = [*map(": ".join, zip(numbers, subject.names, strict=True)), *names]
        short, marks = numbers, [*(swatch(color, "o", INK) for color in palette), *marks]
    inside = short[0] == "1" and max(map(len, short)) < 3 and not small
    size = 30 if small else 170 if inside else 130
    canvas.dots(corners, s=size, c=palette, edgecolors=INK, linewidths=1, zorder=4)
    patch = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.8}
    for name, corner, (x, y), color in zip(short, corners, places, palette, strict=True):
        if inside:
            canvas.write(name, corner, color=ink_on(color), fontsize=7, zorder=5)
            continue
        side = "center" if len(name) < 8 else ["left", "center", "right"][int(2.99 * x)]
        offset = {"left": -6, "center": 0, "right": 6}[side], 12 if y > 0.4 else -13
        canvas.write(name, corner, offset, ha=side, weight="bold", bbox=patch, zorder=5)
    # Unlike margins, these limits survive a fixed aspect.
    canvas.ax.update_datalim([low - spans * [0.03, 0.08], high + spans * [0.03, 0.08]])
    canvas.ax.margins(0.02)
    if view.is_projected and spans[0] < _FLATTEST * spans[1]:
        canvas.ax.set_aspect("equal", adjustable="datalim")
    if not view.titles[1]:
        canvas.ax.set_yticks([])
    canvas.label(*view.titles)
    canvas.legend(names, marks)


def _scores(
    model: SparsePCA,
    X: TableLike,
    columns: Sequence[str | int] | None,
    color: Any,
    rows: RowChoice,
    ax: Target,
    draw: bool,
) -> Frame:
    names = model.get_feature_names_out().tolist()
    pair = _pair(columns, names)

    def place(values: Values) -> Matrix:
        return _two_columns(np.asarray(model.transform(values))[:, pair])

    shown = show_data(model, place, X, rows, MOST_POINTS, ("color", color))
    if not draw:
        return shown.frame({"kind": "row", "x": shown.results[:, 0], "y": shown.results[:, 1]})
    canvas = Canvas(ax)
    entries = draw_rows(canvas, shown.results, shown.label, len(names))
    if len(pair) == 1:
        canvas.ax.set_yticks([])
    canvas.label(*(f"{names[j]} ({model.explained_variance_ratio_[j]:.0%})" for j in pair))
    canvas.legend(*entries)
    canvas.note(shown.remark)
    return canvas.ax
