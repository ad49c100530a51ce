import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel
from sklearn.model_selection import cross_val_score

import extremal as ex

IRIS = load_iris().data


def fit(X, k=3, **options):
    return ex.KernelArchetypes(k, random_state=0, **options).fit(X)


def ring_and_core(n_ring=120, n_core=80, seed=0):
    rng = np.random.default_rng(seed)
    radii = np.concatenate([rng.uniform(1, 1.12, n_ring), 0.15 * np.sqrt(rng.random(n_core))])
    angles = rng.uniform(0, 2 * np.pi, len(radii))
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def assert_exact_projection(model, X, new, kernel):
    B, S = model.coefficients_.toarray(), model.transform(new)
    if model.delta:
        B -= model.delta / len(X)
    G, C = B @ kernel(X, X) @ B.T, kernel(new, X) @ B.T
    gradient = S @ G - C
    losses = np.diag(kernel(new, new)) + np.sum(S * (gradient - C), axis=1)
    assert (np.sum(gradient * S, axis=1) - gradient.min(axis=1)).max() < 1e-8 * G.max()
    np.testing.assert_allclose(model.residual_norms(new) ** 2, losses, atol=1e-7 * G.max())


@pytest.mark.parametrize("options", [{"kernel": "laplace", "bandwidth": 0.35}, {}, {"rank": 40}])
def test_the_core_gets_its_own_archetype(options):
    model = fit(ring_and_core(), 7, **options)

    in_core = (model.nearest_rows_ >= 120).all(axis=1)
    assert in_core.any()
    assert model.summary().tables["Nearest rows"][1].tolist() == model.nearest_rows_[:, 0].tolist()
    assert (model.nearest_rows_[~in_core] < 120).all()
    assert model.compositions_[120:, in_core].sum(axis=1).mean() > 0.9
    assert model.compositions_[:120, in_core].sum(axis=1).mean() < 0.15


def test_a_linear_kernel_is_the_plain_fit_however_it_is_given():
    plain = ex.ArchetypalAnalysis(3, random_state=0).fit(IRIS)

    linear = fit(IRIS, kernel="linear")

    np.testing.assert_array_equal(linear.archetypes_, plain.archetypes_)
    np.testing.assert_array_equal(linear.residuals(IRIS), plain.residuals(IRIS))
    for model in fit(IRIS, kernel=lambda X, Y: X @ Y.T), fit(IRIS @ IRIS.T, kernel="precomputed"):
        assert model.rss_ == pytest.approx(24.8726, abs=1e-3)
        assert model.r2_ == pytest.approx(plain.r2_)
        assert model.rank_ == 4


@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ({"bandwidth": 2.0}, lambda X, Y: rbf_kernel(X, Y, 1 / 8)),
        ({"bandwidth": 2.0, "delta": 0.2}, lambda X, Y: rbf_kernel(X, Y, 1 / 8)),
        ({"bandwidth": 2.0, "rank": 10}, lambda X, Y: rbf_kernel(X, Y, 1 / 8)),
        ({"kernel": "laplace", "bandwidth": 4.0}, lambda X, Y: laplacian_kernel(X, Y, 1 / 4)),
        ({"kernel": "polynomial"}, polynomial_kernel),
        ({"kernel": rbf_kernel}, rbf_kernel),
    ],
)
def test_new_rows_are_projected_exactly_under_the_true_kernel(options, kernel):
    model = fit(IRIS[::2], **options)

    assert_exact_projection(model, IRIS[::2], IRIS[1::2], kernel)
    assert model.rss_ == pytest.approx(np.sum(model.residual_norms(IRIS[::2]) ** 2))


def test_no_row_can_improve_an_exact_fit():
    model, K = fit(IRIS, 4, bandwidth=1.0, tol=1e-13), rbf_kernel(IRIS, gamma=0.5)

    S, B = model.compositions_, model.coefficients_.toarray()
    gradient = S.T @ (S @ B @ K - K)
    assert (np.sum(gradient * B, axis=1) - gradient.min(axis=1)).max() < 1e-4
    assert model.r2_ == pytest.approx(1 - model.rss_ / (np.trace(K) - K.sum() / len(K)))
    distances = np.diag(K) - 2 * B @ K
    np.testing.assert_allclose(
        np.take_along_axis(distances, model.nearest_rows_, 1), np.sort(distances)[:, :5], atol=1e-9
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_precomputed_kernel_gives_the_same_fit_and_projection(dtype):
    train, new = IRIS[::2], IRIS[1::2]
    named = fit(train, bandwidth=np.sqrt(2))

    given = fit(rbf_kernel(train).astype(dtype), kernel="precomputed")

    assert given.rss_ == pytest.approx(named.rss_, rel=1e-3)
    order = (named.compositions_.T @ given.compositions_).argmax(axis=1)
    placed = given.transform(rbf_kernel(new, train))[:, order]
    np.testing.assert_allclose(placed, named.transform(new), atol=5e-3)
    mixed = IRIS[np.arange(150) * 7 % 150]
    scores = cross_val_score(given, rbf_kernel(mixed), cv=2)
    np.testing.assert_allclose(scores, cross_val_score(named, mixed, cv=2), atol=1e-4)


def test_the_chosen_bandwidth_follows_the_units_and_ignores_the_origin():
    model, moved = fit(IRIS), fit(1e-6 * (IRIS + 1e6))

    assert moved.bandwidth_ == pytest.approx(1e-6 * model.bandwidth_, rel=1e-6)
    assert moved.rss_ == pytest.approx(model.rss_, rel=1e-5)
    # Pairs lie 1 apart within a group and about 10 apart between the groups.
    assert fit([[0, 0], [0, 1], [10, 0], [10, 1]], 2).bandwidth_ == pytest.approx(0.75 * 5.5)


def test_a_low_rank_fit_is_nearly_exact_and_needs_no_square_matrix():
    X = ring_and_core(600, 400)
    exact, low = fit(X, 7), fit(X, 7, rank=60)
    many = ring_and_core(12_000, 8_000)

    tracemalloc.start()
    large = fit(many, 7, bandwidth=exact.bandwidth_)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert low.rank_ <= 60
    assert low.rss_ == pytest.approx(exact.rss_, rel=0.01)
    assert large.r2_ == pytest.approx(exact.r2_, abs=0.02)
    assert peak < 8 * len(many) ** 2 / 30


def test_a_robust_fit_disowns_far_rows():
    X = np.vstack([IRIS, IRIS[:4] + 30])

    model = fit(X, kernel="polynomial", degree=2, robust=True)

    assert model.robust_weights_[150:].max() == 0
    assert model.coefficients_[:, 150:].sum() == 0
    assert fit(X, kernel="polynomial", degree=2).coefficients_[:, 150:].sum() > 0.9


def test_a_kernel_function_is_held_only_as_the_parameter():
    model = fit(IRIS, kernel=lambda X, Y: rbf_kernel(X, Y))

    with pytest.raises(ValueError, match="Give it again"):
        model.set_params(kernel=None).transform(IRIS)
    placed = model.set_params(kernel=rbf_kernel).transform(IRIS)

    np.testing.assert_allclose(placed, model.compositions_, atol=1e-7)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (1 - rbf_kernel(IRIS), {"kernel": "precomputed"}, "not positive semidefinite"),
        (rbf_kernel(IRIS) - 0.01 * np.eye(150), {"kernel": "precomputed"}, "eigenvalue -0.01"),
        (IRIS, {"kernel": lambda X, Y: np.tanh(X @ Y.T / 50), "rank": 20}, "semidefinite"),
        (np.triu(rbf_kernel(IRIS)), {"kernel": "precomputed"}, "not symmetric: row"),
        (IRIS, {"kernel": "precomputed"}, "square"),
        (IRIS, {"kernel": lambda X, Y: 1.0}, "must return"),
        (IRIS, {"kernel": "sigmoid"}, "kernel must be one of"),
        (IRIS, {"bandwidth": 0}, "bandwidth"),
        (IRIS, {"kernel": "polynomial", "coef0": -1}, "coef0"),
        (IRIS, {"kernel": "polynomial", "degree": 200}, "overflows"),
        (np.where(IRIS == 7.9, np.nan, IRIS), {}, "row 131, column 0"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        fit(X, **options)


def test_there_is_no_reconstruction():
    model = fit(IRIS)

    for call in (model.residuals, model.inverse_transform):
        with pytest.raises(ValueError, match="no reconstruction"):
            call(IRIS)


@pytest.mark.parametrize("kernel", ["rbf", "laplace"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_how_far_out_a_wild_row_lies_changes_nothing(kernel, form):
    near, far = (form(np.vstack([IRIS, np.full(4, code)])) for code in (999.0, 999_999_999.0))

    expected, model = fit(near, kernel=kernel), fit(far, kernel=kernel)

    assert model.bandwidth_ == pytest.approx(expected.bandwidth_)
    assert model.rss_ == pytest.approx(expected.rss_, rel=1e-6)
    np.testing.assert_allclose(model.transform(far), model.compositions_, atol=1e-6)


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (IRIS * 1e-12, {"kernel": "polynomial"}),
        (IRIS + 1e8, {"kernel": "polynomial"}),
        (IRIS, {"bandwidth": 1e7}),
    ],
)
def test_a_kernel_that_is_constant_to_rounding_is_refused(X, options):
    with pytest.raises(ValueError, match="cannot tell the rows apart"):
        fit(X, **options)


def test_the_laplace_kernel_takes_sparse_rows_with_long_indices():
    X = 1.0 * np.random.default_rng(0).poisson(1, (30, 5))
    thin = sparse.csr_array((X[X > 0], np.nonzero(X)), X.shape)
    model = ex.KernelArchetypes(3, kernel="laplace", random_state=0)

    assert model.fit(thin).r2_ == pytest.approx(model.fit(X).r2_, rel=1e-4)
