"""What every model in the table promises."""

import pickle
import tracemalloc
from itertools import product

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from distreg.models.base import FoldArrays
from distreg.models.registry import MODELS
from distreg.search.defaults import default_spec
from distreg.search.space import Range
from distreg.solvers.kernel.kernels import WITH_WIDTH
from tests.models import jwmr_references, kernel_references, linear_references

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning",
    "error::sklearn.exceptions.ConvergenceWarning",
    "ignore:All features tie",
)

CONVEX_CASES = [
    case
    for module in (linear_references, kernel_references, jwmr_references)
    for case in module.CONVEX_CASES
]
UNPENALISED = {"mean", "lsr"}
PENALISED = [name for name in MODELS if name not in UNPENALISED]
ZEROED = [name for name, model in MODELS.items() if model().offers.zero_at_full_strength]
ITERATIVE = [name for name, model in MODELS.items() if "max_iter" in model().get_params()]
PENALTIES = ("alpha", "alpha_rank", "lam", "beta")


def data(n=40, d=8, q=3, seed=0):
    """Correlated features of unequal scale, and noisy targets. Neither is centred."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) + rng.standard_normal((n, 2)) @ rng.standard_normal((2, d)) / 2
    Y = X[:, :3] @ rng.standard_normal((min(d, 3), q)) / 2 + rng.standard_normal((n, q)) / 2
    return X * rng.uniform(0.5, 2, d) + rng.standard_normal(d), Y + rng.standard_normal(q)


def awkward_data():
    X, Y = data()
    flat = np.full((len(X), 1), 0.1)
    return {
        "wide": data(n=12, d=30),
        "one target": data(q=1),
        "16 targets": data(q=16),
        "one feature": data(d=1),
        "one subject": data(n=1),
        "constant column": (np.hstack([flat, X]), Y),
        "duplicate columns": (np.hstack([X, X[:, :3]]), Y),
        "duplicate rows": (np.vstack([X[:10]] * 3), np.vstack([Y[:10]] * 3)),
        "only constant columns": (np.hstack([flat, flat]), Y),
        "constant target": (X, np.hstack([Y, flat])),
        "only constant targets": (X, np.hstack([flat, flat])),
        "few distinct scores": (X, np.round(Y / 3)),
    }


def some_settings(model):
    """A shuffled path with a repeat, over the penalty and every other path parameter."""
    if not model.path_params:
        return [{}, {}]
    settings = [{"strength": strength} for strength in (0.7, 1.5, 0.02, 0.7)] + [{}]
    others = {"top_k": 3, "ridge_alpha": 2.0, "strength_rank": 0.1, "n_hidden": 1, "beta": 0.01}
    others["rounds"] = 3
    shared = {name: value for name, value in others.items() if name in model.path_params}
    settings += [{"strength": 0.6, name: value} for name, value in shared.items()]
    return [*settings, {"strength": 0.8, **shared}]


@parametrize_with_checks([model() for model in MODELS.values()])
@pytest.mark.slow
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_every_model_but_the_mean_has_a_reference_optimum():
    assert {type(case[1]) for case in CONVEX_CASES} == set(MODELS.values()) - {MODELS["mean"]}


@pytest.mark.parametrize("shape", [(30, 6, 3), (12, 15, 2), (25, 5, 1)], ids=str)
@pytest.mark.parametrize("case", CONVEX_CASES, ids=lambda case: case[0])
def test_reaches_the_optimum_with_default_tolerances(case, shape):
    _, model, objective, optimum = case
    X, Y = data(*shape)
    reached = objective(clone(model).fit(X, Y), X, Y)
    assert reached == pytest.approx(optimum(model, X, Y), rel=1e-4, abs=1e-9)


def is_zero(fitted, X):
    if fitted.offers.selection:
        return not fitted.weights_.any()
    return not np.ptp(fitted.predict(X), axis=0).any()


@pytest.mark.parametrize("name", ZEROED)
@pytest.mark.parametrize("shape", [(40, 8, 3), (15, 25, 2)], ids=str)
def test_alpha_max_is_where_the_model_becomes_zero(name, shape):
    X, Y = data(*shape)
    model = MODELS[name](**{"alpha_rank": 0} if name == "rlrss" else {})
    for strength in (1.0, 1.001, 50.0):
        assert is_zero(model.set_params(strength=strength).fit(X, Y), X)
    assert not is_zero(model.set_params(strength=0.97).fit(X, Y), X)
    assert model.alpha_ == pytest.approx(0.97 * model.alpha_max_)


@pytest.mark.parametrize("name", PENALISED)
def test_strength_is_an_absolute_penalty_in_other_units(name):
    X, Y = data()
    relative = MODELS[name](strength=0.6).fit(X, Y)
    penalty = next(iter(relative.strength_params))
    absolute = MODELS[name](**{penalty: getattr(relative, f"{penalty}_")}).fit(X, Y)
    np.testing.assert_allclose(absolute.predict(X), relative.predict(X), atol=1e-7)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(40, 8, 3), (15, 35, 2)], ids=str)
def test_a_path_equals_separate_fits(name, shape):
    (X, Y), X_new = data(*shape), data(5, *shape[1:], seed=1)[0]
    X.flags.writeable = Y.flags.writeable = X_new.flags.writeable = False
    model = MODELS[name]()
    settings, untouched = some_settings(model), pickle.dumps(model)
    path = model.predict_path(X, Y, X_new, settings)
    assert pickle.dumps(model) == untouched
    assert path.converged.tolist() == [True] * len(settings)
    for setting, predicted in zip(settings, path.predictions, strict=True):
        alone = clone(model).set_params(**setting).fit(X, Y)
        expected = np.nan if getattr(alone, "all_tied_", False) else alone.predict(X_new)
        np.testing.assert_allclose(predicted, expected, atol=1e-6, err_msg=str(setting))
    again = model.predict_path(X, Y, X_new, settings)
    np.testing.assert_array_equal(again.predictions, path.predictions)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(40, 8, 3), (15, 35, 2)], ids=str)
@pytest.mark.parametrize("landmarks", [None, 10])
def test_one_solver_serves_any_targets(name, shape, landmarks):
    (X, Y), (X_new, _) = data(*shape), data(5, *shape[1:], seed=1)
    model = MODELS[name]()
    if "n_landmarks" in model.get_params():
        model.set_params(n_landmarks=landmarks)
    solve, settings = model.path_solver(X, X_new), some_settings(model)
    for targets in (Y, Y[::-1] * 3 + 1):
        expected = model.predict_path(X, targets, X_new, settings).predictions
        np.testing.assert_allclose(solve(targets, settings).predictions, expected, atol=1e-5)
    if model.separate_targets:
        np.testing.assert_allclose(
            solve(Y[:, :1], settings).predictions, solve(Y, settings).predictions[..., :1]
        )


@pytest.mark.parametrize("name", ["lsr", "ridge", "kernel_ridge"])
@pytest.mark.parametrize("rows", [1, 5, 90])
def test_a_ridge_scores_a_long_path_as_its_predictions_would(name, rows):
    (X, Y), (X_new, observed) = data(), data(rows, seed=1)
    settings = [{"strength": strength} for strength in np.geomspace(1e-5, 10, 30)]
    model = MODELS[name]()
    residuals = model.predict_path(X, Y, X_new, settings).predictions - observed
    errors = model.path_solver(X, X_new).squared_errors(Y, settings, observed)
    np.testing.assert_allclose(errors, np.sum(residuals**2, axis=1), rtol=1e-5, atol=1e-5)


def assert_folds_equal_paths(model, folds, settings):
    for fold, together in zip(folds, model.predict_folds(folds, settings), strict=True):
        alone = model.predict_path(*fold[:3], settings)
        np.testing.assert_allclose(together.predictions, alone.predictions, atol=1e-8)
        np.testing.assert_array_equal(together.converged, alone.converged)


def some_folds(shapes):
    return [
        FoldArrays(*data(n, d, seed=seed), data(5, d, seed=9)[0], {})
        for seed, (n, d) in enumerate(shapes)
    ]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "shapes",
    [[(40, 8), (41, 8), (39, 8)], [(15, 35), (15, 35)], [(15, 35), (16, 35)], [(40, 8), (40, 7)]],
    ids=["tall", "wide", "unequal ranks", "unequal features"],
)
def test_folds_together_equal_each_alone(name, shapes):
    model = MODELS[name]()
    assert_folds_equal_paths(model, some_folds(shapes), some_settings(model))


@pytest.mark.parametrize("name", ["group_lasso", "trace_norm"])
def test_a_fold_with_nothing_to_solve_leaves_the_others_in_place(name):
    folds, model = some_folds([(40, 8)] * 3), MODELS[name]()
    folds[1].Y[:] = 1
    assert_folds_equal_paths(model, folds, some_settings(model))


@pytest.mark.parametrize("name", ["kernel_ridge", "mmr", "okl"])
def test_distances_kept_on_wide_folds_serve_every_bandwidth_and_kernel(name):
    folds = some_folds([(15, 35), (16, 35)])
    for kernel, bandwidth, landmarks in product([*WITH_WIDTH, "linear"], [0.1, 4], [99, 8]):
        model = MODELS[name](kernel=kernel, bandwidth=bandwidth, n_landmarks=landmarks)
        assert_folds_equal_paths(model, folds, [{"strength": 0.1}, {"strength": 0.01}])
    assert set(folds[0].memo) == {(kernel, "none") for kernel in WITH_WIDTH}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", awkward_data())
def test_awkward_data_and_the_ends_of_the_papers_grids(name, kind):
    X, Y = awkward_data()[kind]
    model = MODELS[name]()
    assert np.isfinite(model.fit(X, Y).predict(X)).all()
    penalties = [p for p in (*PENALTIES, "gamma") if p in model.path_params]
    corners = product((1e-5, 1e5), repeat=len(penalties))
    settings = [dict(zip(penalties, corner, strict=True)) for corner in corners]
    path = model.predict_path(X, Y, X, settings)
    assert path.predictions.shape == (len(settings), *Y.shape)
    assert np.isfinite(path.predictions).all()
    assert path.converged.all()


@pytest.mark.parametrize("name", MODELS)
def test_the_order_of_subjects_and_features_does_not_matter(name):
    X, Y = data()
    model = MODELS[name]()
    if model.offers.selection:
        model.set_params(top_k=4, strength=0.9)
    forward = clone(model).fit(X, Y).predict(X)
    backward = clone(model).fit(X[::-1, ::-1], Y[::-1]).predict(X[:, ::-1])
    np.testing.assert_allclose(backward, forward, atol=1e-6)


@pytest.mark.parametrize("name", ITERATIVE)
def test_a_fit_that_hits_its_iteration_limit_says_so(name):
    X, Y = data()
    model = MODELS[name](strength=0.6, max_iter=1, tol=1e-12)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, Y)
    assert not model.converged_
    assert not model.predict_path(X, Y, X, [{}]).converged.any()


@pytest.mark.parametrize("name", MODELS)
def test_fitted_attributes_can_be_stored_without_a_pickle(name):
    model = MODELS[name]()
    before = set(vars(model))
    for key, value in vars(model.fit(*data())).items():
        if key not in before:
            assert key.endswith("_")
            numeric = isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
            assert numeric or isinstance(value, bool | int | float | str | None), key


@pytest.mark.parametrize("name", MODELS)
def test_a_model_has_what_it_offers_and_constrains_every_parameter(name):
    fitted = MODELS[name]().fit(*data())
    offers = fitted.offers
    assert offers.weights == hasattr(fitted, "coef_")
    assert offers.selection == hasattr(fitted, "support_")
    assert offers.metric == hasattr(fitted, "feature_importances_")
    assert offers.structure == hasattr(fitted, "S_")
    if offers.selection:
        assert offers.weights_per_target == (fitted.weights_.shape == fitted.coef_.T.shape)
    assert fitted.constraints.keys() == fitted.get_params().keys()


@pytest.mark.parametrize("name", PENALISED)
@pytest.mark.parametrize("shape", [(300, 40, 4), (40, 600, 2)], ids=str)
@pytest.mark.slow
def test_the_default_path_converges_within_its_declared_memory(name, shape):
    X, Y = ((part - part.mean(axis=0)) / part.std(axis=0) for part in data(*shape))
    model = MODELS[name]()
    grids = {
        key: values.grid(10) if isinstance(values, Range) else values
        for key, values in default_spec(name).space.items()
        if key in model.path_params
    }
    settings = [dict(zip(grids, values, strict=True)) for values in product(*grids.values())]
    tracemalloc.start()
    try:
        path = model.predict_path(X, Y, X[: len(X) // 4], settings)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert path.converged.all()
    assert np.isfinite(path.predictions).all(axis=(1, 2)).any()
    footprint = model.footprint(*shape, settings)
    # The interpreter's own objects are no part of a footprint.
    assert peak <= footprint.memory_bytes + 1e6
    assert footprint.seconds > 0
