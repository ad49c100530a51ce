"""Weighted samples of rows that do not depend on how the rows are split into blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .rows import Block, LocalRows, Rows, stack
from .types import Indices, Values, Vector


@dataclass(frozen=True)
class Sample:
    """Some rows, weighted so that sums over them estimate sums over all rows."""

    indices: Indices
    values: Values
    weights: Vector

    def __len__(self) -> int:
        return len(self.indices)

    def rows(self) -> Rows:
        """The sample as data for a solver."""
        return LocalRows(self.values, self.weights)


def draw(rows: Rows, seed: int, chance: Callable[..., Any], *args: Any) -> Sample:
    """Keep each row with the probability `chance(block, *args)`, capped at 1, in one pass."""
    parts = rows.total(_draw_from_block, seed, chance, args)
    return Sample(
        np.concatenate([part.indices for part in parts]),
        stack([part.values for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )


def draw_evenly(rows: Rows, seed: int, size: int) -> Sample:
    """Roughly `size` of the rows of positive weight, each as likely as any other."""
    share = size / rows.n_rows
    sample = draw(rows, seed, _even_chance, share)
    if share < 1 and len(sample) < size / 2:  # Many rows have weight 0.
        return draw(rows, seed, _even_chance, share * size / (len(sample) + 1))
    return sample


def row_uniforms(seed: int, start: int, count: int) -> Vector:
    """One uniform number for each of `count` rows from row `start`, fixed by seed and row."""
    bits = np.random.PCG64(seed)
    bits.advance(start)
    return np.random.Generator(bits).random(count)


def _even_chance(block: Block, share: float) -> Vector:
    return np.full(len(block), share)


def _draw_from_block(
    block: Block, seed: int, chance: Callable[..., Vector], args: tuple[Any, ...]
) -> list[Sample]:
    chances = np.minimum(chance(block, *args), 1.0)
    lucky = row_uniforms(seed, block.start, len(block)) < chances
    kept = np.flatnonzero(lucky & (block.weights > 0))
    return [Sample(block.start + kept, block.values[kept], block.weights[kept] / chances[kept])]
