"""Fit a cloud with gaps or outliers by revising the plain problem between short runs."""

import numpy as np

from ...core.types import Matrix
from ..reductions.revision import Revision
from .cloud import Cloud
from .mixtures import Mixtures
from .run import Run
from .settings import Fit, Settings

_ITERATIONS_PER_ROUND = 30


def fit_in_rounds(
    settings: Settings,
    revision: Revision,
    cloud: Cloud,
    archetypes: Matrix,
    mixtures: Mixtures,
    after: Run | None,
) -> tuple[Fit, Run]:
    """Improve a model until a round gains less than the tolerance. A round is an iteration."""
    tol = settings.tolerance(cloud)
    records: list[tuple[float, ...]] = []
    gain = 1e-2
    while True:
        revised = revision.revise(cloud, archetypes)
        total = revised.cloud.total or 1.0
        if not records:
            records.append((revised.loss, 1 - revised.loss / total, np.nan, np.nan))
        after = settings.solver(revised.cloud, mixtures, after)
        after.run(max(tol, gain / 4), _ITERATIONS_PER_ROUND, settings.watch, settings.enough)
        gain = (revised.loss - after.loss) / (revised.loss + 1e-14 * total)
        # Refilling moves the hull a little, so the last round can end above its start.
        if gain >= 0 or len(records) == 1:
            archetypes, mixtures = after.archetypes, after.mixtures()
            conditions = [values[-1] for values in after.conditions()]
            records.append((after.loss, 1 - after.loss / total, *conditions))
        converged = gain <= 2 * tol or after.loss <= max(settings.enough, 1e-13) * total
        if converged or len(records) > settings.max_iter or settings.watch.expired():
            break
    names = "loss", "r2", "compositions_condition", "archetypes_condition"
    history = dict(zip(names, np.array(records).T, strict=True))
    return Fit(archetypes, mixtures, history, len(records) - 1, converged, revised.deviation), after
