"""The row groups of a Parquet file or folder as a lazy array."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from ..types import Frame, Values
from .chunks import CHUNK_CELLS, Chunk
from .lazy import LazyArray

_BATCH_CELLS, _LEAST_BATCH = 2**20, 256


def parquet_matrix(dataset: Any, names: Sequence[str]) -> LazyArray:
    """The named columns of a `pyarrow.dataset.Dataset`, with NaN for the nulls."""
    return LazyArray(_chunks(dataset, names), (len(names),), np.float64)


def parquet_texts(dataset: Any, names: dict[str, str]) -> Iterator[Frame]:
    """Some columns as text, in a series of frames. `names` maps theirs to the stored ones."""
    if not names:
        yield pd.DataFrame(index=pd.RangeIndex(dataset.count_rows()))
        return
    for chunk in _chunks(dataset, list(names.values())):
        for columns in chunk.batches():
            yield pd.DataFrame(dict(zip(names, map(_texts, columns), strict=True)), dtype=object)


def parquet_head(dataset: Any, n_rows: int) -> Frame:
    """The first rows as a pandas frame, from which to tell measurements from labels.

    A column of numbers that is empty here, but not further on, is given a value.
    """
    schema, parts = dataset.schema, []
    for columns in (batch for chunk in _chunks(dataset, schema.names) for batch in chunk.batches()):
        parts.append(pa.table(columns, schema.names).cast(schema))
        if sum(map(len, parts)) >= n_rows:
            break
    head = (pa.concat_tables(parts).slice(0, n_rows) if parts else schema.empty_table()).to_pandas()
    for name, column in head.items():
        empty = column.dtype.kind in "iuf" and column.isna().all()
        if empty and dataset.count_rows(filter=~ds.field(str(name)).is_null(nan_is_null=True)):
            head[name] = 0.5
    return head


def _texts(column: Any) -> Any:
    if pa.types.is_string(column.type):
        return column.to_numpy(zero_copy_only=False)
    return [None if cell is None else str(cell) for cell in column.to_pylist()]


def _chunks(dataset: Any, names: Sequence[str]) -> list["_RowGroups"]:
    """Runs of row groups, each within one file."""
    chunks = []
    for fragment in dataset.get_fragments():
        keys = ds.get_partition_keys(fragment.partition_expression)
        groups, size = [], 0
        every = [group for group in fragment.row_groups if group.num_rows]
        for group in every:
            groups.append(group.id)
            size += group.num_rows
            if size * len(names) >= CHUNK_CELLS or group is every[-1]:
                chunks.append(_RowGroups(fragment.path, groups, size, names, keys))
                groups, size = [], 0
    return chunks


class _RowGroups(Chunk):
    """Some row groups of a file. `keys` are the columns whose value its folders' names give."""

    def __init__(
        self, path: str, groups: list[int], size: int, names: Sequence[str], keys: dict[str, Any]
    ) -> None:
        self.path, self.groups, self.size, self.names, self.keys = path, groups, size, names, keys

    def pieces(self) -> Iterable[Values]:
        for columns in self.batches():
            values = np.empty((len(columns[0]), len(columns)), order="F")
            for position, column in enumerate(columns):
                values[:, position] = self._numbers(column, self.names[position])
            yield values

    def batches(self) -> Iterator[list[Any]]:
        """The columns as Arrow arrays, so few rows at a time that a row group may be any size."""
        buffer = max(2**12, 2**24 // len(self.names))
        with pq.ParquetFile(self.path, buffer_size=buffer, pre_buffer=False) as file:
            present = set(file.schema_arrow.names)
            for name in self.names:
                if name not in present and name not in self.keys:
                    raise ValueError(
                        f"{self.path!r} lacks the column {name!r} of the other files. "
                        "Exclude that column, or move the file away."
                    )
            stored = [name for name in self.names if name in present]
            length = max(_LEAST_BATCH, _BATCH_CELLS // max(len(self.names), 16))
            for batch in file.iter_batches(length, self.groups, stored, use_threads=False):
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield [
                    columns[name] if name in present else pa.repeat(self.keys[name], len(batch))
                    for name in self.names
                ]

    def _numbers(self, column: Any, name: str) -> Any:
        try:
            if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
                column = column.cast(pa.float64())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise ValueError(
                f"Column {name!r} of {self.path!r} holds something other than numbers "
                f"({str(error)!r}). Exclude it, or store it as numbers."
            ) from error
        return column.to_numpy(zero_copy_only=False)
