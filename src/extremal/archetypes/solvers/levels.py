"""Ever larger stand-ins for the data, on which most of a fit's iterations are spent."""

from dataclasses import replace

import numpy as np

from ...core.rows import SMALL_COPY, Block, LocalRows, Rows
from ...core.sampling import draw
from ...core.types import Matrix, Vector
from ..kernels.packed import squared_distances
from ..reductions.span import principal_axes, span_coordinates
from .cloud import Cloud, core_rows
from .mixtures import Mixtures

_GROWTH = 6
# A sample is worth a level only if the next level is this many times larger.
_WORTHWHILE = 2.5
# The span's Gram matrix grows with the square of the rows.
_LARGEST_SPAN = 1500


def carry(mixtures: Mixtures, coarser: Cloud, finer: Cloud) -> Mixtures:
    """The same mixtures, in the row numbers of a level that contains the coarser one."""
    if coarser is finer or coarser.numbers is None:
        return mixtures
    places = (
        coarser.numbers if finer.numbers is None else finer.numbers.searchsorted(coarser.numbers)
    )
    return mixtures.renumbered(places)


def sample_levels(cloud: Cloud, mass: float, k: int, seed: int, cap: float) -> list[Cloud]:
    """Nested samples, smallest first, and last the cloud itself, whose weights sum to `mass`.

    Half of each sample is drawn by squared distance from the centre (Mair and Brefeld 2019).
    A row counts for at most `cap` times the mean squared distance.
    """
    rows = cloud.rows
    row_bytes = 8 * cloud.work(1) / rows.n_rows / (8 if rows.is_sparse else 1)
    sizes: list[int] = []
    size = 200 + 50 * k
    while size * _WORTHWHILE < rows.n_rows and (not sizes or size * row_bytes < 6 * SMALL_COPY):
        sizes.append(size)
        size *= _GROWTH
    levels = [cloud]
    typical = cloud.total / mass or 1.0
    for depth, size in enumerate(reversed(sizes)):
        finer = levels[0]
        stream = seed * 64 + depth
        sample = draw(finer.rows, stream, _chance, cloud.centre, typical, size / mass, cap)
        if len(sample) < 2 * k:  # Most rows have weight 0.
            break
        numbers = sample.indices if finer.numbers is None else finer.numbers[sample.indices]
        levels.insert(
            0, replace(Cloud.around(sample.rows(), cloud.centre, cloud.reach), numbers=numbers)
        )
    return levels


def _chance(block: Block, centre: Vector, typical: float, rate: float, cap: float) -> Vector:
    distances: Vector = np.minimum(squared_distances(block.values, centre) / typical, cap)
    return rate * block.weights * (1 + distances) / 2


def in_span(cloud: Cloud) -> Cloud:
    """The same problem in fewer columns, if it has far more columns than rows."""
    rows = cloud.rows
    if rows.matrix is None or rows.n_rows > min(rows.n_columns / 2, _LARGEST_SPAN):
        return cloud
    if "span" not in cloud.memo:
        coordinates = span_coordinates(rows.matrix, cloud.centre)
        notes = {"core": rows.collect(core_rows)}
        cloud.memo["span"] = _moved(cloud, LocalRows(coordinates, cloud.weights, notes))
    spanned: Cloud = cloud.memo["span"]
    return spanned


def in_principal_axes(cloud: Cloud, k: int) -> Cloud:
    """A sketch of a small cloud, in few enough columns for racing many starts."""
    rows, count = cloud.rows, 16 + 2 * k
    values = rows.take(np.arange(rows.n_rows)) if rows.matrix is None else rows.matrix
    if rows.n_columns <= 3 * count + 30:
        return (
            cloud
            if rows.matrix is not None
            else replace(cloud, rows=LocalRows(values, cloud.weights))
        )
    axes = principal_axes(values, cloud.weights, cloud.centre, count)
    return _moved(cloud, LocalRows(values @ axes - cloud.centre @ axes, cloud.weights))


def _moved(cloud: Cloud, centred: Rows) -> Cloud:
    return Cloud.around(centred, np.zeros(centred.n_columns), cloud.reach)


def calibrated(sketch: Cloud, larger: Cloud) -> Cloud:
    """The sketch, moved and stretched as little as gives it the larger cloud's mean and covariance.

    The loss is nearly a function of those two, so this removes most of the sampling error that
    would mislead a race. Only mixtures leave the race, so its rows need not be real.
    """
    rows, centre = sketch.rows, sketch.centre
    if not isinstance(rows.matrix, np.ndarray) or 4 * rows.n_columns > rows.n_rows:
        return sketch
    own_mean, own = _moments(sketch)
    mean, wanted = _moments(larger)
    # The ridge leaves alone directions in which the sample has next to no spread.
    size, ridge = np.trace(own) or 1.0, 1e-4 / len(own) * np.eye(len(own))
    root, inverse = _roots(own / size + ridge)
    stretch = inverse @ _roots(root @ (wanted / size + ridge) @ root)[0] @ inverse
    return _moved(
        sketch, LocalRows((rows.matrix - (centre + own_mean)) @ stretch + mean, sketch.weights)
    )


def _moments(cloud: Cloud) -> tuple[Vector, Matrix]:
    mass, sums, squares = cloud.rows.total(_block_moments, cloud.centre)
    mean = sums / mass
    return mean, squares / mass - np.outer(mean, mean)


def _block_moments(block: Block, centre: Vector) -> tuple[float, Vector, Matrix]:
    roots = np.sqrt(block.weights)
    centred = (block.values - centre) * roots[:, None]
    return float(block.weights.sum()), roots @ centred, centred.T @ centred


def _roots(matrix: Matrix) -> tuple[Matrix, Matrix]:
    """The symmetric square root, and its inverse."""
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(np.maximum(values, 1e-30 * values[-1]))
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
