"""What single tables and figures say."""

from dataclasses import replace

import numpy as np
import pytest

from distreg.analysis.tables import build_tables
from distreg.report.accuracy import added_value, best_model_tables, margin_tables
from distreg.report.features import feature_table, headline
from distreg.report.figures import brain_map, predicted
from distreg.report.figures.heat_maps import features_figure
from distreg.report.participants import participant_blocks
from distreg.report.searches import search_tables
from distreg.report.top_features import top_features
from distreg.report.view import set_views
from tests.analysis.made_up import made_up

SMALL = {"mean": None, "ridge": 0.5}


def view_of(results, **in_every_fit):
    """The first target set, after changing the fits of the last model."""
    model = results.models[-1]
    folds = [replace(fit, **in_every_fit) for fit in model.folds]
    results.models[-1] = replace(model, folds=folds, final=replace(model.final, **in_every_fit))
    return set_views(results, build_tables(results))[0]


def test_with_confounds_the_first_table_leads_with_what_the_features_add():
    view = view_of(made_up({"mean": None, "confounds": 0.8, "ridge": 0.5, "mmr": 0.2}))
    (best,), (margins,) = best_model_tables([view]), margin_tables([view])
    assert best.header[1:] == ["ΔR²", "Partial r", "R²", "MAE", "r"]
    assert best.rows[0][1].startswith(f"{view.records('added_value', 'mmr')[0]['delta_r2']:.2f} (")
    assert margins.header[1:] == ["Against mean", "Against confounds", "Nearest rival"]
    margin = view.summary["mmr"]["rrmse"] - view.summary["ridge"]["rrmse"]
    assert margins.rows[0][3].startswith(f"ridge: −{-margin:.3f} (−")
    gain = view.summary["mmr"]["r2"] - view.summary["confounds"]["r2"]
    assert f"ΔR² = {gain:.3f} (95% CI" in added_value(view)


def test_a_target_that_is_unrelated_to_the_first_keeps_its_own_direction():
    pattern = np.array([[0.8, -0.05], [-0.03, 0.6]])
    view = view_of(made_up(SMALL, features=["p", "q"]), coef=pattern, pattern=pattern)
    top = top_features(view, view.rankers[0])
    assert (top.directions.tolist(), top.up) == ([1, 1], "higher predicted a or b")


@pytest.mark.slow
def test_headline_table_heat_map_and_brain_map_share_measure_order_and_scale(monkeypatch):
    names = [f"lh_{name}_thickness" for name in ("cuneus", "insula", "lingual", "fusiform")]
    # The second target runs against the first, and the last feature bears on it alone.
    coef = np.array([[0, 0], [0.3, 0.4], [0.6, 0.8], [0, 0.2]])
    pattern = np.array([[0.5, -0.5], [-0.8, 0.6], [0.9, -0.5], [0, 0.4]])
    view = view_of(made_up(SMALL, features=names), coef=coef, pattern=pattern)
    model, order, signed = view.rankers[0], [names[2], names[1], names[3]], [1, -0.5, -0.2]
    top = top_features(view, model)

    assert f"{order[0]} (↑) and {order[1]} (↓)" in headline(top)
    assert "higher predicted a, or lower b" in headline(top)
    assert [row[:3] for row in feature_table(view, top).rows] == [
        [f"1.\xa0{order[0]}", "1.00", "higher a"],
        [f"2.\xa0{order[1]}", "0.50", "lower a"],
        [f"3.\xa0{order[2]}", "0.20", "higher b"],
    ]
    axes = features_figure(view, model).figure.axes[0]
    assert [label.get_text()[3:] for label in axes.get_yticklabels()] == order
    np.testing.assert_allclose(axes.collections[0].get_array()[:, 0], signed)
    assert axes.collections[0].get_clim() == pytest.approx((-1, 1))

    asked, draw = {}, brain_map.brain_figure

    def recorded(values, *others, **options):
        asked.update(values=values, limit=options["limit"])
        return draw(values, *others, **options)

    pytest.importorskip("nilearn")
    monkeypatch.setattr(brain_map, "brain_figure", recorded)
    brain_map.brain_map_figure(view, model)
    assert list(asked["values"]) == order
    assert [*asked["values"].values(), asked["limit"]] == pytest.approx([*signed, 1])


def test_a_figure_prints_the_r_of_the_points_that_it_shows(monkeypatch):
    monkeypatch.setattr(predicted, "POINTS_PER_PANEL", 12)
    view = view_of(made_up({"mean": None, "ridge": 1.0}))
    view.targets.values[::3, 0] = np.nan
    for axes in predicted.predicted_figure(view, view.contenders[0]).figure.axes:
        r = np.corrcoef(axes.lines[-1].get_xydata().T)[0, 1]
        assert f"r = {r:.2f}, n = 12" in axes.get_title()


def test_unobserved_targets_are_not_counted():
    view = view_of(made_up(SMALL))
    view.targets.values[:10, 0] = np.nan
    _, targets = participant_blocks(view.results, build_tables(view.results))
    assert [row[2] for row in targets.rows] == ["90", "100"]
    assert "±" in targets.rows[0][3]


def test_a_value_at_the_end_of_its_range_is_counted_there():
    (table,) = search_tables(view_of(made_up(SMALL), params={"alpha": 100.0}, edges=[]))
    assert table.rows == [["ridge", "alpha", "0.001 to 100", "100", "100", "6\xa0of\xa06"]]
