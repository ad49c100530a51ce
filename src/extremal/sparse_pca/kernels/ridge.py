"""A ridge regression on a support, kept up to date as variables come and go."""

from typing import NamedTuple

from ...core.jit import helper
from ...core.types import Matrix, Vector


class Ridge(NamedTuple):
    """The regression of a move: a slot per variable of the support, and one for a candidate."""

    slots: Matrix  # A, one column per slot
    inverse: Matrix  # (I + AAᵀ)⁻¹
    dual: Vector
    column: Vector
    residuals: Vector
    leverages: Vector
    products: Vector


@helper
def regress(ridge: Ridge, k: int) -> None:
    """Solve the regression on k slots, from y in `residuals` and b in `column`."""
    slots, inverse, dual, column, residuals, leverages, _ = ridge
    r = len(dual)
    for s in range(r):
        total = column[s]
        for slot in range(k):
            total += slots[s, slot] * residuals[slot]
        column[s] = total
        for other in range(s + 1):
            total = 1.0 if other == s else 0.0
            for slot in range(k):
                total += slots[s, slot] * slots[other, slot]
            inverse[s, other] = inverse[other, s] = total
    for s in range(r):  # Gauss–Jordan; no pivot of I + AAᵀ is below 1.
        pivot, inverse[s, s] = 1 / max(inverse[s, s], 1.0), 1.0
        for i in range(r):
            inverse[s, i] *= pivot
        for other in range(r):
            entry = inverse[other, s]
            if other != s and entry != 0:
                inverse[other, s] = 0.0
                for i in range(r):
                    inverse[other, i] -= entry * inverse[s, i]
    for slot in range(k):
        leverages[slot] = 0.0
    for s in range(r):
        total = 0.0
        for other in range(r):
            total += inverse[s, other] * column[other]
        dual[s] = total
        for slot in range(k):
            residuals[slot] -= total * slots[s, slot]
        for other in range(s + 1):
            entry = inverse[s, other] * (1 if other == s else 2)
            if entry != 0:
                for slot in range(k):
                    leverages[slot] += entry * slots[s, slot] * slots[other, slot]


@helper
def solve_slot(ridge: Ridge, slot: int) -> float:
    """Leave the inverse times a slot's column in `column`. Returns the slot's leverage."""
    r, leverage = len(ridge.dual), 0.0
    for s in range(r):
        ridge.column[s] = 0.0
    for s in range(r):
        entry = ridge.slots[s, slot]
        if entry != 0:
            for other in range(r):
                ridge.column[other] += entry * ridge.inverse[s, other]
    for s in range(r):
        leverage += ridge.slots[s, slot] * ridge.column[s]
    return leverage


@helper
def update_slot(ridge: Ridge, slot: int, n_slots: int, sign: float) -> None:
    """Add (sign 1) or drop (-1) the slot just solved for, by Sherman and Morrison's formula."""
    slots, inverse, dual, column, residuals, leverages, products = ridge
    if leverages[slot] == 0:
        return
    gain = sign / max(1 + sign * leverages[slot], 1e-12)
    change = gain * residuals[slot]
    for i in range(n_slots):
        products[i] = 0.0
    for s in range(len(dual)):
        entry = column[s]
        if entry != 0:
            dual[s] += change * entry
            for other in range(len(dual)):
                inverse[s, other] -= gain * entry * column[other]
            for i in range(n_slots):
                products[i] += entry * slots[s, i]
    for i in range(n_slots):
        residuals[i] -= change * products[i]
        leverages[i] -= gain * products[i] ** 2
