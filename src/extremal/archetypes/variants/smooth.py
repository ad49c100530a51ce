"""What the models with a smooth loss share: their coordinates, search and placing of rows."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.columns import Columns
from ...core.holding import hold
from ...core.inputs import Data
from ...core.parameters import check_choice
from ...core.rows import Block, LocalRows, Rows, with_cells
from ...core.types import Matrix, Values, Vector
from ...core.watch import Watch
from ..iterative import given_starts, read_settings
from ..model import ArchetypeModel
from ..prepared import Chart, Prepared
from ..reductions.coordinates import Coordinates
from ..solvers.cloud import Cloud
from ..solvers.gradient import GradientRun, ProjectedGradient
from ..solvers.levels import Level
from ..solvers.mixtures import Mixtures
from ..solvers.pooled import nearest_in_hull
from ..solvers.run import Run
from ..solvers.search import resume, search
from ..solvers.settings import Fit, Settings
from .hull_step import mix
from .momentum import spread_out
from .newton import NewtonRun, RowLoss, Sliced
from .staging import CostlySettings, best_start, levels_of

# The automatic number of starts; but two are enough if their losses differ by less than this.
_STARTS, _AGREEMENT = 4, 1e-3
# Projected gradient cannot leave the edge of a likelihood's domain, so it starts this far in.
_INWARDS = 0.1


class SmoothModel(ArchetypeModel):
    """A model whose working rows are each row's own best parameters, with a note of its size.

    The size multiplies the row's loss: the total of a multinomial row, for instance.
    """

    solver: str | ProjectedGradient

    def _problem(self, prepared: Prepared) -> "Problem":
        """The prepared rows and the loss."""
        raise NotImplementedError

    def _fitted_total(self, prepared: Prepared) -> float:
        return self._total(prepared.cloud.rows)

    def _in_input_units(self, prepared: Prepared, fit: Fit) -> Matrix:
        return prepared.chart.restore(fit.archetypes)

    def _solve(self, prepared: Prepared, watch: Watch, start: Mixtures | Matrix | None) -> Fit:
        if not isinstance(self.solver, ProjectedGradient):
            check_choice("solver", self.solver, ["auto", "pgd"])
        settings, problem = read_settings(self, watch), self._problem(prepared)
        if settings.k == 1:
            mixtures = Mixtures.of_matrix(problem.single[None])
            return Fit(mix(problem.single[None], problem.cloud.rows.matrix), mixtures)
        starts = given_starts(self, prepared, settings) if start is None else [start]
        fits = [problem.finish(settings, start) for start in starts or [problem.explore(settings)]]
        return min(fits, key=lambda fit: float(fit.history["loss"][-1]))


@dataclass(frozen=True)
class Problem:
    """A smooth loss on weighted rows.

    Attributes
    ----------
    cloud : the rows that archetypes mix, with any gaps filled; its total is the loss at k = 1
    observed : the same rows with their gaps
    single : the coefficients of the best single archetype
    factors : column factors under which squared distance resembles the loss
    """

    loss: RowLoss
    cloud: Cloud
    observed: Rows
    single: Vector
    factors: Vector

    def explore(self, settings: Settings) -> Mixtures:
        """A good start on all rows. Least-squares fits, which cost little, enter the race."""
        levels = levels_of(settings, self.cloud)
        first = levels[0].cloud
        rows = LocalRows(scale_columns(first.rows.matrix, self.factors), first.weights)
        proxy, mass = Cloud.around(rows, first.centre * self.factors), float(first.weights.sum())

        def begin(number: int) -> Run:
            seed = settings.seed + 7919 * number
            plain = Settings(settings.k, settings.watch, seed, settings.start, 2, tol=1e-2)
            start = search(plain, proxy, mass).mixtures
            assert start is not None
            return self._launch(settings, levels[0], start)

        def launch(level: Level, start: Mixtures, after: Run | None) -> Run:
            return self._launch(settings, level, start)

        count, agreement = (settings.n_starts, 0.0) if settings.n_starts else (_STARTS, _AGREEMENT)
        return best_start(settings, levels, count, begin, launch, agreement=agreement)[0]

    def finish(self, settings: Settings, start: Mixtures | Matrix) -> Fit:
        """One run on all rows."""
        if not isinstance(start, Mixtures):
            targets = np.where(np.isnan(start), self.cloud.centre, start) - self.cloud.centre
            start = nearest_in_hull(self.cloud, targets).mixtures()
        asked, settings = settings, CostlySettings(**vars(settings))
        settings = replace(
            settings, solver=lambda cloud, B, _: self._launch(asked, Level(cloud), B)
        )
        return resume(settings, self.cloud, start)

    def _launch(self, settings: Settings, level: Level, start: Mixtures) -> Run:
        cloud, observed = level.cloud, self.observed
        if level.numbers is not None:
            observed = LocalRows(observed.take(level.numbers), cloud.weights)
        if not isinstance(settings.solver, ProjectedGradient):
            return NewtonRun(cloud, start, self.loss, observed)
        B = (1 - _INWARDS) * spread_out(start, cloud.rows.n_rows)
        start = Mixtures.of_matrix(B + _INWARDS * cloud.weights / cloud.weights.sum())
        return GradientRun(cloud, start, Sliced(self.loss, observed), settings.solver)


def prepare_smooth(data: Data, columns: Columns, chart: Chart, centre: Vector) -> Prepared:
    """The rows in the chart's coordinates, about a centre in those coordinates."""
    rows = chart.apply(data.rows).held()
    return Prepared(data, columns, chart, Cloud.around(rows, centre), columns.total_weight)


def weigh_by_size(rows: Rows) -> Rows:
    """The rows in one matrix, each with its weight multiplied by its size."""
    return hold(rows.derive(weigh_block_by_size))


def scale_rows(values: Values, factors: Vector) -> Values:
    """Dense or sparse rows, each times its factor."""
    if isinstance(values, np.ndarray):
        return values * factors[:, None]
    return with_cells(values, values.data * np.repeat(factors, np.diff(values.indptr)))


def scale_columns(values: Values, factors: Vector) -> Values:
    """Dense or sparse rows, with each column times its factor."""
    return Coordinates(factors, factors=factors).convert(values)


def weigh_block_by_size(block: Block) -> Block:
    """The block with each weight multiplied by its row's size."""
    return replace(block, weights=block.weights * block.notes.get("size", 1.0), notes={})
