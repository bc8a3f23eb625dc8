"""Rankings, and the ridge on their top features."""

import numpy as np
import pytest
from sklearn.base import clone

from distreg import L21, RLRSS, RSR, GroupLasso, Ridge, Search

SUPERVISED = [GroupLasso, L21, RLRSS]
PLANTED = [3, 11, 17, 26]


def planted(n=120, d=30):
    """Two features raise all scores and two lower them, in order of falling effect."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    signal = X[:, PLANTED] @ [2.0, -1.5, 1.1, -0.7]
    return X, signal[:, None] + rng.standard_normal((n, 3))


def clustered(n=150, sizes=(6, 6, 6), noise=0.3):
    """Groups of near copies; the first of each group is its noise-free source."""
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((n, len(sizes)))
    X = np.repeat(sources, sizes, axis=1) + noise * rng.standard_normal((n, sum(sizes)))
    X[:, np.cumsum(sizes) - sizes] = sources
    return X / X.std(axis=0), sources


@pytest.mark.parametrize("model", SUPERVISED)
@pytest.mark.parametrize("d", [30, 1000])
def test_recovers_planted_features_of_either_sign(model, d):
    X, Y = planted(d=d)
    fitted = model(strength=0.15, top_k=4).fit(X, Y)
    assert fitted.ranking_[:4].tolist() == PLANTED
    assert np.flatnonzero(fitted.support_).tolist() == PLANTED
    assert (np.sign(fitted.weights_[PLANTED]).T == [1, -1, 1, -1]).all()


@pytest.mark.parametrize("model", SUPERVISED)
def test_zero_rows_rank_by_nearness_to_entering(model):
    X, Y = planted(n=1000)
    assert model(strength=1).fit(X, Y).ranking_[0] == PLANTED[0]
    sparse = model(strength=0.8).fit(X, Y)
    assert 0 < sparse.support_.sum() < 3
    assert sparse.ranking_[:3].tolist() == PLANTED[:3]
    reversed_ranking = clone(sparse).fit(X[:, ::-1], Y).ranking_
    np.testing.assert_array_equal(29 - reversed_ranking, sparse.ranking_)


@pytest.mark.parametrize(("top_k", "used"), [(5, 5), (99, 30)])
def test_top_k_predicts_by_ridge_on_the_best_features(top_k, used):
    X, Y = planted()
    fitted = L21(strength=0.3, top_k=top_k, ridge_alpha=0.5).fit(X, Y)
    best = fitted.ranking_[:used]
    assert fitted.support_.sum() == used
    expected = Ridge(0.5).fit(X[:, best], Y).predict(X[:, best])
    np.testing.assert_allclose(fitted.predict(X), expected, atol=1e-12)
    np.testing.assert_array_equal(fitted.weights_, L21(strength=0.3).fit(X, Y).coef_.T)


def test_one_ranking_serves_every_k_and_ridge_alpha():
    solved = []

    class Counting(GroupLasso):
        def solve_folds(self, folds, settings):
            solved.extend(settings)
            return super().solve_folds(folds, settings)

    X, Y = planted()
    settings = [{"top_k": k, "ridge_alpha": a} for k in (None, 2, 5) for a in (0.1, 1)]
    predictions = Counting().predict_path(X, Y, X, settings).predictions
    assert len(solved) == 1
    assert len(np.unique(predictions[:, 0, 0])) == 5


@pytest.mark.parametrize("sizes", [(6, 6, 6), (60, 60, 60)])
def test_rsr_picks_one_source_from_each_group_without_seeing_the_targets(sizes):
    X, Y = clustered(sizes=sizes)
    fitted = RSR(top_k=3).fit(X, Y)
    assert sorted(fitted.ranking_[:3]) == [0, sizes[0], 2 * sizes[0]]
    assert fitted.weights_.shape == (sum(sizes), sum(sizes))
    np.testing.assert_array_equal(RSR(top_k=3).fit(X, Y[::-1, 0]).ranking_, fitted.ranking_)


@pytest.mark.filterwarnings("ignore::distreg.search.estimator.EdgeWarning")
@pytest.mark.parametrize("constant_columns", [0, 2])
def test_a_ranking_of_all_ties_is_passed_over(constant_columns):
    X, Y = clustered()
    X = np.hstack([X, np.ones((len(X), constant_columns))])
    with pytest.warns(UserWarning, match="All features tie"):
        tied = RSR(strength=0.01, top_k=3).fit(X, Y)
    np.testing.assert_allclose(tied.weights_[:18, :18], np.eye(18), atol=1e-4)
    settings = [{"strength": 0.01}, {"strength": 0.7}, {"strength": 0.01, "top_k": 18}]
    predictions = RSR(top_k=3).predict_path(X, Y, X, settings).predictions
    assert np.isnan(predictions).all(axis=(1, 2)).tolist() == [True, False, False]
    search = Search(RSR(top_k=3), {"strength": [0.01, 0.5, 1]}).fit(X, Y)
    assert search.best_params_["strength"] > 0.01


@pytest.mark.parametrize("seed", range(4))
def test_rsr_either_ties_or_clearly_does_not_along_its_path(seed):
    """The solver's tolerance must not pass for a ranking where the optimum is the identity."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((80, 12)) + rng.standard_normal((80, 1))
    settings = [{"strength": strength} for strength in np.geomspace(1e-4, 0.9, 25)]
    passed_over = [
        np.isnan(RSR(top_k=3, tol=tol).predict_path(X, X[:, :1], X[:1], settings).predictions)
        for tol in (RSR().tol, 1e-9)
    ]
    assert 0 < passed_over[1].sum() < len(settings)
    np.testing.assert_array_equal(*passed_over)
