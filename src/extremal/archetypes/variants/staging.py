"""The search of the variants with a loss of their own: race on a sample, refine on ever more."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from ...core.threads import parallel_map
from ..solvers.cloud import Cloud
from ..solvers.levels import Level, carry, sample_levels
from ..solvers.mixtures import Mixtures
from ..solvers.run import Run
from ..solvers.settings import Settings

#: Makes a run on a level from mixtures of its rows, and perhaps from the run that they ended.
Launch: TypeAlias = Callable[[Level, Mixtures, Run | None], Run]

# Gains at which most runs are dropped, at which the winner is chosen, and a sample is left.
_HEATS = (2e-2, 2e-3)
_SAMPLE_TOL = 3e-4
# In units of `Cloud.work`: below this, a step is mostly Python, which threads only slow down.
_WORTH_THREADS = 1e6


def levels_of(settings: Settings, cloud: Cloud) -> list[Level]:
    """Nested samples and last the cloud itself, all with the cloud's own total."""
    mass = float(cloud.weights.sum())
    spread = Cloud.around(cloud.rows, cloud.centre)
    samples = sample_levels(spread, mass, settings.k, settings.seed, np.inf)[:-1]
    resized = [replace(level, cloud=replace(level.cloud, total=cloud.total)) for level in samples]
    return [*resized, Level(cloud)]


def best_start(
    settings: Settings,
    levels: list[Level],
    count: int,
    begin: Callable[[int], Run],
    launch: Launch,
    *,
    agreement: float = 0.0,
) -> tuple[Mixtures, Run]:
    """Race `begin(0)` … `begin(count − 1)` on the first level, and refine the winner on samples.

    Returns its mixtures in the rows of the last level, and its last run. If the first two runs
    end within the share `agreement` of each other, no more are begun.
    """
    advance = settings.advance_roughly

    def enter(number: int) -> Run | None:
        return None if number and settings.watch.expired() else advance(begin(number), _HEATS[0])

    threaded = levels[0].cloud.work(settings.k) > _WORTH_THREADS
    each: Callable[..., Iterable[Any]] = parallel_map if threaded else map
    runs: list[Run] = list(filter(None, each(enter, range(min(count, 2)))))
    if abs(runs[0].loss - runs[-1].loss) >= agreement * runs[0].loss:
        runs += filter(None, each(enter, range(2, count)))
    runs.sort(key=lambda run: run.loss)
    finalists = each(lambda run: advance(run, _HEATS[1]), runs[: max(2, len(runs) // 3)])
    run: Run = min(finalists, key=lambda run: run.loss)
    start = run.mixtures()
    for coarser, level in pairwise(levels):
        if coarser is not levels[0]:
            run = launch(coarser, start, run)
        start = carry(advance(run, _SAMPLE_TOL).mixtures(), coarser, level)
    return start, run


class CostlySettings(Settings):
    """Settings whose automatic tolerance allows for iterations that cost ten of the engine's."""

    def tolerance(self, cloud: Cloud) -> float:
        return min(100 * super().tolerance(cloud), 1e-4) if self.tol is None else self.tol
