import tracemalloc

import numpy as np
import pytest
from sklearn import kernel_ridge
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.cases import raw, simulate
from distreg import MMR, OKL, RFM, DistregError, GaussianProcess, KernelRidge, Search, TraceNorm
from distreg.models.base import FoldArrays
from distreg.solvers.kernel.feature_transforms import apply_transform, learn_transform
from tests.models.kernel_references import (
    kernel_matrix,
    kernel_root,
    most_probable_process,
    rfm_metric,
)

X, Y = simulate(150, 6, 3)
NEW = simulate(300, 6, 3, seed=1)[0]
both_models = pytest.mark.parametrize("model", [KernelRidge, MMR])


@pytest.mark.parametrize("kernel", ["rbf", "exponential", "laplacian", "linear"])
def test_kernel_ridge_agrees_with_scikit_learn(kernel):
    model = KernelRidge(bandwidth=0.7, kernel=kernel)
    alphas = np.geomspace(10, 1e-5, 7)
    path = model.predict_path(X, Y, NEW, [{"alpha": alpha} for alpha in alphas])
    for alpha, predicted in zip(alphas, path.predictions, strict=True):
        peer = kernel_ridge.KernelRidge(150 * alpha, kernel="precomputed")
        peer.fit(kernel_matrix(model, X), Y - Y.mean(axis=0))
        expected = peer.predict(kernel_matrix(model, X, NEW)) + Y.mean(axis=0)
        np.testing.assert_allclose(predicted, expected, atol=1e-8)
        model.set_params(alpha=alpha).fit(X, Y)
        np.testing.assert_allclose(model.predict(NEW), expected, atol=1e-8)


@both_models
@pytest.mark.parametrize("kernel", ["rbf", "exponential", "laplacian"])
def test_the_features_origin_and_unit_do_not_matter(model, kernel):
    moved = model(kernel=kernel).fit(1e3 * X + 1e9, Y).predict(1e3 * NEW + 1e9)
    np.testing.assert_allclose(moved, model(kernel=kernel).fit(X, Y).predict(NEW), atol=1e-6)


@both_models
@pytest.mark.parametrize("kind", ["soft_clip", "rank"])
@pytest.mark.parametrize("rows", [150, 6], ids=["tall", "wide"])
def test_a_transform_is_learned_from_the_training_rows_alone(model, kind, rows):
    train, targets, new = np.exp(X[:rows]), Y[:rows], np.exp(NEW)
    table = learn_transform(kind, train)
    plain = model(strength=0.1).fit(apply_transform(kind, table, train), targets)
    expected = plain.predict(apply_transform(kind, table, new))
    own = model(strength=0.1, feature_transform=kind)
    (path,) = own.predict_folds([FoldArrays(train, targets, new, {})], [{}])
    np.testing.assert_allclose(path.predictions[0], expected, atol=1e-6)
    np.testing.assert_allclose(own.fit(train, targets).predict(new), expected, atol=1e-12)


@both_models
@pytest.mark.parametrize("n_landmarks", [None, 40])
def test_identical_subjects_give_the_mean(model, n_landmarks):
    fitted = model(strength=0.01, n_landmarks=n_landmarks).fit(np.full_like(X, 0.1), Y)
    np.testing.assert_allclose(fitted.predict(NEW) - Y.mean(axis=0), 0, atol=1e-8)


@both_models
@pytest.mark.parametrize("n_landmarks", [None, 40])
def test_a_precomputed_kernel_is_split_by_rows_and_columns(model, n_landmarks):
    given = cross_val_predict(model(kernel="precomputed", n_landmarks=n_landmarks), X @ X.T, Y)
    computed = cross_val_predict(model(kernel="linear", n_landmarks=n_landmarks), X, Y)
    np.testing.assert_allclose(given, computed, atol=1e-6)


@both_models
@pytest.mark.parametrize(("K", "fault"), [(X, "square"), (np.triu(X @ X.T), "symmetric")])
def test_refuses_what_is_no_kernel(model, K, fault):
    with pytest.raises(DistregError, match=fault):
        model(kernel="precomputed").fit(K, Y)


@both_models
def test_landmarks_follow_the_seed(model):
    first, again, other = (model(n_landmarks=30, random_state=s).fit(X, Y) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.predict(NEW), again.predict(NEW))
    np.testing.assert_array_equal(first.dictionary_, X[first.landmarks_])
    assert len(set(first.landmarks_)) == 30
    assert set(first.landmarks_) != set(other.landmarks_)


def test_kernel_ridge_on_landmarks_minimises_over_their_span():
    twice, targets = np.vstack([X[:40], X[:40]]), Y[:80]
    model = KernelRidge(alpha=0.01, n_landmarks=50).fit(twice, targets)
    K = kernel_matrix(model, twice)[:, model.landmarks_]
    system = K.T @ K + 80 * 0.01 * K[model.landmarks_]
    weights = np.linalg.lstsq(system, K.T @ (targets - targets.mean(axis=0)))[0]
    np.testing.assert_allclose(model.predict(twice), K @ weights + targets.mean(axis=0), atol=1e-6)


@both_models
def test_landmarks_learn_a_large_cohort_in_little_memory(model):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (20_000, 3))
    truth = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1] * X[:, 2]])
    Y = truth + 0.5 * rng.standard_normal(truth.shape)
    tracemalloc.start()
    predicted = model(strength=1e-4, bandwidth=0.5, n_landmarks=200).fit(X, Y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.sqrt(np.mean((predicted - truth) ** 2)) < 0.08
    assert peak < 8 * 20_000 * 200 / 2


@both_models
def test_the_defaults_scale_to_50_000_subjects(model):
    large, twice = (model().footprint(n, 93, 7, [{}] * 30) for n in (50_000, 100_000))
    assert large.memory_bytes < 1e9
    assert twice.seconds < 2.01 * large.seconds


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.slow
def test_mmr_with_its_default_space_predicts_stroke_outcome(real_data):
    X, Y = raw("soop")
    scores = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        errors = Search("mmr", cv=3).fit(X[train], Y[train]).predict(X[test]) - Y[test]
        floor = Y[train].mean(axis=0) - Y[test]
        scores.append(np.linalg.norm(errors, axis=0) / np.linalg.norm(floor, axis=0))
    assert np.mean(scores) <= 0.87


@pytest.mark.parametrize("shape", [(60, 5), (15, 25)], ids=str)
def test_rfm_ranks_by_the_gradients_that_differences_give(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    Y = np.column_stack([X[:, 0] * X[:, 1], X[:, 2]])
    fitted = RFM(feature_transform="none", rounds=3).fit(X, Y)
    diagonal = rfm_metric(fitted, X, Y)[0].diagonal()
    np.testing.assert_allclose(fitted.feature_importances_, diagonal / diagonal.sum(), atol=1e-5)


def test_a_gaussian_process_predicts_as_scikit_learns_does_at_the_same_mode():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4)) * [1, 100, 0.01, 1] + 50
    Z = (X - X[:70].mean(axis=0)) / X[:70].std(axis=0)
    Y = np.column_stack([np.sin(2 * Z[:, 1]), 30 * Z[:, 2] ** 2]) + rng.normal(size=(90, 2)) / 5
    fitted, theirs = (
        GaussianProcess(steps=500).fit(X[:70], Y[:70]),
        most_probable_process(X[:70], Y[:70]),
    )
    errors = fitted.predict(X[70:]) - theirs.predict(Z[70:])
    assert np.abs(errors / Y.std(axis=0)).max() < 1e-3


@pytest.mark.parametrize("landmarks", [None, 12])
def test_okl_is_the_trace_norm_model_on_the_kernels_features(landmarks):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(40, 3)), rng.normal(size=(40, 3))
    fitted = OKL(strength=0.2, n_landmarks=landmarks, tol=1e-9).fit(X, Y)
    K = kernel_matrix(fitted, X)[:, fitted.landmarks_]
    features = K @ np.linalg.inv(kernel_root(K[fitted.landmarks_]))
    # Rows mirrored about the origin keep the linear model's own intercept at zero.
    Y = Y - Y.mean(axis=0)
    linear = TraceNorm(fitted.alpha_, tol=1e-12).fit(np.r_[features, -features], np.r_[Y, -Y])
    np.testing.assert_allclose(
        fitted.predict(X) - fitted.intercept_, linear.predict(features), atol=1e-4
    )


@pytest.mark.parametrize("d, bandwidth", [(3, 1), (3, 0.1), (30, 256), (30, 1)])
def test_landmarks_keep_their_digits_whenever_the_sums_are_whitened(d, bandwidth):
    X, Y = simulate(1500, d, 2)
    Y = Y - Y.mean(axis=0)
    fitted = KernelRidge(strength=1e-6, bandwidth=bandwidth, n_landmarks=60).fit(X, Y)
    K = kernel_matrix(fitted, X)[:, fitted.landmarks_]
    penalty = np.sqrt(len(X) * fitted.alpha_) * kernel_root(K[fitted.landmarks_])
    weights = np.linalg.lstsq(np.r_[K, penalty], np.r_[Y, np.zeros((60, 2))])[0]
    np.testing.assert_allclose(fitted.predict(X), K @ weights, atol=1e-4)
