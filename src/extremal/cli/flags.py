"""The options of the commands, in the groups that `--help` shows.

A field that is passed on to an estimator or to `read_table` has the name of that parameter,
and is None unless it is given, so defaults are stated in one place only.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

#: The estimator behind each `--method`.
METHODS = {
    "classic": "ArchetypalAnalysis",
    "archetypoids": "Archetypoids",
    "sivm": "SiVM",
    "nmf": "ArchetypalNMF",
    "kernel": "KernelArchetypes",
    "probabilistic": "ProbabilisticArchetypes",
    "directional": "DirectionalArchetypes",
    "functional": "FunctionalArchetypes",
    "biarchetypes": "Biarchetypes",
}
ROBUST_LOSSES = ("bisquare", "huber", "hampel")
#: The arguments as they were typed, which a report shows so that the run can be repeated.
TYPED: ContextVar[list[str]] = ContextVar("typed")

Auto = Literal["auto"]
Method = Literal[
    "classic",
    "archetypoids",
    "sivm",
    "nmf",
    "kernel",
    "probabilistic",
    "directional",
    "functional",
    "biarchetypes",
]
_AUTO = Parameter(show_choices=False, metavar="N|auto")
CountOrAuto = Annotated[int | Auto | None, _AUTO]
NumberOrAuto = Annotated[float | Auto | None, _AUTO]
Names = Annotated[tuple[str, ...] | None, Parameter(metavar="COL")]
File = Annotated[str | None, Parameter(metavar="FILE")]


def given(flags: Any) -> dict[str, Any]:
    """The fields of a group that the user has set."""
    return {name: value for name, value in vars(flags).items() if value is not None}


def _group(title: str, place: int) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=place))


@_group("Output", 1)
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


@_group("Reading", 2)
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


@_group("Preprocessing, which is saved with the model", 3)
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


@_group("Preprocessing, which is saved with the model", 3)
@dataclass(frozen=True, kw_only=True)
class Reducing(Transforming):
    """A function of the cells, and principal components.

    Attributes
    ----------
    pcs
        Analyse this many principal components, taken after --transform and --scale.
    """

    pcs: int | None = None


@_group("Search", 7)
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


@_group("Large files", 8)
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


@_group("Model", 4)
@dataclass(frozen=True, kw_only=True)
class ArchetypeFlags:
    """The parameters of the archetype estimators.

    Attributes
    ----------
    divisors
        Divide the columns by these numbers: a list with commas, or a file.
    metric
        A positive-definite matrix G, so that a residual e costs e'Ge.
    delta
        Let archetypes leave the hull of the rows by this share.
    robust
        Down-weight outliers. May be followed by bisquare, huber, hampel or, say, huber:2.
    init
        A start by name, such as furthest_sum, or a file of starting archetypes.
    warm_start
        Start from the archetypes of this saved model.
    n_init
        The number of starts.
    solver
        auto, nnls, pgd or pgd:shrinkage=0.3. For nmf: auto, palm or accelerated_palm.
    target_r2
        Stop once R² reaches this level.
    n_candidates
        archetypoids: the rows tried in place of each archetype.
    rule
        sivm: how rows are picked.
    hull_penalty
        nmf: the pull towards the hull of the rows.
    nonnegative
        nmf: keep archetypes at or above 0. By default, if the data are.
    kernel
        kernel: the similarity; rbf by default.
    bandwidth
        kernel: the width of rbf or laplace.
    degree
        kernel: the power of the polynomial.
    gamma
        kernel: the factor of the polynomial.
    coef0
        kernel: the constant of the polynomial.
    rank
        kernel: the most landmark rows.
    family
        probabilistic: the distribution; poisson by default.
    precision
        directional: whether long rows count for more.
    grid
        functional: the position of each column, as a list or a file. By default their names.
    basis
        functional: the basis functions on the grid, if the rows are coefficients.
    gram
        functional: the Gram matrix of the basis.
    n_column_archetypes
        biarchetypes: the number of column archetypes.
    """

    divisors: str | None = None
    metric: File = None
    delta: float | None = None
    robust: Annotated[str | None, Parameter(metavar="[LOSS]")] = None
    init: str | None = None
    warm_start: Annotated[str | None, Parameter(metavar="MODEL")] = None
    n_init: CountOrAuto = None
    solver: str | None = None
    target_r2: Annotated[float | None, Parameter(name="--target-r2")] = None
    n_candidates: CountOrAuto = None
    rule: Literal["volume", "distance"] | None = None
    hull_penalty: NumberOrAuto = None
    nonnegative: Annotated[bool | None, Parameter(negative="--no-nonnegative")] = None
    kernel: Literal["rbf", "laplace", "polynomial", "linear", "precomputed"] | None = None
    bandwidth: NumberOrAuto = None
    degree: int | None = None
    gamma: NumberOrAuto = None
    coef0: Annotated[float | None, Parameter(name="--coef0")] = None
    rank: CountOrAuto = None
    family: Literal["poisson", "bernoulli", "multinomial"] | None = None
    precision: Literal["row_norm", "unit"] | None = None
    grid: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    basis: File = None
    gram: File = None
    n_column_archetypes: CountOrAuto = None


@_group("Names and checks", 5)
@dataclass(frozen=True, kw_only=True)
class Checks:
    """What is asked of the archetypes once they are found.

    Attributes
    ----------
    names
        Names for the archetypes, with commas between them.
    name_by
        Name each archetype after this label of the rows that define it.
    bootstrap
        Refit on this many resamples, for intervals and stability.
    groups
        Resample whole groups, as this label gives them.
    simplex_test
        Test whether the rows fill a simplex, against this many shuffles.
    enrichment
        Test which values of these labels stand out near each archetype.
    held_out
        When k is chosen: add the held-out error from this many folds.
    stability
        When k is chosen: add the stability from this many resamples.
    """

    names: str | None = None
    name_by: Annotated[str | None, Parameter(metavar="COL")] = None
    bootstrap: int | None = None
    groups: Annotated[str | None, Parameter(metavar="COL")] = None
    simplex_test: int | None = None
    enrichment: Names = None
    held_out: int | None = None
    stability: int | None = None


@_group("Model", 4)
@dataclass(frozen=True, kw_only=True)
class SparseFlags:
    """The further parameters of `SparsePCA`.

    Attributes
    ----------
    constraint
        Orthogonal loadings (the default) or uncorrelated scores.
    scale
        Divide each column by its standard deviation. On by default.
    center
        Subtract each column's mean. On by default.
    ddof
        Divide variances by n - 1 (1, the default) or by n (0).
    effort
        Search this many times as long.
    feasibility_tol
        The largest violation of the constraint to accept.
    """

    constraint: Literal["orthogonal", "uncorrelated"] | None = None
    scale: Annotated[bool | None, Parameter(negative="--no-scale")] = None
    center: Annotated[bool | None, Parameter(negative="--no-center")] = None
    ddof: int | None = None
    effort: float | None = None
    feasibility_tol: float | None = None


@_group("With --covariance", 5)
@dataclass(frozen=True, kw_only=True)
class MatrixChecks:
    """The keywords of `SparsePCA.fit_covariance`.

    Attributes
    ----------
    check
        Check that the matrix is symmetric and semidefinite. On by default.
    symmetry_tol
        The largest asymmetry to accept.
    psd_tol
        The most negative relative eigenvalue to accept.
    """

    check: Annotated[bool | None, Parameter(negative="--no-check")] = None
    symmetry_tol: float | None = None
    psd_tol: float | None = None


@_group("Model", 4)
@dataclass(frozen=True, kw_only=True)
class FuzzyFlags:
    """The further parameters of `FuzzyCMeans` and `amd_curve`.

    Attributes
    ----------
    fuzziness
        The exponent m, above 1. By default 2, or less where 2 would merge the groups.
    n_top_columns
        Use only this many columns, those that vary most.
    n_init
        The number of starts for each number of groups; 10 by default.
    init
        A file of starting centres, one a row.
    seeds
        The seed of each start, as a list with commas or a file.
    """

    fuzziness: NumberOrAuto = None
    n_top_columns: int | None = None
    n_init: int | None = None
    init: File = None
    seeds: str | None = None
