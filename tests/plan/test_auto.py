import pytest

from distreg import DistregError
from distreg.plan.auto import auto_models
from distreg.plan.build import make_plan
from tests.inline import run_inline
from tests.studies import cohort, study

ALWAYS = {"ridge", "group_lasso", "mmr", "rfm"}


@pytest.mark.parametrize(
    "shape, others",
    [
        ((600, 60, 2), {"gaussian_process", "okl", "extra_trees", "gradient_boosting"}),
        ((600, 60, 1), {"gaussian_process", "kernel_ridge", "extra_trees", "gradient_boosting"}),
        ((800, 93, 7), {"gaussian_process", "okl", "extra_trees"}),
        ((500, 5000, 3), {"okl"}),
        ((40_000, 200, 2), {"gaussian_process", "kernel_ridge", "gradient_boosting"}),
    ],
)
def test_the_list_follows_the_shape(shape, others):
    assert set(auto_models(*shape)) == ALWAYS | others


def test_listed_models_join_it_and_keep_their_own_settings():
    sets = {"features": {"a": ["x0", "x1"], "b": ["x2"]}}
    models = {"auto": {"features": "a"}, "jwmr": {}, "mmr": {"trials": 3}}
    plan = make_plan(study(cohort(), models, sets, permutations={"count": 9, "models": ["ridge"]}))
    assert {"ridge@a", "jwmr@b", "mmr@b", "stack"} <= set(plan.study.labels)
    assert not {"ridge@b", "auto", "auto@a"} & set(plan.study.labels)
    assert plan.study.models["mmr"].trials == 3


def test_the_ready_sweeps_reach_its_models():
    plan = make_plan(study(cohort(), ["auto", "jwmr"], sweeps=["n_hidden", "top_k"]))
    swept = {(unit.model, unit.sweep[0]) for unit in plan.units if unit.sweep}
    assert swept == {("mmr", "n_hidden"), ("group_lasso", "top_k"), ("jwmr", "top_k")}


def test_it_has_the_keys_of_the_list_that_it_stands_for():
    listed = {**auto_models(80, 6, 2), "stack": {}}
    assert make_plan(study(cohort(), "auto")).units == make_plan(study(cohort(), listed)).units


@pytest.mark.parametrize(
    "models, more, message",
    [
        ({"auto": {"trials": 5}}, {}, "not trials. To change one of its models, list"),
        ("auto", {"sweeps": {"jwmr": {"top_k": [1]}}}, "Here auto stands for ridge, group_lasso"),
        ({"mine": {"model": "auto"}}, {}, "auto stands for several"),
    ],
)
def test_mistakes_are_named(models, more, message):
    with pytest.raises(DistregError, match=message):
        make_plan(study(cohort(), models, **more))


@pytest.mark.slow
def test_it_runs_and_the_metric_ranks_a_feature_that_no_line_shows(tmp_path):
    table = cohort(150, noise=0.2)
    table["y1"] = table["x4"] ** 2
    _, tables = run_inline(study(table, "auto"), tmp_path)
    rrmse = tables.summary.set_index("model")["rrmse"]
    assert rrmse["stack"] < 0.6 * rrmse["ridge"]
    for model, basis in {"gaussian_process": "importance", "rfm": "metric"}.items():
        markers = tables.markers[tables.markers["model"] == model]
        assert set(markers["feature"][:3]) == {"x0", "x1", "x4"}
        assert set(markers["basis"]) == {basis}
        assert markers["importance"].notna().all()
    assert markers["score"].sum() == pytest.approx(1)
