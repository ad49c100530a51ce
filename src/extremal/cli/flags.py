"""The options that the commands share, in the groups that `--help` shows.

A field that is passed on to an estimator or to `read_table` has the name of that parameter,
and is None unless it is given, so defaults are stated in one place only.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

#: The arguments as they were typed, which a report shows so that the run can be repeated.
TYPED: ContextVar[list[str]] = ContextVar("typed")

Auto = Literal["auto"]
_AUTO = Parameter(show_choices=False, metavar="N|auto")
CountOrAuto = Annotated[int | Auto | None, _AUTO]
NumberOrAuto = Annotated[float | Auto | None, _AUTO]
Names = Annotated[tuple[str, ...] | None, Parameter(metavar="COL")]
File = Annotated[str | None, Parameter(metavar="FILE")]


def given(flags: Any) -> dict[str, Any]:
    """The fields of a group that the user has set."""
    return {name: value for name, value in vars(flags).items() if value is not None}


def help_group(title: str, place: int) -> Parameter:
    """Marks a dataclass as the flags under one heading of `--help`."""
    return Parameter(name="*", group=Group(title, sort_key=place))


@help_group("Output", 1)
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where the result goes.

    Attributes
    ----------
    out
        Write report.html, model.npz and the tables to this folder.
    overwrite
        Replace an earlier result.
    json
        Print one JSON object and nothing else.
    rows
        The format of the results for each row; csv by default, which is the slowest.
    """

    out: Annotated[Path | None, Parameter(name=["--out", "-o"], metavar="DIR")] = None
    overwrite: bool = False
    json: bool = False
    rows: Literal["csv", "parquet", "npy"] | None = None


@help_group("Reading", 2)
@dataclass(frozen=True, kw_only=True)
class Reading:
    """The keywords of `read_table`.

    Attributes
    ----------
    columns
        Analyse only these: names, positions, a:d or 'gene_*', with commas between them.
    exclude
        Do not analyse these.
    label
        These name or group the rows, even if they hold numbers.
    weights
        The column of row weights.
    transpose
        The file has one variable a row.
    separator
        One character, tab or whitespace.
    decimal
        The decimal mark: . or ,
    header
        The line with the column names; 0 if there is none.
    skip
        Lines to ignore, such as 2 or 1,5..7.
    missing
        Another spelling of a missing value. May be repeated.
    sheet
        A sheet's name or position.
    layer
        A layer of an .h5ad file, or raw.
    embedding
        An entry of obsm in an .h5ad file.
    """

    columns: Names = None
    exclude: Names = None
    label: Names = None
    weights: Annotated[str | None, Parameter(metavar="COL")] = None
    transpose: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    skip: Annotated[tuple[str, ...] | None, Parameter(metavar="LINES")] = None
    missing: Annotated[tuple[str, ...] | None, Parameter(allow_leading_hyphen=True)] = None
    sheet: str | None = None
    layer: str | None = None
    embedding: str | None = None


@help_group("Preprocessing, which is saved with the model", 3)
@dataclass(frozen=True, kw_only=True)
class Transforming:
    """A function of the cells.

    Attributes
    ----------
    transform
        Analyse log(1 + x), or centred log-ratios.
    pseudocount
        Added to every cell before clr, which cannot take zeros.
    """

    transform: Literal["log1p", "clr"] | None = None
    pseudocount: float | None = None


@help_group("Preprocessing, which is saved with the model", 3)
@dataclass(frozen=True, kw_only=True)
class Reducing(Transforming):
    """A function of the cells, and principal components.

    Attributes
    ----------
    pcs
        Analyse this many principal components, taken after --transform and --scale.
    """

    pcs: int | None = None


@help_group("Search", 7)
@dataclass(frozen=True, kw_only=True)
class Search:
    """What every estimator's search takes.

    Attributes
    ----------
    random_state
        One seed gives one result; 0 unless it is given.
    max_iter
        The most iterations.
    tol
        Stop once the relative gain falls below this.
    max_time
        Stop after this many seconds.
    n_jobs
        The number of threads; all cores by default.
    verbose
        Always or never show progress. By default it shows on a terminal after two seconds.
    """

    random_state: Annotated[int | None, Parameter(name="--seed")] = None
    max_iter: CountOrAuto = None
    tol: NumberOrAuto = None
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: Annotated[bool | None, Parameter(negative="--quiet")] = None


@help_group("Large files", 8)
@dataclass(frozen=True, kw_only=True)
class Streaming:
    """How a file is held.

    Attributes
    ----------
    stream
        Read .npy, .h5ad, Parquet or Zarr in pieces. By default, if it would not fit in memory.
    scheduler
        Stream on the Dask cluster at this address. Its workers must see the file.
    """

    stream: Annotated[bool | None, Parameter(negative="--no-stream")] = None
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
