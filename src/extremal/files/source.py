"""A path or standard input: its format, its bytes and its text."""

import bz2
import gzip
import io
import lzma
import math
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from ..core.memory import require_memory

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".npy": "npy", ".mtx": "mtx", ".h5ad": "h5ad"}
_FORMATS |= dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook")
_FORMATS |= {".mm": "mtx", ".zarr": "zarr", ".npz": "npz"}
_PACKERS: dict[str, Any] = {".gz": gzip, ".bgz": gzip, ".bz2": bz2, ".xz": lzma}
# A text is in memory this many times over while it is decoded.
_COPIES = 4
_CHUNK = 2**24
_EXAMPLE = "example:"


@dataclass(frozen=True)
class Source:
    """Where a table comes from; `path` is None for standard input."""

    path: Path | None

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Source":
        """The file or folder at `path`, standard input for "-", or an example that ships."""
        if os.fspath(path) == "-":
            return cls(None)
        if os.fspath(path).startswith(_EXAMPLE) and not os.path.exists(path):
            return cls(_example(os.fspath(path)))
        found = Path(path).expanduser()
        found.stat()
        if found.is_dir() and found.suffix.lower() not in _FORMATS:
            if matrix := next(found.glob("matrix.mtx*"), None):
                return cls(matrix)
            if not any(found.rglob("*.parquet")):
                raise ValueError(f"{str(found)!r} is a folder. Name the file in it to read.")
        return cls(found)

    @property
    def name(self) -> str:
        return "standard input" if self.path is None else self.path.name or str(self.path)

    @property
    def format(self) -> str:
        """One of text, workbook, parquet, npy, npz, mtx, h5ad and zarr, by the extension."""
        if self.path is None:
            return "text"
        name = Path(self.path.name.lower())
        suffix = Path(name.stem).suffix if name.suffix in _PACKERS else name.suffix
        return _FORMATS.get(suffix, "parquet" if self.path.is_dir() else "text")


def _example(name: str) -> Path:
    folder = Path(__file__).parents[1] / "examples"
    examples = {f"{_EXAMPLE}{path.stem}": path for path in folder.glob("*.csv")}
    if name not in examples:
        raise ValueError(f"There is no {name!r}. The examples are: {', '.join(examples)}.")
    return examples[name]


def require_room(n_bytes: float, what: str) -> None:
    """Refuse a file that cannot be held in memory."""
    require_memory(n_bytes, what, "Read fewer rows or columns, or save the numbers as .npy.")


def read_bytes(source: Source) -> bytes:
    """The content, unpacked if its extension says so."""
    if source.path is None:
        return _read_stream(sys.stdin.buffer)
    size = source.path.stat().st_size
    require_room(_COPIES * size, "Its text")
    if (packer := _PACKERS.get(source.path.suffix.lower())) is None:
        return source.path.read_bytes()
    with source.path.open("rb") as packed, packer.open(packed) as stream:
        first = stream.read(_CHUNK)
        require_room(_COPIES * len(first) * size / max(packed.tell(), 1), "Its text")
        return bytes(first + _read_stream(stream))


def read_text(source: Source) -> bytes:
    """The content in UTF-8, each line ending in a line feed."""
    # With next to no sample, validity alone decides: scoring tables as prose garbles "±" and "−".
    match = from_bytes(
        read_bytes(source),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or re.search("[\x01-\x08]", (text := str(match))[:4096]):
        remedy = "give it the extension of its format: .gz, .xlsx, .parquet, .npy, .mtx or .h5ad"
        raise ValueError(
            "It is not text in UTF-8, UTF-16 or Windows-1252. Unpack it if it is compressed, save "
            f"it as UTF-8, or {remedy if source.path else 'name the file instead of piping it'}."
        )
    data = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True).encode()
    if (nul := data.find(0)) >= 0:  # pandas would end the cell there.
        line = data.count(b"\n", 0, nul) + 1
        raise ValueError(
            f"Line {line} holds a NUL character, as a damaged file does, or UTF-16 without a "
            "byte-order mark. Remove it, or save it all as UTF-8."
        )
    return data if data.endswith(b"\n") else data + b"\n"


def _read_stream(stream: IO[bytes]) -> bytes:
    chunks = []
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        require_room((_COPIES - 1) * _CHUNK * (len(chunks) - 1), "Its text so far")
    return b"".join(chunks)
