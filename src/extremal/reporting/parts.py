"""Pictures and frames in the form that the page takes them."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from ..core.text import format_number
from ..core.types import Frame

_MOST_ROWS, _MOST_COLUMNS = 200, 40
# Text stays text, so the browser can search it and has fonts for every script.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "extremal", "svg.image_inline": True}


@dataclass(frozen=True)
class Grid:
    """A table as text. The first `n_labels` cells of a row name it."""

    header: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    n_labels: int
    remark: str


def as_grid(table: Frame) -> Grid:
    """The start of a frame, with its numbers rounded."""
    shown = table.iloc[:_MOST_ROWS, :_MOST_COLUMNS]
    labels = [shown.index.get_level_values(level) for level in range(shown.index.nlevels)]
    columns = [column for _, column in shown.items()]
    sizes = zip(shown.shape, table.shape, ("rows", "columns"), strict=True)
    cuts = [f"{part:,} of {whole:,} {unit}" for part, whole, unit in sizes if part < whole]
    cells = [list(map(str, level)) for level in labels]
    cells += [list(map(_cell, column)) for column in columns]
    return Grid(
        ["" if name is None else str(name) for name in (*shown.index.names, *shown.columns)],
        [False] * len(labels) + [column.dtype.kind in "iuf" for column in columns],
        list(zip(*cells, strict=True)),
        len(labels),
        f"The first {' and '.join(cuts)}." if cuts else "",
    )


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    inexact = isinstance(value, Real) and not isinstance(value, Integral)
    return format_number(float(value) + 0.0) if inexact else str(value)


def as_svg(picture: Callable[..., Any], prefix: str) -> Markup:
    """What `picture(ax=figure)` draws, as an element whose ids start with `prefix`."""
    drawing = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = FigureCanvasSVG(Figure(dpi=72)).figure
        picture(ax=figure)
        # A figure that keeps its layout engine is drawn twice when it is saved.
        if (layout := figure.get_layout_engine()) is not None:
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(drawing, format="svg", dpi=150)
    root = ElementTree.fromstring(drawing.getvalue())
    root[:] = [child for child in root if not child.tag.endswith("metadata")]
    for element in root.iter():
        # HTML knows SVG's elements without their namespaces, and has one set of ids per page.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {
            name.rpartition("}")[2]: _with_prefix(name, value, prefix)
            for name, value in element.items()
        }
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _with_prefix(name: str, value: str, prefix: str) -> str:
    if name == "id":
        return prefix + value
    if value.startswith("#"):
        return f"#{prefix}{value[1:]}" if name.endswith("href") else value
    return value.replace("url(#", f"url(#{prefix}")
