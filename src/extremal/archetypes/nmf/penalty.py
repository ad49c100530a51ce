"""The authors' rule for the penalty: as strong as it can be before the fit suffers."""

from dataclasses import dataclass

import numpy as np

from ...core.types import Matrix, Vector
from ..hull.spectrum import unexplained
from .objective import Problem
from .quasi_newton import Limits, QuasiNewton

#: The authors' twenty values of λ, from 0.001 to 10, per row of their 250.
GRID = np.geomspace(0.001, 10, 20) / 250
#: The misfit may grow by this factor over that of the weakest penalty.
ALLOWANCE = 1.2


@dataclass(frozen=True)
class PenaltyPath:
    """Fits by rising penalty: a table of them, their archetypes, and the one chosen."""

    table: dict[str, Vector]
    archetypes: Matrix
    chosen: int


def follow_path(problem: Problem, H: Matrix, origin: Vector, limits: Limits) -> PenaltyPath:
    """Relax the penalty step by step, each fit starting from the last, and apply the rule.

    The misfit is the root of the loss, less that of the best k dimensions through `origin`.
    """
    solver = QuasiNewton(problem, H)
    outcomes = [solver.run(penalty, limits) for penalty in GRID[::-1]][::-1]
    losses = np.array([outcome.survey.loss for outcome in outcomes])
    misfits = np.sqrt(losses) - np.sqrt(unexplained(problem.cloud, len(H), origin))
    allowed = np.minimum.accumulate(misfits <= ALLOWANCE * max(misfits[0], 0.0))
    chosen = max(int(allowed.sum()) - 1, 0)
    table = {
        "hull_penalty": GRID,
        "rss": losses,
        "hull_distance": np.sqrt([outcome.survey.overhang for outcome in outcomes]),
        "misfit": misfits,
        "n_iter": np.array([len(outcome.values) - 1 for outcome in outcomes]),
        "converged": np.array([outcome.converged for outcome in outcomes]),
        "chosen": np.arange(len(GRID)) == chosen,
    }
    return PenaltyPath(table, np.array([outcome.survey.H for outcome in outcomes]), chosen)
