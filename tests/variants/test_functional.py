import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.interpolate import BSpline

import extremal as ex

GRID = np.linspace(0, 1, 21)


def curves(grid, n=80):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 5)) / np.arange(1, 6) @ np.sin(np.outer(np.arange(1, 6) * 3, grid))


def fit(X, **options):
    return ex.FunctionalArchetypes(3, random_state=0, **options).fit(X)


def resampled(X, grid, finer):
    return np.array([np.interp(finer, grid, row) for row in X])


def test_refining_part_of_the_grid_changes_nothing():
    X, finer = curves(GRID), np.union1d(GRID, np.linspace(0.701, 0.899, 150))
    refined = resampled(X, GRID, finer)

    coarse, fine = fit(X, grid=GRID, tol=1e-13), fit(refined, grid=finer, tol=1e-13)

    assert fine.rss_ == pytest.approx(coarse.rss_, rel=1e-9)
    np.testing.assert_allclose(fine.curves_, resampled(coarse.curves_, GRID, finer), atol=1e-4)
    plain = ex.ArchetypalAnalysis(3, random_state=0).fit(refined)
    assert np.abs(plain.archetypes_ - fine.curves_).max() > 0.1


def test_the_loss_is_the_integral_of_the_squared_residual():
    grid, dense = GRID**2, np.linspace(0, 1, 20_001)
    X = curves(grid)

    model = fit(X, grid=grid)

    squares = resampled(model.residuals(X), grid, dense) ** 2
    assert model.rss_ == pytest.approx(np.trapezoid(squares, dense).sum(), rel=1e-5)


def test_the_grid_may_come_from_the_column_names_in_any_order():
    grid, order = 400 + 300 * GRID**2, np.random.default_rng(0).permutation(21)
    X = curves(GRID)
    given = fit(X, grid=grid)

    named = fit(pd.DataFrame(X, columns=[str(t) for t in grid]).iloc[:, order])

    np.testing.assert_allclose(named.grid_, grid)
    assert named.rss_ == pytest.approx(given.rss_)
    assert np.abs(named.curves_[:, None] - given.curves_).max(axis=2).min(axis=0).max() < 1e-2


def test_coefficients_in_a_basis_give_the_archetypes_of_their_curves():
    grid = np.linspace(0, 1, 200)
    basis = BSpline.design_matrix(grid, np.r_[0, 0, 0, 0, 0.1, 0.2, 0.6, 1, 1, 1, 1], 3).toarray()
    coefficients = np.random.default_rng(0).normal(size=(80, 7))
    gram = np.trapezoid(basis[:, :, None] * basis[:, None], grid, axis=0)
    on_grid = fit(coefficients @ basis.T, grid=grid)

    by_basis, by_gram = fit(coefficients, grid=grid, basis=basis), fit(coefficients, gram=gram)

    assert by_basis.rss_ == pytest.approx(on_grid.rss_, rel=1e-5)
    np.testing.assert_allclose(by_basis.curves_, on_grid.curves_, atol=0.02)
    assert by_gram.rss_ == pytest.approx(on_grid.rss_, rel=5e-3)
    assert not hasattr(by_gram, "curves_")


def test_curves_are_placed_by_the_part_that_was_observed():
    X = curves(GRID)
    model = fit(X, grid=GRID)
    shares = np.array([[0.2, 0.3, 0.5]] * 2)
    partial = model.inverse_transform(shares)
    partial[0, ::2] = partial[1, 10:] = np.nan

    np.testing.assert_allclose(model.transform(partial), shares, atol=1e-8)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    assert fit(X, grid=GRID).r2_ == pytest.approx(model.r2_, abs=0.02)


def test_delta_stretches_the_hull_about_the_mean_curve():
    X = curves(GRID) + 5

    model = fit(X, delta=0.3)

    mean = X.mean(axis=0)
    np.testing.assert_allclose(model.curves_, mean + model.coefficients_ @ (X - mean), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": GRID[1:]}, "grid must be 21 finite numbers"),
        ({"grid": GRID.round(1)}, "holds 0 twice"),
        ({"gram": -np.eye(21)}, "gram is not positive definite"),
        ({"gram": np.eye(3)}, "gram must be a 21×21"),
        ({"gram": np.eye(21), "grid": GRID}, "pass basis too"),
        ({"basis": np.eye(4)}, "basis must hold"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(curves(GRID), **options)


def test_sparse_curves_far_from_zero_lose_no_digits():
    X = curves(GRID)

    assert fit(sparse.csr_array(X + 1e8)).r2_ == pytest.approx(fit(X).r2_, abs=1e-5)


def test_r2_with_gaps_is_the_score_of_the_same_curves():
    X = curves(GRID)
    X[np.random.default_rng(0).random(X.shape) < 0.4] = np.nan

    model = fit(X)

    assert model.r2_ == pytest.approx(model.score(X), abs=1e-9)
