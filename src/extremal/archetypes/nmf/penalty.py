"""The rule for the penalty: as strong as it can be before the fit suffers by more than noise."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.rows import Block
from ...core.types import Matrix, Vector
from ..hull.spectrum import unexplained
from ..solvers.projection import Polytope
from .objective import Problem, Survey
from .quasi_newton import Limits, QuasiNewton

#: The authors' twenty values of λ, from 0.001 to 10, per row of their 250.
GRID = np.geomspace(0.001, 10, 20) / 250
#: The misfit may grow by this factor over that of the weakest penalty.
ALLOWANCE = 1.2
# Of rows spread evenly up to a face, those that noise of variance 1 pushes through it lie this
# far beyond, in the mean of the squares.
_SPILL = 2 / 3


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
    solver, rough = QuasiNewton(problem, H), replace(limits, to_beat=-np.inf)
    outcomes = [solver.run(penalty, rough) for penalty in GRID[::-1]][::-1]
    losses = np.array([outcome.survey.loss for outcome in outcomes])
    misfits = np.sqrt(losses) - np.sqrt(unexplained(problem.cloud, len(H), origin))
    allowed = np.minimum.accumulate(misfits <= ALLOWANCE * max(misfits[0], 0.0))
    chosen = max(int(allowed.sum()) - 1, 0)
    while chosen + 1 < len(GRID) and _spills_only_noise(problem, outcomes[chosen + 1].survey):
        chosen += 1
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


def _spills_only_noise(problem: Problem, survey: Survey) -> bool:
    """Whether the rows outside the simplex are no farther from its faces than noise would be.

    The noise is measured across the archetypes' span. The authors' rule ignores it, and so
    encloses it wherever many rows lie on the faces.
    """
    (k, p), cloud = survey.H.shape, problem.cloud
    if not 1 < k <= p:
        return False
    axes = np.linalg.qr((survey.H[1:] - survey.H[0]).T)[0]
    spilt, crossings = cloud.rows.total(_spill, axes, Polytope.of((survey.H + cloud.centre) @ axes))
    variance = (survey.loss - spilt) / (problem.mass * (p - k + 1))
    return bool(spilt <= _SPILL * variance * crossings)


def _spill(block: Block, axes: Matrix, simplex: Polytope) -> tuple[float, float]:
    """The rows' loss within the span, and the number of faces on which their fits lie."""
    shares, losses, _ = simplex.project(Block(block.values @ axes, block.weights))
    return float(block.weights @ losses), float(block.weights @ (shares == 0).sum(axis=1))
