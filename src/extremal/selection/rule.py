"""The rule that recommends a number of archetypes."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Verdict:
    """A recommendation."""

    best_k: int | None
    suggested_k: int
    at_edge: bool
    reason: str


def recommend(losses: dict[int, float], total: float, n: int, p: int) -> Verdict:
    """The k after which the loss stops falling fast."""
    curve = {1: total, **losses}
    ks = list(curve)
    drops = -np.diff(list(curve.values())) / np.diff(ks)
    if len(drops) < 2:
        return Verdict(None, ks[-1], True, "There is no clear k: the range is too short.")
    ratios = [d / max(drops[i + 1 : i + 3].mean(), 1e-3 * total) for i, d in enumerate(drops[:-1])]
    k, ratio = ks[1 + int(np.argmax(ratios))], max(ratios)
    if ratio < 5:
        return Verdict(None, k, False, "There is no clear k: the loss falls smoothly.")
    return Verdict(k, k, False, f"Archetype {k} gains {ratio:.0f} times as much as the next.")
