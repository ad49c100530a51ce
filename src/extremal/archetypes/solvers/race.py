"""Many starts on a small cloud, of which ever fewer are continued."""

import numpy as np

from ...core.threads import parallel_map
from .cloud import Cloud
from .run import Run
from .settings import Settings
from .starts import Candidates, begin, kmeans_plus_plus


def race(settings: Settings, cloud: Cloud) -> list[Run]:
    """The best few runs, best first. They are near their optima, but need not have converged."""
    candidates = Candidates.of(cloud)
    start = settings.start or kmeans_plus_plus

    def advance(run: Run, tol: float) -> Run:
        tol = max(tol, settings.tol or 0.0)
        return run.run(tol, settings.max_iter, settings.watch, settings.enough)

    def launch(number: int) -> Run | None:
        if number and settings.watch.expired():
            return None
        rng = np.random.default_rng([settings.seed, number])
        mixtures = begin(start, cloud, candidates, settings.k, rng)
        return advance(settings.solver(cloud, mixtures, None), 1e-2)

    runs = [run for run in parallel_map(launch, range(settings.n_starts or 8)) if run]
    runs = parallel_map(lambda run: advance(run, 1e-3), best_of(runs, max(2, len(runs) // 2)))
    return best_of(runs, 2)


def best_of(runs: list[Run], count: int) -> list[Run]:
    """Up to `count` runs of least loss, best first.

    Runs of all but equal loss have found the same optimum. The first of them stands for all,
    so that rounding does not decide which goes on.
    """
    best: list[Run] = []
    while runs and len(best) < count:
        tied = (1 + 1e-6) * min(run.loss for run in runs) + 1e-13 * runs[0].cloud.total
        best.append(next(run for run in runs if run.loss <= tied))
        runs = [run for run in runs if run.loss > tied]
    return best
