"""The commands as they are typed, and their help."""

# The groups of flags are frozen, so they are safe as defaults.
# ruff: noqa: B008

from pathlib import Path
from typing import Annotated

from cyclopts import App, Group, Parameter

from .. import __version__
from .flags import Output, Reading, Reducing, Search, Streaming, Transforming
from .method_flags import ArchetypeFlags, Checks, FuzzyFlags, MatrixChecks, Method, SparseFlags

app = App(
    name="extremal",
    version=__version__,
    help="Explain a table by its extreme types, its few telling variables or its soft groups.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    group_parameters=Group("Main options", sort_key=0),
    group_arguments=Group("Arguments", sort_key=-1),
    result_action="return_value",
    exit_on_error=False,
    print_error=False,
    suppress_keyboard_interrupt=False,
)

app.help_epilogue = """Examples:
  extremal archetypes example:iris --scale --out iris
  extremal sparse-pca example:iris --components 2 --nonzero 2
  extremal fuzzy example:iris --clusters 2..6
  extremal project iris/model.npz example:iris"""

TableFile = Annotated[
    str,
    Parameter(
        help="CSV, TSV, xlsx, Parquet, .npy, .mtx, .h5ad or Zarr; - for standard input; "
        "or example:iris."
    ),
]
Count = Annotated[str | None, Parameter(name=["-k", "--n-archetypes"], metavar="N")]


@app.command(help_epilogue="", sort_key=0)
def archetypes(
    file: TableFile,
    /,
    *,
    k: Count = None,
    scale: bool = False,
    method: Method = "classic",
    output: Output = Output(),
    reading: Reading = Reading(),
    preprocessing: Reducing = Reducing(),
    model: ArchetypeFlags = ArchetypeFlags(),
    checks: Checks = Checks(),
    search: Search = Search(),
    streaming: Streaming = Streaming(),
) -> None:
    """Find the extreme types of which every row is a mixture.

    Examples:
      extremal archetypes example:iris -k 3 --scale --name-by species
      extremal archetypes survey.xlsx --exclude age --out survey
      extremal archetypes cells.h5ad -k 2..12 --transform log1p --pcs 30
      extremal archetypes votes.csv --method probabilistic --family bernoulli

    Parameters
    ----------
    k
        The number of archetypes, or a range such as 2..8 to choose from; 1..10 by default.
    scale
        Divide each column by its standard deviation. Use it when the units differ.
    method
        The kind of archetypes; classic by default.
    """
    from .archetypes import analyse
    from .running import run

    flags = k, scale, method, preprocessing, model, checks, search
    run("archetypes", file, lambda table: analyse(table, *flags), output, reading, streaming)


@app.command(help_epilogue="", sort_key=1)
def sparse_pca(
    file: TableFile,
    /,
    *,
    components: int | None = None,
    nonzero: Annotated[str | None, Parameter(metavar="N")] = None,
    covariance: Annotated[bool | None, Parameter(negative="--no-covariance")] = None,
    path: Annotated[str | None, Parameter(metavar="RANGE")] = None,
    output: Output = Output(),
    reading: Reading = Reading(),
    preprocessing: Transforming = Transforming(),
    model: SparseFlags = SparseFlags(),
    checks: MatrixChecks = MatrixChecks(),
    search: Search = Search(),
    streaming: Streaming = Streaming(),
) -> None:
    """Find components that each use only a few of the variables.

    Examples:
      extremal sparse-pca example:iris --components 2 --nonzero 2
      extremal sparse-pca cars.csv --nonzero 5,4,3 --out cars
      extremal sparse-pca correlations.csv --covariance --path 2..10

    Parameters
    ----------
    components
        The number of components; 2 by default, or one for each count in --nonzero.
    nonzero
        The most variables in a component, or a count for each with commas between them.
        By default the square root of the number of variables.
    covariance
        The file is a covariance or correlation matrix. A symmetric table must say which it is.
    path
        Also show the variance explained at these counts, such as 2..10.
    """
    from .running import run
    from .sparse_pca import analyse

    flags = components, nonzero, covariance, path, preprocessing, model, checks, search
    run("sparse-pca", file, lambda table: analyse(table, *flags), output, reading, streaming)


@app.command(help_epilogue="", sort_key=2)
def fuzzy(
    file: TableFile,
    /,
    *,
    clusters: Annotated[str | None, Parameter(metavar="N")] = None,
    scale: bool = False,
    assign: int | None = None,
    output: Output = Output(),
    reading: Reading = Reading(),
    preprocessing: Reducing = Reducing(),
    model: FuzzyFlags = FuzzyFlags(),
    search: Search = Search(),
    streaming: Streaming = Streaming(),
) -> None:
    """Find soft groups, and how many there are.

    Examples:
      extremal fuzzy example:iris --clusters 3
      extremal fuzzy sites.csv --clusters 2..12 --scale --out sites

    Parameters
    ----------
    clusters
        The number of groups, or a range to choose from; 2..8 by default.
    scale
        Divide each column by its standard deviation. Use it when the units differ.
    assign
        Give the memberships for this number of groups, not for the peak of the curve.
    """
    from .fuzzy import analyse
    from .running import run

    flags = clusters, scale, assign, preprocessing, model, search
    run("fuzzy", file, lambda table: analyse(table, *flags), output, reading, streaming)


@app.command(help_epilogue="", sort_key=3)
def project(
    model: str,
    file: TableFile,
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    overwrite: bool = False,
    json: bool = False,
    k: Annotated[int | None, Parameter(name="-k")] = None,
    known: bool = False,
    reading: Reading = Reading(),
    streaming: Streaming = Streaming(),
) -> None:
    """Apply a saved model to new rows, and print them as CSV.

    Columns are matched by name, and the model's preprocessing is applied.

    Examples:
      extremal project survey/model.npz new.csv
      extremal project cells/model.npz atlas.h5ad --out compositions.csv
      extremal project --known endmembers.csv pixels.csv

    Parameters
    ----------
    model
        A folder from --out, its model.npz, or a file from extremal.save.
    out
        Write the rows to this .csv, .parquet or .npy file, or into this folder.
    overwrite
        Replace an earlier result.
    json
        Print one JSON object and nothing else.
    k
        Which fit to use, if the file holds a path or a curve.
    known
        MODEL is a table of known archetypes, one a row.
    """
    from .project import apply_model

    apply_model(
        model,
        file,
        k=k,
        known=known,
        out=out,
        overwrite=overwrite,
        json=json,
        reading=reading,
        streaming=streaming,
    )
