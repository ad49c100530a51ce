"""What a command has found, in the forms in which it is printed and written."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.text import Summary
from ..core.types import Frame
from .rows import PerRow


@dataclass
class Outcome:
    """The result of an analysis.

    Attributes
    ----------
    table : the rows that were analysed; None for a covariance matrix
    model : what model.npz holds
    rows : the results for each row
    summaries : what the terminal shows
    record : what --json prints
    tables : the CSV files, by their stems
    selection, diagnostics : the path or curve, and the results of checks, for the report
    """

    table: Any
    model: Any = None
    rows: PerRow | None = None
    summaries: list[Summary] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Frame] = field(default_factory=dict)
    selection: Any = None
    diagnostics: list[Any] = field(default_factory=list)


def records(table: Frame) -> list[dict[str, Any]]:
    """The rows of a frame with their index, for a record."""
    return list(table.reset_index().to_dict("records"))


def to_json(record: dict[str, Any]) -> str:
    """Strict JSON, in which what is missing or infinite is null."""
    return json.dumps(_plain(record), allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value, np.array(None)).tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
