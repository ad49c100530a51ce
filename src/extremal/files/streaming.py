"""Open a file without loading it, for this process or a Dask cluster to read in chunks."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.extras import import_extra
from ..core.rows import dense, valid_weights
from ..core.streaming.chunks import spans
from ..core.streaming.lazy import LazyArray
from ..core.streaming.stored import Handle, open_hdf5, stored_matrix
from ..core.streaming.stored_table import StoredTable
from ..core.text import printable
from ..core.types import Frame
from .choice import clean_name
from .matrices import h5ad_key, table_from_matrix
from .options import Options, listed, option
from .reading import Names, check_options
from .source import Source
from .typed import table_from_frame

#: The formats, as `Source.format` names them, that `open_table` streams.
STREAMED_FORMATS = ("npy", "zarr", "h5ad", "parquet")
# The kinds of a Parquet file's columns are judged from about this many of its first cells.
_HEAD_CELLS = 200_000
_LABEL_ROWS = 2**16
_CONNECT_SECONDS = 10


def open_table(
    path: str | os.PathLike[str],
    *,
    columns: Names = None,
    exclude: Names = None,
    label: Names = None,
    weights: str | int | None = None,
    transpose: bool = False,
    layer: str | None = None,
    embedding: str | None = None,
    scheduler: Any = None,
) -> StoredTable:
    """Open a file that may be larger than memory. Estimators then read it a chunk at a time.

    Parameters
    ----------
    path : str or path
        A .npy file, a .zarr array or AnnData store, an .h5ad file, or a Parquet file or folder.
        It must not change while the table, or a lazy result that came from it, is in use.
    columns, exclude, label, weights, transpose, layer, embedding
        As in `read_table`. Only arrays can be transposed.
    scheduler : str or distributed.Client, optional
        The address of a Dask scheduler, or a client of one. Its workers then read the file,
        which they must find under the same path, and per-row results are Dask arrays.

    Returns
    -------
    StoredTable

    Examples
    --------
    >>> import extremal as ex, numpy as np, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/X.npy", np.random.default_rng(0).dirichlet([0.2] * 3, 5000))
    ...     model = ex.ArchetypalAnalysis(3, random_state=0).fit(open_table(f"{folder}/X.npy"))
    >>> model.compositions_
    <LazyArray: shape (5000, 3), float64>
    """
    options = Options.checked(
        columns=columns,
        exclude=exclude,
        label=label,
        weights=weights,
        transpose=transpose,
        layer=layer,
        embedding=embedding,
    )
    source = Source.at(path)
    try:
        table = _open(source, options)
    except PermissionError:
        raise
    except ValueError as error:
        raise ValueError(printable(f"Cannot stream {source.name}. {error}")) from error
    except (OSError, EOFError, KeyError) as error:
        raise ValueError(
            printable(f"Cannot stream {source.name}. It seems damaged ({error}). Export it again.")
        ) from error
    table = replace(table, source=f"{source.name} ({table.source})")
    return table if scheduler is None else _on_cluster(table, scheduler, _absolute(source))


def _open(source: Source, options: Options) -> StoredTable:
    if source.format not in STREAMED_FORMATS:
        raise ValueError(
            "Only .npy, .zarr, .h5ad and Parquet are streamed. Save it as one of those, "
            "or load it with read_table."
        )
    path = _absolute(source)
    if source.format == "h5ad":
        import_extra("h5py", "anndata", "Reading .h5ad")
        return _open_anndata(partial(open_hdf5, path), options)
    if source.format == "zarr" and not hasattr(_open_zarr(path, ""), "dtype"):
        if "obs" not in (group := _open_zarr(path, "")):
            raise ValueError(
                f"It is a group that holds {listed(sorted(group)) or 'nothing'}. Give the path "
                "of one array in it."
            )
        return _open_anndata(partial(_open_zarr, path), options)
    check_options(source, options)
    if source.format == "parquet":
        return _open_parquet(path, options)
    opener = partial(_open_zarr, path, "") if source.format == "zarr" else partial(_open_npy, path)
    return _open_matrix(Handle(opener), options)


def _absolute(source: Source) -> str:
    return str(Path(source.path or "").absolute())


def _open_npy(path: str) -> Any:
    return np.lib.format.open_memmap(path, mode="r")


def _open_zarr(path: str, key: str) -> Any:
    return import_extra("zarr", "zarr", "Reading Zarr").open(path, mode="r", path=key.strip("/"))


def _open_anndata(opener: Callable[[str], Any], options: Options) -> StoredTable:
    root = opener("/")
    key = h5ad_key(root, options)
    if options.transpose:
        raise ValueError(f"{option('transpose')} applies to arrays only. Leave it out.")
    names = None
    if not key.startswith("obsm/"):
        variables = root["raw/var" if key == "raw/X" else "var"]
        names = list(_annotation(variables[variables.attrs["_index"]], slice(None)))
    elif hasattr(root[key], "shape"):
        stem = key.removeprefix("obsm/").removeprefix("X_")
        names = [f"{stem}{j + 1}" for j in range(root[key].shape[-1])]
    obs = root["obs"]
    index = obs.attrs["_index"]
    notes = [("obs_names" if index == "_index" else index, obs[index])]
    notes += [(name, obs[name]) for name in obs.attrs["column-order"] if name != index]
    table = _open_matrix(Handle(partial(opener, key)), options, names, notes)
    return replace(table, source=f"{key}, {table.source}")


def _annotation(stored: Any, span: slice) -> Any:
    """Some rows of a column of `obs` or `var`."""
    kind = stored.attrs.get("encoding-type", "")
    if kind == "categorical":
        categories = _annotation(stored["categories"], slice(None))
        return pd.Categorical.from_codes(stored["codes"][span], categories)
    if kind.startswith("nullable"):
        values = _annotation(stored["values"], span)
        return np.where(stored["mask"][span], None if values.dtype == object else np.nan, values)
    if stored.dtype.kind in "biuf":
        return stored[span]
    return (stored.asstr() if hasattr(stored, "asstr") else stored)[span].astype(object)


def _open_matrix(
    handle: Handle,
    options: Options,
    names: Sequence[str] | None = None,
    notes: Sequence[tuple[str, Any]] = (),
) -> StoredTable:
    """A table of a stored matrix. `notes` are named columns that are stored beside it."""
    matrix = stored_matrix(handle, options.transpose)
    width = matrix.shape[1]
    if matrix.dtype.kind not in "biuf" or matrix.size == 0:
        raise ValueError(
            f"It holds {matrix.dtype} values in the shape {matrix.shape}. "
            "Save rows and columns of real numbers."
        )
    # Choosing among the cells of a row that holds its own positions gives the chosen positions.
    places = np.arange(width + len(notes))[None]
    beside = pd.DataFrame(places[:, width:], columns=[name for name, _ in notes])
    chosen = table_from_matrix(places[:, :width], replace(options, transpose=False), names, beside)
    weights: Any = None if chosen.weights is None else int(chosen.weights[0])
    if weights is not None and weights >= width:
        column = pd.Series(_annotation(notes[weights - width][1], slice(None)))
        column = column if column.dtype.kind in "biuf" else column.astype(object)
        weights = valid_weights(pd.to_numeric(column, errors="coerce"), name="The weight")
    labels = {name: int(column.iloc[0]) for name, column in chosen.labels.items()}
    shape: Any = getattr(handle(), "shape", ())
    image = shape[int(options.transpose) :][:2] if len(shape) == 3 else None
    details = ["streamed", chosen.source] + ["sparse"] * (matrix.n_stored is not None)
    details += ["transposed"] * options.transpose + (
        [f"a {image[0]} × {image[1]} image"] if image else []
    )
    return StoredTable(
        chosen.values.columns.tolist(),
        matrix,
        chosen.values.to_numpy(np.int64)[0],
        weights,
        partial(_matrix_labels, matrix, labels, [stored for _, stored in notes]),
        image,
        ", ".join(filter(None, details)),
        chosen.set_aside,
    )


def _matrix_labels(matrix: LazyArray, labels: dict[str, int], notes: list[Any]) -> Iterator[Frame]:
    """`labels` are positions among the matrix's columns, followed by the `notes`."""
    n_rows, width = matrix.shape
    inside = any(position < width for position in labels.values())
    pieces = (
        matrix.pieces()
        if inside
        else (np.empty((span.stop - span.start, 0)) for span in spans(n_rows, _LABEL_ROWS))
    )
    start = 0
    for piece in pieces:
        span = slice(start, start := start + piece.shape[0])
        columns = {
            name: dense(piece[:, [j]])[:, 0] if j < width else _annotation(notes[j - width], span)
            for name, j in labels.items()
        }
        yield pd.DataFrame(columns, pd.RangeIndex(span.start, span.stop))


def _open_parquet(path: str, options: Options) -> StoredTable:
    datasets = import_extra("pyarrow.dataset", "parquet", "Reading Parquet")
    from ..core.streaming.parquet import parquet_head, parquet_matrix, parquet_texts

    if options.transpose:
        raise ValueError(f"{option('transpose')} applies to arrays only. Leave it out.")
    dataset = datasets.dataset(path, format="parquet", partitioning="hive")
    head = parquet_head(dataset, max(100, _HEAD_CELLS // max(1, len(dataset.schema))))
    chosen = table_from_frame(head, options)
    stored = {"row": "__index_level_0__"} if "__index_level_0__" in dataset.schema.names else {}
    stored |= {clean_name(name) or f"x{j}": name for j, name in enumerate(dataset.schema.names)}
    columns, weights = chosen.values.columns.tolist(), []
    if options.weights is not None:
        as_column = replace(options, columns=(options.weights,), exclude=(), label=(), weights=None)
        weights = table_from_frame(head, as_column).values.columns.tolist()
    # Numbers that were merely left out would be read for nothing.
    labels = {
        name: stored[name]
        for name, column in chosen.labels.items()
        if name in stored and column.dtype.kind != "f"
    }
    return StoredTable(
        columns,
        parquet_matrix(dataset, [stored[name] for name in columns + weights]),
        np.arange(len(columns)),
        len(columns) if weights else None,
        partial(parquet_texts, dataset, labels),
        source="streamed",
        set_aside=chosen.set_aside,
    )


def _on_cluster(table: StoredTable, scheduler: Any, path: str) -> StoredTable:
    distributed = import_extra("distributed", "dask", "A Dask scheduler")
    if isinstance(scheduler, distributed.Client):
        table = replace(table, client=scheduler)
    else:
        try:
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise ValueError(
                printable(
                    f"No Dask scheduler answers at {scheduler!r}. Give the address that "
                    "`dask scheduler` prints, such as tcp://HOST:8786."
                )
            ) from error
        table = replace(table, client=client, owns_client=True)
    try:
        _check_workers(table.client, path)
    except BaseException:
        table.__exit__()
        raise
    return table


def _check_workers(client: Any, path: str) -> None:
    try:
        client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
    except TimeoutError:
        raise ValueError("The Dask cluster has no workers. Start some: `dask worker`.") from None
    if blind := [worker for worker, sees in client.run(os.path.exists, path).items() if not sees]:
        raise ValueError(
            printable(
                f"There is no {path!r} for the workers at {listed(blind)}. Put the file on "
                "storage that every machine has under the same path."
            )
        )
