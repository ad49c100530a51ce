"""`extremal fuzzy`."""

from typing import Any

import numpy as np

from ..core.table import Table
from ..fuzzy.curve import amd_curve, fit_complete_rows
from ..fuzzy.estimator import FuzzyCMeans
from ..preprocessing.wrapper import Preprocessed
from . import values
from .flags import Reducing, Search, given
from .inputs import column_names, preprocess
from .method_flags import FuzzyFlags
from .outcome import Outcome, records
from .rows import fitted_rows

_USUAL_MOST = 8


def analyse(
    table: Any,
    clusters: str | None,
    scale: bool,
    assign: int | None,
    preprocessing: Reducing,
    flags: FuzzyFlags,
    search: Search,
) -> Outcome:
    """Find the groups at one number, or at the peak of the curve over several."""
    options: dict[str, Any] = {"random_state": 0} | given(flags) | given(search)
    # With principal components, it is the columns that are scaled, not the scores.
    options["scale"] = scale and preprocessing.pcs is None
    start = None if flags.init is None else values.points("--init", flags.init, column_names(table))
    counts = _counts(clusters, table, start)
    if assign is not None and assign not in counts:
        raise ValueError(f"--assign {assign} is not among the numbers of groups. Widen --clusters.")
    X, steps = preprocess(table, preprocessing, search.n_jobs, scale)
    outcome, omitted = Outcome(table), None
    if start is not None:
        if counts != [len(start)] or flags.seeds is not None:
            raise ValueError(
                f"--init is one start with {len(start)} centres. Leave out --clusters and --seeds."
            )
        options["init"] = start if steps is None else steps.convert(start)
        fit = FuzzyCMeans(len(start), **options).fit(X)
    elif len(counts) == 1 and flags.seeds is None:
        fit, omitted = fit_complete_rows(X, counts[0], **options)
    else:
        if flags.seeds is not None:
            options["seeds"] = _seeds(flags.seeds)
        if len(counts) == 1:  # The centres are the result, so they get the estimator's digits.
            options.setdefault("tol", FuzzyCMeans().tol)
        curve = amd_curve(X, counts, **options)
        fit, omitted = curve.fits[assign or curve.peak], curve.omitted_rows
        if len(counts) > 1:
            _add_curve(outcome, curve)
    outcome.model = model = fit if steps is None else Preprocessed(steps, fit)
    outcome.rows = fitted_rows(model, table, omitted)
    outcome.summaries.append(model.summary())
    centres = model.centers_table()
    outcome.tables["centers"] = centres.rename_axis("cluster").reset_index(allow_duplicates=True)
    outcome.record = {
        "n_samples": fit.memberships_.shape[0],
        "n_clusters": len(centres),
        "features": list(centres.columns),
        "names": list(centres.index),
        "cluster_centers": centres.to_numpy(),
        "fuzziness": fit.fuzziness_,
        "objective": fit.objective_,
        "amd": fit.amd_,
        "converged": fit.converged_,
        "n_iter": fit.n_iter_,
        "omitted_rows": [] if omitted is None else omitted,
        **outcome.record,
    }
    return outcome


def _counts(clusters: str | None, table: Any, start: Any) -> list[int]:
    if clusters is not None:
        return sorted(set(values.counts("--clusters", clusters)))
    if start is not None:
        return [len(start)]
    n_rows = len(table)
    if isinstance(table, Table) and table.values.size < 10**6:
        n_rows = int(np.count_nonzero(~np.isnan(table.values.to_numpy(np.float64)).any(axis=1)))
    return list(range(2, max(2, min(_USUAL_MOST, n_rows - 1)) + 1))


def _seeds(text: str) -> Any:
    seeds = values.vector("--seeds", text)
    if not (np.isfinite(seeds) & (seeds == np.trunc(seeds)) & (np.abs(seeds) < 2**53)).all():
        raise ValueError(f"--seeds takes whole numbers below 2^53; got {text!r}.")
    return seeds.astype(np.int64)


def _add_curve(outcome: Outcome, curve: Any) -> None:
    outcome.summaries.append(curve.summary())
    outcome.tables |= {"curve": curve.table.reset_index(), "starts": curve.starts.reset_index()}
    outcome.selection = curve
    outcome.record |= {
        "peak": curve.peak,
        "peak_at_boundary": curve.peak_at_boundary,
        "reason": curve.verdict,
        "curve": records(curve.table),
        "manifest_id": curve.manifest_id,
    }
