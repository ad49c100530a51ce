"""A table as users keep it: measurements, and the columns that describe their rows."""

from dataclasses import dataclass

from .types import Frame


@dataclass(frozen=True, eq=False)
class Table:
    """Measurements with their labels. Every estimator takes one in place of an array.

    Attributes
    ----------
    values : pandas.DataFrame
        The numeric columns.
    labels : pandas.DataFrame
        The other columns, for the same rows.
    """

    values: Frame
    labels: Frame

    def __len__(self) -> int:
        return int(self.values.shape[0])
