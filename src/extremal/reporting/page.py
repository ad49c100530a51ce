"""`report`: a result, and whatever else is known of it, as one HTML file."""

import os
import platform
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from .. import __version__
from ..core.streaming.stored_table import StoredTable
from ..core.table import Table
from ..core.text import printable
from ..core.types import Frame, TableLike
from ..files.writing import atomic_write, check_writable
from .contents import Contents
from .parts import as_grid
from .scene import model_and_path, set_scene

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "matplotlib")
_MOST_LISTED = 100


def report(
    result: Any,
    X: TableLike,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    color: Any = None,
    image_shape: tuple[int, int] | None = None,
    selection: Any = None,
    diagnostics: Iterable[Any] = (),
    profiles: Frame | None = None,
    warnings: Iterable[Any] = (),
    source: str | None = None,
    command: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write one HTML file that needs no network: findings, pictures, tables and settings.

    Parameters
    ----------
    result : a fitted estimator, ArchetypePath, SparsityPath or AMDCurve
        A path over k is shown with its suggested fit, and a curve with the fit at its peak.
    X : table or None
        The data of the fit. None leaves out the pictures that need them.
    path : str or path
    title : str, optional
    color : a value for each row, or the name of a column of `X`, optional
        Colours the rows. The default is the first of a Table's labels that has 2 to 12
        categories; False turns that off.
    image_shape : (height, width), optional
        Adds abundance maps. The default is that of a Table.
    selection : ArchetypePath, SparsityPath or AMDCurve, optional
        The path from which the model `result` was chosen.
    diagnostics : results with a `summary`, or Summary objects
        Such as those of `bootstrap`, `enrichment` and `simplex_test`.
    profiles : pandas.DataFrame, optional
        The archetypes or centres, one in each row, in columns that say more than the fitted
        ones: genes, after a fit on principal components. They are shown instead of those.
    warnings : texts, warnings, or the records of `warnings.catch_warnings`
    source : str, optional
        What was read. The default is a Table's description.
    command : str, optional
        The command line that repeats the analysis.
    overwrite : bool, default False
        Whether to replace an existing file, which otherwise raises FileExistsError.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> import extremal as ex, tempfile
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris(as_frame=True).data
    >>> model = ex.ArchetypalAnalysis(3, scale=True, random_state=0).fit(X)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     "92.3%" in ex.report(model, X, f"{folder}/iris.html").read_text("utf-8")
    True
    """
    if not isinstance(path, str | os.PathLike):
        raise ValueError(
            f"path must name the file to write; got {type(path).__name__}. "
            "The order is report(result, X, path)."
        )
    target = check_writable(path, overwrite=overwrite)
    model, selection = model_and_path(result, selection)
    if source is None and isinstance(X, Table | StoredTable) and X.source:
        source = X.describe()
    scene = set_scene(model, X, color, image_shape, profiles)
    model, contents = scene.model, Contents(scene)
    contents.fill(selection, _several(diagnostics))
    page = _template().render(
        title=title or contents.title,
        subtitle=contents.title if title else "",
        source=source,
        findings=contents.findings,
        portraits=contents.portraits,
        checks=contents.checks,
        figures=contents.figures,
        tables={name: as_grid(table) for name, table in contents.tables.items()},
        warnings=list(dict.fromkeys(str(getattr(w, "message", w)) for w in _several(warnings))),
        command=command,
        estimator=type(model).__name__,
        settings=_settings(model, selection),
        unseeded=getattr(model, "random_state", 0) is None and hasattr(model, "n_iter_"),
        versions=_versions(),
    )
    with atomic_write(target, overwrite=overwrite) as file:
        file.write(page.encode("utf-8", "replace"))
    return Path(path).expanduser()


def _several(given: Any) -> list[Any]:
    alone = isinstance(given, str) or not np.iterable(given)
    return [] if given is None else [given] if alone else list(given)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("extremal", "reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
    )
    return environment.get_template("page.html.j2")


def _settings(model: Any, selection: Any) -> dict[str, str]:
    settings = model.get_params(deep=False)
    if selection is not None:
        settings["counts compared"] = list(selection.table.index)
        settings |= {
            name: value
            for name, value in getattr(selection, "settings", {}).items()
            if name in settings
        }
    return {name: _spelled(value) for name, value in settings.items()}


def _spelled(value: Any) -> str:
    if callable(value):
        return f"the function {getattr(value, '__qualname__', type(value).__name__)}"
    if hasattr(value, "shape") and value.shape != ():
        if np.prod(value.shape) > _MOST_LISTED or not hasattr(value, "__array__"):
            return f"an array of shape {' × '.join(map(str, value.shape))}"
        return repr(np.asarray(value).tolist())
    return repr(value.item() if isinstance(value, np.generic) else value)


def _versions() -> dict[str, str]:
    ours = {"extremal": __version__, "Python": platform.python_version()}
    libraries = {
        name: import_module(name.replace("scikit-", "sk")).__version__ for name in _LIBRARIES
    }
    return {**ours, **libraries, "platform": f"{platform.system()} {platform.machine()}"}
