"""A walk over supports: perturb, climb, polish, keep what is better."""

import numpy as np

from ...core.jit import kernel
from .moves import Plan, Scratch, climb, perturb, uniform
from .polishing import EXACT, Newton, polish
from .state import Problem, State, copy_state


@kernel
def explore(
    problem: Problem,
    best: State,
    current: State,
    trial: State,
    scratch: Scratch,
    newton: Newton,
    plan: Plan,
) -> tuple[float, float]:
    """Walk from `best`, and leave the best solution met there. Returns its value and defect."""
    r = len(problem.counts)
    value, defect = 0.0, np.inf
    if not plan.from_scratch:
        value, defect = polish(problem, best, scratch.scores, newton, 1e-7, 0.0)
        copy_state(best, current)
    best_value, best_defect = value, defect
    for number in range(plan.n_trials):
        if plan.halt[0] and number > 0:
            break
        lost = defect > EXACT
        floor = (
            0.0 if lost else value * (1 + plan.temperature / r * np.log(uniform(scratch.random)))
        )
        copy_state(current, trial)
        if not perturb(problem, trial, scratch, plan, number - plan.from_scratch, lost):
            continue
        if not climb(problem, trial, current, scratch, floor):
            continue
        found, flaw = polish(problem, trial, scratch.scores, newton, 1e-7, floor)
        if flaw <= EXACT and found > floor:
            value, defect = found, flaw
            copy_state(trial, current)
        if (
            found > best_value * (1 + 1e-9)
            if max(flaw, best_defect) <= EXACT
            else flaw < best_defect
        ):
            best_value, best_defect = found, flaw
            copy_state(trial, best)
    return best_value, best_defect


@kernel
def finish(problem: Problem, state: State, scratch: Scratch, newton: Newton) -> tuple[float, float]:
    """Polish to the precision of the arithmetic. Returns the value and the defect."""
    return polish(problem, state, scratch.scores, newton, 1e-21, 0.0)
