"""What a fit reports, the scoring of other loadings, the path, and scikit-learn's contract."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from extremal import SparsePCA, score_loadings, sparsity_path


@pytest.fixture(scope="module")
def model(mtcars):
    return SparsePCA(3, [3, 5, 4], random_state=0).fit(mtcars)


@parametrize_with_checks([SparsePCA(effort=0.1)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_the_variances_are_those_of_the_scores(model, mtcars):
    scores = model.transform(mtcars)
    moments = np.cov(scores.T)
    unpredicted = np.linalg.qr(scores)[1].diagonal() ** 2 / 31

    assert model.explained_variance_ == pytest.approx(moments.diagonal())
    assert model.cumulative_variance_ratio_ == pytest.approx(moments.diagonal().cumsum() / 11)
    assert model.adjusted_variance_ratio_ == pytest.approx(unpredicted / 11)
    assert model.correlation_violations_ == pytest.approx(np.abs(moments) * (1 - np.eye(3)) / 11)
    assert model.orthogonality_violations_ == pytest.approx(np.zeros((3, 3)))
    assert model.score(mtcars) == pytest.approx(moments.trace() / 11)
    assert model.variance_table_["share"].tolist() == model.explained_variance_ratio_.tolist()


def test_inverse_transform_is_the_regression_on_the_scores(model, mtcars):
    scores = model.transform(mtcars)
    design = np.column_stack([np.ones(32), scores])

    rebuilt = model.inverse_transform(scores)

    np.testing.assert_allclose(rebuilt, design @ np.linalg.lstsq(design, mtcars)[0], atol=1e-9)
    np.testing.assert_allclose(model.transform(rebuilt), scores, atol=1e-10)
    with pytest.raises(ValueError, match="there are 3 components"):
        model.inverse_transform(scores[:, :2])


def test_frames_come_out_with_names(mtcars):
    scores = SparsePCA(random_state=0).set_output(transform="pandas").fit_transform(mtcars)

    assert scores.columns.tolist() == ["PC1", "PC2"]
    assert scores.index.equals(mtcars.index)


@pytest.mark.parametrize(("p", "count"), [(2, 2), (9, 3), (10, 4)])
def test_the_default_count_is_the_root_of_p_rounded_up(factors, p, count):
    assert SparsePCA(random_state=0).fit(factors(20, p)).n_nonzero_.tolist() == [count, count]


def test_the_summary_names_only_the_variables_in_use(mtcars):
    text = repr(SparsePCA(2, 4, random_state=0).fit(mtcars).summary())

    assert "60.44%" in text
    assert "qsec" in text
    assert "drat" not in text


def test_scores_of_loadings_worked_by_hand():
    Sigma = [[2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, 1.0]]
    loadings = [[1, 0, 0], [1, 1, 0], [0, 0, 0]]

    scores = score_loadings(loadings, Sigma, covariance=True)
    other = score_loadings(loadings, Sigma, covariance=True, constraint="uncorrelated")

    assert scores.explained_variance == pytest.approx([2, 3, 0])
    assert scores.adjusted_variance == pytest.approx([2, 0.75, 0])
    assert scores.fve == pytest.approx(1)
    assert scores.n_nonzero.tolist() == [1, 2, 0]
    assert (scores.violation, other.violation) == pytest.approx((2 + 1, 2 + 3 / 5))


def test_loadings_are_matched_by_name_in_either_orientation(model, mtcars):
    used = model.loadings_[model.loadings_.any(axis=1)].iloc[::-1]
    for loadings in (model.components_, used, used.T):
        scores = score_loadings(loadings, mtcars)
        assert scores.explained_variance == pytest.approx(model.explained_variance_)
    assert score_loadings(pd.Series({"hp": 1.0}), mtcars).fve == pytest.approx(1 / 11)
    with pytest.raises(ValueError, match="'power', which is not among"):
        score_loadings(pd.Series({"hp": 1.0, "power": 1.0}), mtcars)
    with pytest.raises(ValueError, match="transpose"):
        score_loadings(model.components_.T, mtcars)


@pytest.mark.parametrize("p", [3, 8])
def test_a_fit_without_names_scores_its_own_frame(factors, p):
    X = factors(20, p)
    model = SparsePCA(3, 2, random_state=0).fit(X)
    for loadings in (model.loadings_, model.loadings_.T, pd.DataFrame(model.components_)):
        scores = score_loadings(loadings, X)
        assert scores.explained_variance == pytest.approx(model.explained_variance_)


def test_the_path_rises_to_pca(mtcars):
    path = sparsity_path(SparsePCA(2, random_state=0), mtcars, range(11, 0, -1))

    table = path.table
    assert table.index.tolist() == list(range(1, 12))
    assert table["share"].is_monotonic_increasing
    assert (table["upper_bound"] >= table["share"]).all()
    assert table["share"][[1, 4]].tolist() == pytest.approx([2 / 11, 0.6043866])
    assert path.pca_share == pytest.approx(np.linalg.eigvalsh(mtcars.corr())[-2:].sum() / 11)
    assert table["share_of_pca"][11] == pytest.approx(1)
    assert path[4].n_nonzero == 4
    assert path[4].transform(mtcars).shape == (32, 2)


def test_a_hurried_path_through_wide_data_never_falls():
    X = np.random.default_rng(0).normal(size=(20, 700))
    path = sparsity_path(SparsePCA(3, effort=0.1, random_state=0), X, range(8, 14))
    assert path.table["share"].is_monotonic_increasing


def test_the_path_leaves_a_gap_at_an_infeasible_count(mtcars):
    estimator = SparsePCA(2, constraint="uncorrelated", random_state=0)

    path = sparsity_path(estimator, mtcars.corr(), [1, 3], covariance=True)

    assert path.table["share"].isna().tolist() == [True, False]
    with pytest.raises(KeyError, match=r"Choose from \[3\]"):
        path[1]
    with pytest.raises(ValueError, match="least violation"):
        sparsity_path(estimator, mtcars, [1])
    with pytest.raises(ValueError, match="must list counts"):
        sparsity_path(estimator, mtcars, 4)
