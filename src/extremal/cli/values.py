"""From what is typed after a flag to the value of a parameter."""

import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..core.inputs import pick_columns
from ..core.table import Table
from ..core.types import Frame, Matrix, Vector
from ..files.reading import read_table

_SPAN = re.compile(r"\s*(\d+)\s*(?:(?:\.\.|[-:–])\s*(\d+)\s*)?", re.ASCII)
_LONGEST_RANGE = 10_000


def counts(flag: str, text: str) -> list[int]:
    """The whole numbers in "3", "2..8" or "2,4,6..8", in the order given."""
    found: list[int] = []
    for part in text.split(","):
        span = _SPAN.fullmatch(part)
        numbers = range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0)
        if not numbers or numbers[_LONGEST_RANGE:]:
            raise ValueError(
                f"{flag} takes whole numbers, such as 3 or 2,4 or a rising range like 2..8 of "
                f"at most {_LONGEST_RANGE:,}; got {text!r}."
            )
        found += numbers
    return found


def vector(flag: str, text: str, names: Sequence[str] | None = None) -> Vector:
    """Numbers with commas between them, or one row or column of a file.

    Where the file has all the `names`, they give the order.
    """
    try:
        return np.array(text.split(","), dtype=np.float64)
    except ValueError:
        if not Path(text).expanduser().exists():
            raise ValueError(
                f"{flag} takes numbers with commas between them, or a file; got {text!r}."
            ) from None
    table = read_table(text, columns="*" if names is None else None)
    frame = _labelled(table)
    if 1 not in frame.shape:
        raise ValueError(f"{flag} needs one row or one column. {table.describe()}")
    series = frame.iloc[0] if len(frame) == 1 else frame.iloc[:, 0]
    if names is not None and set(names) <= set(series.index):
        series = series[list(names)]
    return np.asarray(series, np.float64)


def square(path: str, names: Sequence[str]) -> Matrix:
    """The matrix in a file. Where it has all the `names`, they give the order."""
    frame = read_table(path).covariance()
    return np.asarray(frame.loc[names, names] if set(names) <= set(frame) else frame, np.float64)


def points(flag: str, path: str, names: Sequence[str]) -> Matrix:
    """The rows of a file in the columns `names`, or in its own order if it names none."""
    frame = read_table(path).values
    if list(frame) == [f"x{j}" for j in range(frame.shape[1])]:
        return np.asarray(frame, np.float64)
    return in_columns(flag, frame, names)


def in_columns(flag: str, frame: Frame, names: Sequence[str]) -> Matrix:
    """The values of a frame in the columns `names`."""
    for name in names:
        if name not in frame:
            raise ValueError(f"The file after {flag} lacks the column {name!r}. Add or rename it.")
    return np.asarray(frame[pick_columns(list(frame), names)], np.float64)


def tuned(flag: str, text: str, kinds: dict[str, Any]) -> Any:
    """A name, or from "huber:2" or "pgd:shrinkage=0.3" an instance of its dataclass."""
    name, colon, arguments = text.partition(":")
    if not colon or name not in kinds:
        return text
    defaults = {field.name: field.default for field in fields(kinds[name])}
    settings: dict[str, Any] = {}
    try:
        for place, argument in enumerate(arguments.split(",")):
            key, _, value = argument.rpartition("=")
            key = key.strip().replace("-", "_") or list(defaults)[place]
            kind: Any = type(defaults[key])
            settings[key] = _TRUTH[value.strip().lower()] if kind is bool else kind(value)
    except (LookupError, ValueError):
        example = ",".join(f"{key}={default}" for key, default in defaults.items())
        raise ValueError(f"{flag} takes settings as in '{name}:{example}'; got {text!r}.") from None
    return kinds[name](**settings)


_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def _labelled(table: Table) -> Frame:
    return table.values if table.row_names is None else table.values.set_axis(table.row_names)
