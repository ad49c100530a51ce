"""Seeds, the samples on which starts are drawn and first improved, and the starts themselves.

The samples depend on the data alone, so a start is fixed by its seed and its number of groups.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..core.rows import Block, LocalRows, Rows, read_only
from ..core.sampling import Sample, draw
from ..core.threads import parallel_map
from ..core.types import Indices, Matrix, Vector
from ..core.watch import warn
from .kernels import TILE, TRIALS, make_tiles, spread_centres
from .space import Space, can_keep_tiles, dense_pieces

_SMALLEST_SAMPLE, _GROWTH, _ROWS_PER_CENTRE = 760, 8, 30
_LARGEST_SAMPLE_CELLS = 12_000_000
_OVERSAMPLING, _SKETCH_COLUMNS = 16, 12
_SAMPLE_SEED = 0
_THREADED = 20_000


def derive_seeds(seed: int, counts: Sequence[int], n_init: int) -> Indices:
    """A table of seeds, start by count, whose cells do not depend on its extent."""
    columns = [np.random.default_rng([seed, count]).random(n_init) for count in counts]
    return (np.column_stack(columns) * (2**31 - 1)).astype(np.int64) + 1


def arrange_seeds(seeds: Any, counts: Sequence[int], n_init: int) -> tuple[Indices, str]:
    """The user's seeds as a table, start by count, and the form in which they came."""
    if isinstance(seeds, Mapping) or hasattr(seeds, "columns"):
        names = list(seeds if isinstance(seeds, Mapping) else seeds.columns)
        columns = []
        for count in counts:
            found = [name for name in names if str(name) == str(count)]
            if len(found) != 1 or np.shape(seeds[found[0]]) != (n_init,):
                raise ValueError(
                    f"seeds needs exactly one column named {count}, with n_init={n_init} seeds "
                    "in it. Give one column for each number of groups and one row for each start."
                )
            columns.append(np.asarray(seeds[found[0]]))
        table, form = np.column_stack(columns), "table"
    else:
        vector, needed = np.asarray(seeds), n_init * len(counts)
        if vector.ndim != 1 or len(vector) < needed:
            raise ValueError(
                f"seeds has shape {vector.shape}. Give a vector of at least {needed} seeds "
                f"({n_init} starts × {len(counts)} numbers of groups), or a dict or frame with "
                "a column named for each number of groups."
            )
        table, form = vector[:needed].reshape(n_init, len(counts)), "vector"
    whole = table.dtype.kind in "iuf" and (table == np.floor(table)).all()
    if not (whole and table.min() >= 0 and table.max() < 2**63):
        raise ValueError("seeds must be whole numbers, 0 or more and below 2**63.")
    if repeated := [c for c, own in zip(counts, table.T, strict=True) if len(set(own)) < n_init]:
        warn(
            f"Seeds repeat among the starts for {', '.join(map(str, repeated))} groups, so those "
            "starts are the same. Use distinct seeds."
        )
    return table.astype(np.int64), form


class Pool:
    """Rows held in a space's coordinates, from which starts are drawn."""

    def __init__(self, points: Matrix, weights: Vector, rotate: bool = False) -> None:
        # Centres are means of rows, so few rows in many columns need only their own span.
        self._basis = np.linalg.qr(points.T)[0] if rotate else None
        self.points, self.weights = read_only(self.rotate(points)), read_only(weights)
        p = self.points.shape[1]
        self.space = Space(np.arange(p), np.zeros(p), np.ones(p))
        self.rows = LocalRows(self.points, self.weights)
        self._tiles = make_tiles(self.points, self.weights, *astuple(self.space))

    def rotate(self, points: Matrix) -> Matrix:
        """Points in the pool's own coordinates."""
        return points if self._basis is None else points @ self._basis

    def unrotate(self, centres: Matrix) -> Matrix:
        """Centres in the coordinates in which the rows were given."""
        return centres if self._basis is None else centres @ self._basis.T

    def start(self, count: int, seed: int, greedy: bool) -> Matrix | None:
        """Centres spread over the rows; None if fewer than `count` rows are distinct."""
        centres = np.zeros((count, self.points.shape[1]))
        uniforms = np.random.default_rng(seed).random((2, count, TRIALS))[int(greedy)]
        found = spread_centres(self._tiles, self.points, uniforms, greedy, centres)
        return centres if found else None


class Ladder:
    """Samples of growing size. Far rows are favoured, and weighted down to match."""

    def __init__(self, rows: Rows, space: Space, n_rows: int, weight: float, scatter: float):
        self._rows, self._space, self._n_rows = rows, space, n_rows
        self._importance = (space, can_keep_tiles(rows), weight, scatter)
        self._pools: dict[int, Pool] = {}

    def sizes(self, count: int) -> tuple[int, ...]:
        """The sizes of the samples for this many groups. The starts come from the first."""
        size = _SMALLEST_SAMPLE
        while size < _ROWS_PER_CENTRE * count:
            size *= _GROWTH
        if 3 * size > self._n_rows:
            return (self._n_rows,)
        sizes = [size]
        while 3 * (size := size * _GROWTH) <= self._n_rows:
            if size * (self._rows.n_columns + 6) <= _LARGEST_SAMPLE_CELLS:
                sizes.append(size)
        return tuple(sizes)

    def pool(self, size: int) -> Pool:
        """The sample of about this size, or all rows if that is their number."""
        if size not in self._pools:
            if size == self._n_rows:
                sample = draw(self._rows, _SAMPLE_SEED, _certain)
            elif size == _SMALLEST_SAMPLE:
                sample = self._stratified(size)
            else:
                sample = draw(self._rows, _SAMPLE_SEED, _chance, *self._importance, size)
            rotate = size == self._n_rows and len(self._space.columns) > 2 * size
            self._pools[size] = Pool(self._space.enter(sample.values), sample.weights, rotate)
        return self._pools[size]

    def _stratified(self, size: int) -> Sample:
        """Evenly spaced rows along a k-d tree of a larger sample.

        In a small plain sample the groups have the wrong sizes, and that can remove the best
        optimum for every start at once.
        """
        space, p = self._space, len(self._space.columns)
        rng = np.random.default_rng(_SAMPLE_SEED)
        axes = np.zeros((self._rows.n_columns, min(p, _SKETCH_COLUMNS)))
        axes[space.columns] = (
            np.eye(p) if p <= _SKETCH_COLUMNS else rng.normal(size=(p, len(axes.T)))
        )
        axes[space.columns] /= space.scales[:, None]
        sketches = self._rows.derive(_sketch, axes, *self._importance, size)
        larger = draw(sketches, _SAMPLE_SEED, _wider_chance)
        order = KDTree(larger.values[:, 1:], leafsize=_OVERSAMPLING).indices
        chances = np.clip(larger.values[order, 0], 1 / _OVERSAMPLING, 1.0)
        picked = np.diff(np.floor(np.cumsum(chances) + rng.random()), prepend=0) > 0
        indices, weights = larger.indices[order], larger.weights[order] / chances
        return Sample(indices[picked], self._rows.take(indices[picked]), weights[picked])

    def starts(self, size: int, jobs: Sequence[tuple[int, int]], greedy: bool) -> list[Matrix]:
        """The start for each (number of groups, seed), drawn from the sample of this size."""
        pool = self.pool(size)

        def start(job: tuple[int, int]) -> Matrix:
            centres = pool.start(*job, greedy)
            return self._start_among_repeats(pool, *job) if centres is None else centres

        # On a small pool a second thread would only wait for the interpreter.
        return parallel_map(start, jobs) if pool.points.size > _THREADED else [*map(start, jobs)]

    def _start_among_repeats(self, pool: Pool, count: int, seed: int) -> Matrix:
        """A start where the sample has too few distinct rows: it may have missed rare ones."""
        found = np.unique(self._rows.total(_distinct_rows, self._space, count), axis=0)
        if len(found) < count:
            raise ValueError(
                f"Cannot find {count} groups among {len(found)} distinct row(s). "
                f"Set n_clusters to {len(found)} or fewer."
            )
        return pool.rotate(np.random.default_rng(seed).permutation(found)[:count])


def _certain(block: Block) -> Vector:
    return np.ones(len(block))


def _chance(
    block: Block, space: Space, keep: bool, weight: float, scatter: float, size: int
) -> Vector:
    """Half by weight, half by squared distance from the mean (Bachem, Lucic & Krause 2018)."""
    p = len(space.columns)
    norms = [
        tiles[:, (p + 1) * TILE : (p + 2) * TILE].ravel() for tiles in space.tiles(block, keep)
    ]
    shares = np.concatenate(norms)[: len(block)] / scatter if scatter else 1 / weight
    return 0.5 * size * block.weights * (1 / weight + shares)


def _sketch(block: Block, axes: Matrix, *args: Any) -> Block:
    """Each row's chance of being sampled, followed by its place along a few axes."""
    return replace(block, values=np.column_stack([_chance(block, *args), block.values @ axes]))


def _wider_chance(block: Block) -> Vector:
    chances: Vector = _OVERSAMPLING * block.values[:, 0]
    return chances


def _distinct_rows(block: Block, space: Space, count: int) -> list[Vector]:
    found: list[Vector] = []
    for values, weights in dense_pieces(block):
        found += list(np.unique(space.enter(values[weights > 0]), axis=0)[:count])
    return found
