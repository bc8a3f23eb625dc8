"""Permutations that share their work, against one plain search for each."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distreg.plan.build import make_plan
from distreg.plan.units import Kind
from distreg.preprocessing.layout import Layout
from distreg.search.choice import choose
from distreg.search.folds import split
from distreg.search.path_walk import walk_path
from distreg.search.permuted import fixed_settings, search_draws
from distreg.search.recipe import make_recipe
from distreg.search.samplers import run_trials
from distreg.search.scorer import Scorer
from distreg.search.space import ModelSpec
from tests.inline import run_inline
from tests.studies import cohort, study

STRENGTHS = [1e-4, 0.01, 0.1, 0.9]
SPACES = {
    "lsr": {},
    "ridge": None,
    "kernel_ridge": {"kernel": ["rbf", "laplacian"], "bandwidth": [0.5, 8], "strength": STRENGTHS},
    "okl": {"bandwidth": [0.5, 8], "strength": STRENGTHS},
    "mmr": {"beta": [0, 0.01], "gamma": [0, 0.01], "strength": [0.01, 0.3]},
    "gaussian_process": {"strength": STRENGTHS},
    "rfm": {"rounds": [1, 2], "strength": STRENGTHS},
    "l21": {"strength": STRENGTHS[1:]},
    "rsr": {"strength": [0.05, 0.9, 1], "top_k": [2, 3]},
}
LAYOUTS = {
    "plain": Layout(5),
    "confounds and bounds": Layout(4, 1, curved_confounds=(0,), bounds=((-1, 1), (0, np.inf))),
    "confounds": Layout(4, 1),
    "gaps": Layout(5, incomplete_targets=True),
}


def plain_search(recipe, X, Y, layout, splits, new):
    scorer = Scorer(recipe, X, Y, layout, splits)
    choice = choose(recipe, list(run_trials(scorer, {})), layout.features)
    return scorer.refit(choice.params).predict(new)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("name", SPACES)
def test_each_draw_gets_the_predictions_of_its_own_search(name, layout):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(45, 5)), rng.normal(size=(6, 5)) * 2
    Y = np.column_stack([X[:, 0] + X[:, 4], X[:, 1] ** 2]) + rng.normal(size=(45, 2)) / 2
    if layout.incomplete_targets:
        Y[:8, 0] = np.nan
    draws = np.array([Y, *(rng.permutation(Y) for _ in range(3))])
    recipe, splits = make_recipe(name, ModelSpec(space=SPACES[name]), 0), split(45, 3, 0)
    expected = [plain_search(recipe, X, draw, layout, splits, new) for draw in draws]
    np.testing.assert_allclose(
        search_draws(recipe, X, draws, layout, splits, new), expected, atol=1e-5
    )


def test_a_sampled_search_has_one_list_of_settings_that_begins_with_its_starts():
    recipe = make_recipe("kernel_ridge", ModelSpec(), 0)
    settings = fixed_settings(recipe)
    assert settings[: len(recipe.start)] == list(recipe.start)
    assert len({repr(setting) for setting in settings}) == recipe.trials
    assert fixed_settings(recipe) == settings != fixed_settings(replace(recipe, seed=1))


@given(st.integers(2, 60), st.data())
def test_a_walk_finds_the_lowest_point_of_a_valley_from_anywhere(size, data):
    best, start = (data.draw(st.integers(0, size - 1)) for _ in range(2))
    penalties, asked = np.geomspace(1e-6, 1, size), []
    scores = 1 + np.abs(np.arange(size) - best) / 100

    def score(positions):
        asked.extend(positions)
        return scores[positions]

    found = walk_path(penalties, score, (penalties[start],) * 2, margin=2)
    assert np.nanargmin(found) == best
    assert len(set(asked)) == len(asked) <= abs(best - start) + 7
    assert np.flatnonzero(~np.isnan(found)).tolist() == sorted(asked)


def test_a_walk_goes_on_where_nothing_has_a_score():
    scores = np.array([0.5, *[np.nan] * 19])
    found = walk_path(np.arange(20.0), lambda positions: scores[positions], (19, 19), margin=2)
    assert found[0] == 0.5


@pytest.mark.parametrize("name, penalty", [("l21", "alpha"), ("mmr", "lam")])
def test_a_finding_is_not_lost_where_most_of_the_path_gives_the_zero_model(name, penalty, tmp_path):
    space = {penalty: [10.0**power for power in range(-6, 12)]}
    _, tables = run_inline(study(cohort(), {name: {"space": space}}, permutations=9), tmp_path)
    reported = tables.summary.set_index("model")["rrmse"][name]
    assert tables.permutations["rrmse"].item() == pytest.approx(reported, rel=1e-4)
    assert tables.permutations["p"].item() == 0.1


@pytest.mark.parametrize("name", ["ridge", "kernel_ridge", "okl", "group_lasso"])
def test_features_that_never_vary_leave_the_mean(name):
    draws, X = np.random.default_rng(0).normal(size=(2, 30, 2)), np.ones((30, 3))
    recipe = make_recipe(name, ModelSpec(), 0)
    predicted = search_draws(recipe, X, draws, Layout(3), split(30, 3, 0), X[:1])
    np.testing.assert_allclose(predicted[:, 0], draws.mean(axis=1), atol=1e-6)


def test_units_hold_every_permutation_once_and_the_real_data_first():
    plan = make_plan(study(cohort(), ["ridge", "l21", "pls"], permutations=299))
    for model, first in {"ridge": -1, "l21": -1, "pls": 0}.items():
        units = [u for u in plan.units if (u.kind, u.model, u.fold) == (Kind.PERMUTATION, model, 0)]
        draws = [u.draw + step for u in units for step in range(u.draws or 1)]
        assert draws == list(range(first, 299))


def test_shared_permutations_give_the_table_of_separate_ones(tmp_path):
    models = {
        "lsr": {},
        "alone": {"estimator": "sklearn.linear_model.LinearRegression"},
        "ridge": {},
    }
    given_study = study(cohort(), models, {"confounds": "x5"}, {"repeats": 2}, permutations=9)
    _, tables = run_inline(given_study, tmp_path)
    table = tables.permutations.set_index("model").drop(columns="target_set")
    np.testing.assert_allclose(table.loc["lsr"], table.loc["alone"], rtol=1e-7)
    reported = tables.summary.set_index("model")["rrmse"]
    assert table.loc["ridge", "rrmse"] == pytest.approx(reported["ridge"], rel=1e-7)


@pytest.mark.slow
def test_shortcuts_change_little_on_real_signal_and_are_told_in_the_methods(tmp_path):
    from distreg.report.methods import methods

    results, tables = run_inline(
        study(cohort(150), ["kernel_ridge", "l21"], permutations=19), tmp_path
    )
    table, reported = tables.permutations.set_index("model"), tables.summary.set_index("model")
    assert (table["p"] == 0.05).all()
    assert table.loc["l21", "rrmse"] == pytest.approx(reported.loc["l21", "rrmse"], rel=1e-6)
    # On so few rows, another list of settings moves the error as much as another seed would.
    np.testing.assert_allclose(table["rrmse"], reported["rrmse"][table.index], rtol=0.05)
    text = methods(results, tables)["Statistics"]
    assert "kernel_ridge searched a list of settings that was fixed beforehand" in text
    assert "the penalty of l21 was lowered only until the inner error rose" in text
