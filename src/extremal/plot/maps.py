"""The shares of an image's pixels, as one map for each archetype or group."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator, PercentFormatter

from ..core.parameters import check_count
from ..core.types import TableLike
from .canvas import FONT_SIZE, PLAIN, WIDTH, Canvas, Picture, Target, shorten_all
from .palette import colors
from .shown import fitted_shares
from .subject import NoPictureError, subject_of

_CELLS_AT_ONCE = 4_000_000
# The pixels across the whole picture: about twice what a screen shows of it.
_PIXELS_ACROSS = 1200


def abundance(
    model: Any,
    X: TableLike = None,
    *,
    image_shape: tuple[int, int] | None = None,
    step: int | None = None,
    ax: Target = None,
    draw: bool = True,
) -> Picture:
    """Each archetype's share of each pixel. Returns an array of axes, one for each archetype.

    Parameters
    ----------
    model : an archetype model or FuzzyCMeans
    X : table, optional
        The pixels in reading order. By default, the rows of the fit.
    image_shape : (height, width), optional
        By default that of `X`, if it was read from an image cube.
    step : int, optional
        Show every so-manyth pixel in both directions. The default suits the size of a panel.
    ax : matplotlib Axes or empty Figure, optional
        The panels take its place.
    draw : bool, default True
        False returns a frame of the shares, indexed by `y` and `x`.

    Examples
    --------
    >>> import extremal as ex
    >>> model = ex.ArchetypalAnalysis(2, random_state=0).fit([[0.0], [1.0], [2.0], [4.0]])
    >>> ex.plot.abundance(model, image_shape=(2, 2), draw=False)["A2"].round(2).tolist()
    [0.0, 0.25, 0.5, 1.0]
    """
    subject = subject_of(model, "abundance")
    rows = None if X is None else model._read_new(X).rows
    n_rows = fitted_shares(subject).shape[0] if rows is None else rows.n_rows
    given = getattr(X, "image_shape", None) if image_shape is None else image_shape
    height, width = _checked_shape(given, n_rows)
    k = len(subject.names)
    columns = k if k <= 3 else math.ceil(math.sqrt(k))
    usual = math.ceil(max(height, width) * max(columns, 2) / _PIXELS_ACROSS)
    step = usual if step is None else check_count("step", step)
    ys, xs = np.arange(0, height, step), np.arange(0, width, step)
    positions = (width * ys[:, None] + xs).ravel()
    if rows is None:
        shares = np.asarray(subject.shares[positions])
    else:
        parts = np.array_split(positions, 1 + len(positions) * rows.n_columns // _CELLS_AT_ONCE)
        shares = np.vstack([subject.place(rows.take(part)) for part in parts if len(part)])
    if not draw:
        pixels = pd.MultiIndex.from_product([ys, xs], names=["y", "x"])
        return pd.DataFrame(shares, pixels, subject.names)

    panel_height = np.clip(height / width, 0.2, 2) * 0.85 * WIDTH / max(columns, 1.5)
    panels = Canvas(ax, 0.15 + math.ceil(k / columns) * (panel_height + 0.3)).panels(k, columns)
    titles = shorten_all(subject.names, 66 // columns)
    for panel, cells, title, color in zip(panels, shares.T, titles, colors(k), strict=True):
        image = panel.imshow(cells.reshape(len(ys), len(xs)), cmap="viridis", vmin=0, vmax=1)
        # Hidden axes and a fixed title are not measured in every panel.
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(NullLocator())
            axis.set_visible(False)
        panel.set_title(title, fontsize=FONT_SIZE - (columns > 4), pad=5, y=1.0, **PLAIN)
        panel.spines[:].set_color(color)
        panel.spines[:].set_linewidth(3 if columns < 7 else 1.5)
    bar = panel.figure.colorbar(
        image, ax=panels, format=PercentFormatter(1), shrink=0.8, pad=0.03, fraction=0.11
    )
    bar.ax.tick_params(labelsize=FONT_SIZE)
    return panels


def _checked_shape(shape: Any, n_rows: int) -> tuple[int, int]:
    if shape is None:
        raise NoPictureError(
            "abundance needs to know how the rows form an image. Pass image_shape=(height, "
            "width), or the Table of an image cube."
        )
    sides = [check_count("image_shape", side) for side in np.ravel(shape).tolist()]
    if len(sides) != 2 or sides[0] * sides[1] != n_rows:
        raise ValueError(
            f"image_shape must be a height and a width whose product is the {n_rows:,} rows; "
            f"got {shape!r}."
        )
    return sides[0], sides[1]
