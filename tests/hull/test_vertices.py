"""Hull vertices against Qhull and known frames, and Bauckhage's results."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

import extremal as ex

GRID = np.array(list(product(range(4), repeat=4)), float)


def qhull(X):
    return np.sort(ConvexHull(X).vertices)


def corners_of(grid):
    return np.flatnonzero(np.isin(grid, [0, 3]).all(axis=1))


@pytest.mark.parametrize("p", [2, 3, 4, 6])
@pytest.mark.parametrize("law", ["normal", "uniform", "standard_cauchy"])
def test_agrees_with_qhull(p, law):
    X = getattr(np.random.default_rng(p), law)(size=(1500, p))

    np.testing.assert_array_equal(ex.hull_vertices(X), qhull(X))


@pytest.mark.parametrize("shape", ["normal", "cube", "skewed", "flat", "outlier", "grid"])
@pytest.mark.parametrize("p", [2, 3])
def test_the_facets_of_a_sample_hide_no_vertex(shape, p):
    X = np.random.default_rng(p).normal(size=(9000, p))
    X = {"cube": X % 1, "skewed": np.exp(3 * X), "grid": np.round(X % 3)}.get(shape, X)
    if shape == "flat":  # Every row of the sample lies in one plane.
        X[::9, 0] = 0.0
    elif shape == "outlier":
        X[1] = 1e8
    firsts = np.unique(X, axis=0, return_index=True)[1]

    np.testing.assert_array_equal(ex.hull_vertices(X), np.sort(firsts[qhull(X[firsts])]))


def test_single_precision_decides_nothing_close():
    sphere = np.random.default_rng(0).normal(size=(1500, 8))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    nudges = 1 + 1e-9 * np.resize([1, -1], (1500, 1))

    vertices = ex.hull_vertices(np.vstack([sphere, sphere * nudges]))

    np.testing.assert_array_equal(vertices, np.r_[1:1500:2, 1500:3000:2])


def test_finds_the_very_flat_corners_of_skewed_data():
    X = np.exp(3 * np.random.default_rng(0).normal(size=(20_000, 4)))

    np.testing.assert_array_equal(ex.hull_vertices(X), qhull(X))


@pytest.mark.parametrize("distance", [1e4, 1e8, 1e10])
def test_a_far_outlier_hides_no_vertex(distance):
    X = np.vstack([np.random.default_rng(0).normal(size=(300, 3)), [distance] * 3])

    np.testing.assert_array_equal(ex.hull_vertices(X), qhull(X))


def test_agrees_with_linear_programming_in_many_columns():
    rng = np.random.default_rng(0)
    outer = rng.normal(size=(40, 14))
    X = np.vstack(
        [outer, rng.dirichlet(np.full(40, 0.3), 40) @ outer * rng.uniform(0.5, 1.3, (40, 1))]
    )
    lifted = np.c_[X, np.ones(80)]
    is_mixture = [
        linprog(np.zeros(79), A_eq=np.delete(lifted, i, 0).T, b_eq=lifted[i]).success
        for i in range(80)
    ]

    assert 5 < sum(is_mixture) < 40
    np.testing.assert_array_equal(ex.hull_vertices(X), np.flatnonzero(np.logical_not(is_mixture)))


@pytest.mark.parametrize("seed", range(10))
def test_a_shuffled_grid_gives_its_corners(seed):
    grid = np.random.default_rng(seed).permutation(GRID)

    np.testing.assert_array_equal(ex.hull_vertices(grid), corners_of(grid))


@pytest.mark.parametrize("p", [4, 9, 300])
@pytest.mark.parametrize(
    ("dtype", "unit", "offset"),
    [("f8", 1e-90, 0), ("f8", 1e90, 0), ("f8", 1, 1e7), ("f4", 1, 0), ("f4", 1, 1e3)],
)
def test_affine_maps_and_rounding_keep_the_corners(p, dtype, unit, offset):
    X = (unit * GRID @ np.random.default_rng(p).normal(size=(4, p)) + offset).astype(dtype)

    np.testing.assert_array_equal(ex.hull_vertices(X), corners_of(GRID))
    np.testing.assert_array_equal(ex.hull_vertices(pd.DataFrame(X)), corners_of(GRID))


@pytest.mark.parametrize("jitter", [0, 1e-16])
def test_of_copies_the_first_is_kept(jitter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    copies = np.vstack([X, *(X + jitter * rng.normal(size=(3, *X.shape)))])

    np.testing.assert_array_equal(ex.hull_vertices(copies), qhull(X))


def test_degenerate_and_round_sets():
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)

    assert ex.hull_vertices([[1.0, 2.0]] * 5).tolist() == [0]
    assert ex.hull_vertices([[2], [5], [1], [3]]).tolist() == [1, 2]
    assert ex.hull_vertices(np.outer([3, 0, 1, 7, 2], [0.1, 0.7, -0.3])).tolist() == [1, 3]
    assert len(ex.hull_vertices(np.c_[np.cos(angles), np.sin(angles)])) == 3000
    assert len(ex.hull_vertices(np.random.default_rng(0).normal(size=(20, 50)))) == 20


def test_sparse_rows_weights_and_threads():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    weights = np.arange(3000) % 2.0
    table = ex.Table(pd.DataFrame(X), pd.DataFrame(index=range(3000)), weights)

    np.testing.assert_array_equal(ex.hull_vertices(sparse.csr_array(X), n_jobs=1), qhull(X))
    np.testing.assert_array_equal(ex.hull_vertices(table), 2 * qhull(X[1::2]) + 1)


def test_a_gap_is_named():
    with pytest.raises(ValueError, match="row 1, column 0 is missing"):
        ex.hull_vertices([[0, 1], [np.nan, 2]])


def test_the_example_and_the_price_of_fitting_its_vertices_alone(example):
    vertices = ex.hull_vertices(example)
    shortcut = ex.ArchetypalAnalysis(3, random_state=0).fit(example[vertices])
    frame = ex.ArchetypalAnalysis.from_archetypes(example[vertices])

    assert vertices.tolist() == [12, 15, 17, 18, 23, 25, 27, 32, 33]
    assert frame.score(example) == pytest.approx(1)
    assert np.square(shortcut.residual_norms(example)).sum() == pytest.approx(12.267, abs=2e-3)
    assert ex.ArchetypalAnalysis(3, random_state=0).fit(example).rss_ == pytest.approx(
        8.4324, abs=1e-4
    )


@pytest.mark.parametrize(
    ("q", "k", "sivm", "best"),
    [
        (3, 2, 1.5, 1),
        (6, 2, 6, 4),
        (7, 3, 16 / 3, 4),
        (10, 4, 7.5, 6),
        (5, 1, 8, 4),
        (30, 10, 22, 20),
    ],
)
def test_our_models_reach_the_errors_on_the_standard_simplex(q, k, sivm, best):
    errors = ex.identity_errors(q, k)

    assert (errors.worst, errors.sivm, errors.best) == pytest.approx((2 * q, sivm, best))
    assert errors.ratio == pytest.approx(best / sivm)
    for rule in ("volume", "distance"):
        assert ex.SiVM(k, rule=rule).fit(np.eye(q)).rss_ == pytest.approx(sivm)
    assert ex.ArchetypalAnalysis(k, random_state=0).fit(np.eye(q)).rss_ == pytest.approx(best)


def test_enough_archetypes_lose_nothing():
    assert ex.identity_errors(4, 6) == ex.IdentityErrors(8, 0, 0, 1)
    with pytest.raises(ValueError, match="n_archetypes"):
        ex.identity_errors(4, 0)


@pytest.mark.parametrize("k", [1, 2, 3, 5, 9])
def test_the_vertex_bounds_hold(example, k):
    bound = ex.vertex_bound(example, k)
    corners = example[bound.vertices]

    assert ex.ArchetypalAnalysis(k, random_state=0).fit(corners).rss_ <= bound.on_vertices + 1e-9
    assert ex.SiVM(k).fit(corners).rss_ <= bound.sivm_on_vertices + 1e-9
    assert ex.ArchetypalAnalysis(k, random_state=0).fit(example).rss_ <= bound.on_all_rows + 1e-9


def test_the_vertex_bounds_are_tight_on_the_standard_simplex():
    bound = ex.vertex_bound(np.eye(12), 4)

    assert (bound.on_vertices, bound.sivm_on_vertices, bound.on_all_rows) == pytest.approx(
        (8, 10, 8)
    )
