"""`extremal sparse-pca`."""

from typing import Any

import numpy as np

from ..core.table import Table
from ..preprocessing.wrapper import Preprocessed
from ..sparse_pca.estimator import SparsePCA
from ..sparse_pca.path import sparsity_path
from . import values
from .flags import Search, Transforming, given
from .inputs import preprocess
from .method_flags import MatrixChecks, SparseFlags
from .outcome import Outcome, records
from .rows import fitted_rows

_CORNER = 200


def analyse(
    table: Any,
    components: int | None,
    nonzero: str | None,
    covariance: bool | None,
    path: str | None,
    preprocessing: Transforming,
    flags: SparseFlags,
    checks: MatrixChecks,
    search: Search,
) -> Outcome:
    """Fit the components of the table, or of the matrix that it is."""
    if covariance is None and _looks_like_covariance(table):
        raise ValueError(
            "This table is square and symmetric, as a covariance or correlation matrix is. "
            "Pass --covariance if it is one, or --no-covariance if its rows are observations."
        )
    covariance = bool(covariance)
    _check_flags(table, covariance, given(preprocessing) | given(flags), given(checks))
    parameters: dict[str, Any] = {"random_state": 0} | given(flags) | given(search)
    if nonzero is not None:
        counts = values.counts("--nonzero", nonzero)
        if len(counts) > nonzero.count(",") + 1:
            raise ValueError(f"--nonzero takes no range. To compare counts, use --path {nonzero}.")
        several = {"n_nonzero": counts, "n_components": len(counts)}
        parameters |= several if len(counts) > 1 else {"n_nonzero": counts[0]}
    if components is not None:
        parameters["n_components"] = components
    along = None if path is None else values.counts("--path", path)

    fit, outcome = SparsePCA(**parameters), Outcome(table)
    if covariance:
        X = table.covariance()
        model: Any = fit.fit_covariance(X, **given(checks))
        outcome.table = None
    else:
        X, steps = preprocess(table, preprocessing, search.n_jobs)
        fit.fit(X)
        model = fit if steps is None else Preprocessed(steps, fit)
        outcome.rows = fitted_rows(model, table)
    outcome.model = model
    outcome.summaries.append(model.summary())
    outcome.tables["loadings"] = fit.loadings_.reset_index()
    outcome.tables["variance"] = fit.variance_table_.rename_axis("component").reset_index()
    outcome.record = {
        "n_samples": fit.n_samples_,
        "features": fit._feature_labels,
        "names": fit.get_feature_names_out(),
        "components": fit.components_,
        "n_nonzero": fit.n_nonzero_,
        "explained_variance": fit.explained_variance_,
        "explained_variance_ratio": fit.explained_variance_ratio_,
        "adjusted_variance_ratio": fit.adjusted_variance_ratio_,
        "total_variance": fit.total_variance_,
        "objective": fit.objective_,
        "upper_bound": fit.upper_bound_,
        "violation": fit.violation_,
        "converged": fit.converged_,
        "n_iter": fit.n_iter_,
    }
    if along is not None:
        fits = sparsity_path(fit, X, along, covariance=covariance)
        outcome.summaries.append(fits.summary())
        outcome.tables["path"] = fits.table.reset_index()
        outcome.selection, outcome.record["path"] = fits, records(fits.table)
    return outcome


def _looks_like_covariance(table: Any) -> bool:
    if not isinstance(table, Table) or not 1 < len(table) == table.values.shape[1]:
        return False
    # The corner is enough to tell, and a large sparse table stays sparse.
    corner = table.values.iloc[:_CORNER, :_CORNER].to_numpy(np.float64)
    corner = np.where(np.isnan(corner), corner.T, corner)
    return bool((corner.diagonal() > 0).all() and np.allclose(corner, corner.T, 1e-3, 0))


def _check_flags(
    table: Any, covariance: bool, flags: dict[str, Any], checks: dict[str, Any]
) -> None:
    """Refuse what the fit would silently ignore."""
    if covariance and table.weights is not None:
        raise ValueError("A covariance matrix has no row weights. Use --exclude for that column.")
    if not covariance and checks:
        raise ValueError("--no-check, --symmetry-tol and --psd-tol need --covariance.")
    if covariance and not isinstance(table, Table):
        raise ValueError("A covariance matrix cannot be streamed. Pass --no-stream.")
    for name in ("transform", "pseudocount", "scale", "center", "ddof"):
        if covariance and flags.get(name, False) is not False:
            raise ValueError(f"--covariance uses the matrix as it is given. Leave --{name} out.")
