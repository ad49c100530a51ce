"""Rows and archetypes as points in a plane."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.patches import Ellipse
from scipy.spatial import ConvexHull

from ..core.rows import dense
from ..core.types import Frame, Matrix, TableLike, Values
from ..diagnostics.bootstrap import Bootstrap
from ..sparse_pca.estimator import SparsePCA
from .canvas import Canvas, Picture, Target, shorten_all, swatch
from .palette import FAINT, GREY, INK, colors, ink_on
from .shown import MOST_POINTS, RowChoice, Shown, draw_rows, show_data, show_values
from .subject import NoPictureError, Subject, require, subject_of
from .view import View, pair_of, two_columns, view_of

_MOST_NAMED, _LONGEST_NAME = 8, 20
# Beyond this ratio of width to height, a picture to scale would be a line.
_FLATTEST = 4.0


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
    shown = show_values(subject, X, rows, color)
    view = view_of(subject, shown, columns)
    table = {"kind": "row", "x": view.rows[:, 0], "y": view.rows[:, 1]}
    if residuals:
        fitted = view.mix(subject, shown.results)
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
        _outline(canvas, subject, view)
    names, marks = draw_rows(canvas, view.rows, shown.label, len(view.corners), shown.results)
    _finish(canvas, subject, view, names, marks)
    canvas.note(shown.remark, "each archetype at its nearest row" * flattened)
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

    The parameters that are not listed are those of `scatter`.

    Parameters
    ----------
    result : Bootstrap
    model : the archetype model that was resampled
    X : table, optional
        Rows to show behind the clouds. The plane is then that of `scatter`.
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
    # Of a kernel fit, a result keeps only the stand-ins.
    stand_ins = "archetypes at the mean of the rows they mix" * subject.is_curved
    if subject.is_curved:
        subject = replace(subject, working=subject.points, to_working=dense, is_curved=False)
    samples = result.samples.reshape(-1, p)
    shown = Shown(0, [], np.zeros((len(samples), k)), samples, None)
    if X is not None:
        shown = show_values(subject, X, rows)
    view = view_of(subject, shown, columns)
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
    canvas.note(
        shown.remark, stand_ins, f"{count:,} resamples, {100 * result.confidence:g}% ellipses"
    )
    return canvas.ax


def _outline(canvas: Canvas, subject: Subject, view: View) -> None:
    """The edge of the mixtures. Its sides are drawn in steps, since those of directions bend."""
    corners, pure = view.corners, np.eye(len(view.corners))
    if len(corners) > 3:
        spans = np.ptp(corners, axis=0)
        square = (corners - corners[0]) / np.where(spans > 0, spans, 1.0)
        pure = pure[ConvexHull(square, qhull_options="QJ").vertices]
    sides = np.linspace(pure, np.roll(pure, -1, axis=0), 24, endpoint=False, axis=1)
    edge = view.mix(subject, np.concatenate(sides))
    canvas.ax.fill(*edge.T, facecolor="#00000008", edgecolor=GREY, linewidth=1, zorder=0.7)


def _finish(
    canvas: Canvas,
    subject: Subject,
    view: View,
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
        short = [f"{j + 1}" for j in range(len(short))]
        # A1, A2, … need no key to their numbers.
        if [name[1:] for name in subject.names] != short or subject.names[0][0] not in "AC":
            names = [*map(": ".join, zip(short, subject.names, strict=True)), *names]
            marks = [*(swatch(color, "o", INK) for color in palette), *marks]
    inside = short[0] == "1" and max(map(len, short)) <= 3 and not small
    size = 30 if small else 170 if inside else 130
    canvas.dots(corners, s=size, c=palette, edgecolors=INK, linewidths=1, zorder=4)
    patch = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.8}
    for name, corner, (x, y), color in zip(short, corners, places, palette, strict=True):
        if inside:
            canvas.write(name, corner, color=ink_on(color), fontsize=7, zorder=5, in_layout=False)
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
    pair = pair_of(columns, names)

    def place(values: Values) -> Matrix:
        return two_columns(np.asarray(model.transform(values))[:, pair])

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
