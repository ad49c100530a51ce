"""The plain fit: known optima, optimality conditions and edge cases."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import nnls
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from extremal import ArchetypalAnalysis

IRIS = load_iris().data


def mixtures(n, p, k, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    corners = rng.normal(size=(k, p))
    return rng.dirichlet(np.full(k, 0.5), n) @ corners + noise * rng.normal(size=(n, p))


def fit(X, k=3, **options):
    return ArchetypalAnalysis(k, random_state=0, **options).fit(X)


def expected_failures(estimator):
    reason = "random starts differ between weighted and repeated rows; tested from a fixed init"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [ArchetypalAnalysis(), ArchetypalAnalysis(2, scale=True, robust=True)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(5))
def test_iris_reaches_the_known_optimum(seed):
    model = ArchetypalAnalysis(3, scale=True, random_state=seed).fit(IRIS)

    assert model.rss_ == pytest.approx(45.6315, abs=1e-3)
    assert model.r2_ == pytest.approx(0.92344, abs=1e-5)
    expected = [
        [4.651, 2.209, 1.965, 0.512],
        [5.241, 4.119, 1.48, 0.143],
        [7.233, 2.998, 6.523, 2.38],
    ]
    np.testing.assert_allclose(model.archetypes_, expected, atol=2e-3)
    placed = model.transform([[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.2, 2.3]])
    np.testing.assert_allclose(placed, [[0.318, 0.682, 0], [0.117, 0.067, 0.815]], atol=2e-3)
    unscaled = ArchetypalAnalysis(3, random_state=seed).fit(IRIS)
    assert unscaled.rss_ == pytest.approx(24.8726, abs=1e-3)


@pytest.mark.parametrize(
    ("n", "p", "k"), [(300, 6, 4), (200, 2, 6), (30, 400, 4), (20_000, 12, 5), (3000, 300, 3)]
)
def test_a_fit_satisfies_the_optimality_conditions(n, p, k):
    X = mixtures(n, p, k)

    model = fit(X, k, tol=1e-9, max_iter=5000)

    S, B, Z = model.compositions_, model.coefficients_.toarray(), model.archetypes_
    for weights in (S, B):
        assert weights.min() >= 0
        np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(B @ X, Z, atol=1e-12)
    np.testing.assert_array_equal(model.transform(X), S)
    residuals = X - S @ Z
    assert model.rss_ == pytest.approx(np.sum(residuals**2))
    assert model.r2_ == pytest.approx(1 - model.rss_ / np.sum((X - X.mean(axis=0)) ** 2))
    assert model.score(X) == pytest.approx(model.r2_)
    np.testing.assert_allclose(model.residuals(X), residuals, atol=1e-12)
    np.testing.assert_allclose(model.residual_norms_, np.linalg.norm(residuals, axis=1), atol=1e-5)
    # Duality gaps: no corner improves a row, and no row improves an archetype.
    in_S, in_B = residuals @ Z.T, S.T @ residuals @ X.T
    assert (in_S.max(axis=1) - (in_S * S).sum(axis=1)).max() < 1e-9
    assert (in_B.max(axis=1) - (in_B * B).sum(axis=1)).sum() < 2e-3 * model.rss_
    assert np.all(np.diff(model.history_["loss"]) <= 0)
    assert len(model.history_) == model.n_iter_ + 1


@pytest.mark.parametrize(("k", "p"), [(2, 1), (5, 9), (12, 3), (40, 60), (70, 8)])
def test_projection_agrees_with_another_solver(k, p):
    rng = np.random.default_rng(k)
    Z, X = rng.normal(size=(k, p)), rng.normal(size=(150, p))

    S = ArchetypalAnalysis.from_archetypes(Z).transform(X)

    for x, s in zip(X, S, strict=True):
        weights = nnls(np.vstack([(Z - x).T, np.ones(k)]), np.eye(p + 1)[p])[0]
        np.testing.assert_allclose(s @ Z, weights / weights.sum() @ Z, atol=1e-9)


def test_one_far_archetype_does_not_blur_the_others():
    Z = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [3e8, 2e8, 9e8]])
    S = np.pad(np.random.default_rng(0).dirichlet(np.ones(3), 50), [(0, 0), (0, 1)])

    np.testing.assert_allclose(ArchetypalAnalysis.from_archetypes(Z).transform(S @ Z), S, atol=1e-7)


def test_a_rows_composition_does_not_depend_on_its_batch():
    # On a grid, with more archetypes than p + 1, ties are everywhere.
    grid = np.array([[x, y] for x in range(7) for y in range(7)]) * 0.1
    model = fit(grid, 4)

    together = model.transform(np.tile(grid, (30, 1)))

    alone = np.vstack([model.transform(row[None]) for row in grid])
    np.testing.assert_allclose(together, np.tile(alone, (30, 1)), atol=1e-9)


@pytest.mark.parametrize("shape", [(400, 5), (9000, 5), (25, 200)])
@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e8), (1e-100, 0)])
def test_units_and_offset_do_not_matter(shape, factor, offset):
    X = mixtures(*shape, 3)

    plain, moved = fit(X), fit(X * factor + offset)

    np.testing.assert_allclose((moved.archetypes_ - offset) / factor, plain.archetypes_, atol=1e-5)
    assert moved.r2_ == pytest.approx(plain.r2_, abs=1e-7)


def read_only(X):
    X = X.astype(float)
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "layout",
    [
        np.int16,
        np.float32,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        read_only,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Int64"),
        pl.DataFrame,
        sparse.csc_matrix,
        sparse.coo_array,
    ],
)
@pytest.mark.parametrize("scale", [False, True])
def test_the_layout_of_the_input_does_not_matter(layout, scale):
    X = np.round(10 * IRIS)
    given = layout(X.copy())

    model = fit(given, scale=scale)

    np.testing.assert_allclose(model.archetypes_, fit(X, scale=scale).archetypes_, atol=1e-6)
    np.testing.assert_allclose(model.transform(given), model.compositions_, atol=1e-9)
    np.testing.assert_array_equal(given.toarray() if sparse.issparse(given) else given, X)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("value", [0.0, 0.1, 1e20])
def test_a_constant_column_is_carried_through(scale, value):
    model = fit(np.column_stack([IRIS, np.full(150, value)]), scale=scale)

    assert np.all(model.archetypes_[:, 4] == value)
    np.testing.assert_allclose(model.archetypes_[:, :4], fit(IRIS, scale=scale).archetypes_)


def test_a_tiny_column_counts_when_scaled():
    units = np.array([1, 1e-14, 1, 1e9])

    model = fit(IRIS * units, scale=True)

    np.testing.assert_allclose(model.archetypes_ / units, fit(IRIS, scale=True).archetypes_)


def test_divisors_equal_dividing_the_columns():
    divisors = np.array([1.0, 0.2, 5.0, 2.0])

    model, divided = fit(IRIS, scale=divisors), fit(IRIS / divisors)

    np.testing.assert_allclose(model.archetypes_, divided.archetypes_ * divisors)
    assert model.rss_ == pytest.approx(divided.rss_)


def test_one_archetype_is_the_mean():
    model = fit(IRIS, 1)

    np.testing.assert_allclose(model.archetypes_, [IRIS.mean(axis=0)])
    np.testing.assert_allclose(model.coefficients_ @ IRIS, model.archetypes_)
    assert model.r2_ == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("repeats", [1, 3, 4000])
def test_as_many_archetypes_as_distinct_rows_gives_those_rows(repeats):
    corners = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0], [2, 2, 2.0]])

    model = fit(np.repeat(corners, [repeats, 1, repeats, 1, 1], axis=0), 5)

    np.testing.assert_allclose(model.archetypes_, corners, atol=1e-6)


def test_identical_rows_have_one_archetype():
    model = fit(np.full((5, 2), 3.0), 1)

    np.testing.assert_array_equal(model.archetypes_, [[3, 3]])
    assert model.rss_ == 0


def test_frames_are_matched_by_column_name():
    frame = pd.DataFrame(IRIS, columns=list("abcd"))
    model = fit(frame).rename({"A1": "small"}).set_output(transform="pandas")
    shuffled = frame[list("dbca")].assign(note="text")

    placed = model.transform(shuffled)

    assert list(placed.columns) == ["small", "A2", "A3"]
    np.testing.assert_allclose(placed, model.compositions_)
    np.testing.assert_allclose(model.transform(pl.from_pandas(shuffled)), model.compositions_)
    fitted = model.inverse_transform(placed[["A3", "small", "A2"]])
    np.testing.assert_allclose(fitted, model.compositions_ @ model.archetypes_)
    with pytest.raises(ValueError, match=r"lack columns.*'c'"):
        model.transform(frame.drop(columns="c"))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.tile([[1, 2], [3, 4]], (9, 1)), {}, "2 distinct row.*Set n_archetypes to 2"),
        ([[1, 2], [3, np.inf], [5, 1]], {}, "infinity in row 1, column 1"),
        (pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")}), {}, "text .* column 'b'"),
        (pl.DataFrame({"a": [1, 2, 3], "b": list("xyz")}), {}, "text .* column 'b'"),
        ([[1, "x"], [2, 3], [4, 5]], {}, "text .* column 1"),
        (np.empty((0, 3)), {}, "empty"),
        (IRIS * 1e200, {}, "too large"),
        (IRIS * 1e-200, {}, "smaller units"),
        (IRIS, {"n_archetypes": 2.5}, "n_archetypes must be a whole number"),
        (IRIS, {"scale": [1, 2]}, "4 positive divisors"),
        (IRIS, {"scale": "yes"}, "scale must be"),
        (IRIS, {"init": "best"}, "init must be one of"),
        (IRIS, {"init": IRIS[:2]}, "init must give 3 archetypes"),
        (IRIS, {"tol": -1}, "tol must be"),
        (IRIS, {"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        ArchetypalAnalysis(**options).fit(X)


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 0}])
@pytest.mark.parametrize("n", [200, 30_000])
def test_a_limit_warns_and_still_gives_a_valid_model(limit, n):
    X = mixtures(n, 6, 4)

    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        model = fit(X, 4, tol=1e-9, **limit)

    assert not model.converged_
    assert model.rss_ == pytest.approx(np.sum((X - model.compositions_ @ model.archetypes_) ** 2))


def test_a_target_r2_ends_the_fit_early():
    early = fit(IRIS, scale=True, target_r2=0.9)

    assert early.converged_
    assert early.r2_ >= 0.9
    assert early.n_iter_ < fit(IRIS, scale=True).n_iter_


def test_progress_goes_to_stderr_when_asked(capsys):
    fit(IRIS, verbose=True)

    printed = capsys.readouterr()
    assert printed.out == ""
    assert "iteration" in printed.err


@pytest.mark.parametrize("seed", range(6))
def test_no_archetype_is_left_idle_inside_the_others(seed):
    X = mixtures(250, 2, 3, noise=0.03, seed=seed)

    losses = [ArchetypalAnalysis(k, random_state=seed).fit(X).rss_ for k in (4, 5, 6)]

    assert losses[0] > 1.05 * losses[1] > 1.05**2 * losses[2]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0, 0.003])
def test_a_type_of_one_row_among_thousands_is_found(seed, noise):
    X = noise * np.random.default_rng(0).normal(size=(5000, 3))
    X[:2500, 0] += 1
    X[4000, 1] += 1

    model = ArchetypalAnalysis(3, random_state=seed).fit(X)

    assert model.residual_norms_[4000] < 0.1


def test_columns_named_by_numbers_are_matched_by_name_too():
    frame = pd.DataFrame(IRIS, columns=[400, 410.5, "red", 2020])
    model = fit(frame)

    np.testing.assert_allclose(model.transform(frame.iloc[:, ::-1]), model.compositions_)
    assert list(model.feature_names_in_) == ["400", "410.5", "red", "2020"]


@pytest.mark.filterwarnings("ignore::extremal.DegenerateArchetypesWarning")
@pytest.mark.parametrize("k", [2, 3, 5])
def test_an_exact_fit_converges(k):
    for seed in range(8):
        model = ArchetypalAnalysis(k, random_state=seed).fit(IRIS[:, :1])

        np.testing.assert_allclose(model.archetypes_[[0, -1], 0], [4.3, 7.9], atol=1e-5)


def test_archetypes_of_wide_noise_are_means_of_very_many_rows(monkeypatch):
    X = np.random.default_rng(0).normal(size=(900, 500))
    exact = fit(X, 2, init=X[:2])
    monkeypatch.setattr("extremal.archetypes.solvers.pooled._WIDEST", 100)

    blended = fit(X, 2, init=X[:2])

    assert blended.coefficients_.nnz > 2 * 150
    np.testing.assert_allclose(blended.coefficients_ @ X, blended.archetypes_, atol=1e-12)
    assert blended.rss_ == pytest.approx(blended.history_["loss"].iloc[-1], rel=1e-4)
    assert blended.rss_ == pytest.approx(exact.rss_, rel=3e-4)


def test_more_archetypes_than_memory_allows_are_refused_at_once():
    with pytest.raises(ValueError, match=r"500,000 archetypes would need .* TB"):
        fit(np.arange(600_000.0)[:, None], 500_000)
