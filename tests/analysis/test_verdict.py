from dataclasses import replace

import numpy as np
import pytest

from distreg.analysis.tables import build_tables
from distreg.analysis.verdict import verdicts
from tests.analysis.made_up import made_up


@pytest.mark.parametrize(
    ("noise", "phrases"),
    [
        (
            {"mean": None, "ridge": 0.5, "mmr": 0.2},
            ["mmr has the lowest error", "mmr beats the mean (", "mmr beats ridge (adjusted p"],
        ),
        ({"mean": None, "ridge": 0.5, "lsr": 0.5}, ["Among the models,", "is not shown to beat"]),
        (
            {"mean": None, "ridge": 1.2, "lsr": 2},
            ["No model is shown to beat the mean.", "ridge, is no lower than that of the mean"],
        ),
        (
            {"mean": None, "confounds": 0.5, "ridge": 0.5},
            ["not shown to add to the confounds", "ridge beats the mean (adjusted p < 0.001), but"],
        ),
        (
            {"mean": None, "confounds": 1.1, "ridge": 1.1},
            ["to beat the mean or the confounds-only baseline."],
        ),
        (
            {"mean": None, "confounds": 0.8, "ridge": 0.2},
            ["beats the mean (adjusted p < 0.001) and the confounds-only baseline"],
        ),
        ({"ridge": 0.2}, ["A baseline has not finished"]),
        ({"mean": None}, ["no results"]),
        ({}, ["no results"]),
    ],
)
def test_the_answer_in_words(noise, phrases):
    results = made_up(noise, n=1000)
    verdict = verdicts(results, build_tables(results))["main"]
    assert [phrase for phrase in phrases if phrase not in verdict] == []


def test_the_study_sets_the_significance_level():
    results = made_up({"mean": None, "ridge": 0.8}, report={"significance": 1e-9})
    assert verdicts(results, build_tables(results))["main"].startswith("No model is shown to beat")


def test_the_best_model_need_not_be_the_one_that_passes():
    results = made_up({"mean": None, "ridge": 0.5, "mmr": 0.2})
    tables = build_tables(results)
    tables.comparison.loc[tables.comparison.model == "mmr", "p_adjusted"] = 0.2
    tables.summary.loc[tables.summary.model == "mmr", "beats_baselines"] = False
    verdict = verdicts(results, tables)["main"]
    assert "mmr is not shown to beat the mean (adjusted p = 0.20)." in verdict
    assert "ridge beats the mean (adjusted p < 0.001)." in verdict
    assert "No model" not in verdict


@pytest.mark.parametrize(
    ("noise", "permuted", "ending"),
    [
        (0.2, np.full(99, 2.0), "gives p = 0.010."),
        (1.2, np.zeros(99), "gives p = 1.00."),
        (1.2, np.full(99, 2.0), "too weak to be shown to beat a baseline."),
        (0.2, np.full(9, 2.0), "With 9 permutations it cannot reach 0.05."),
        (0.2, np.linspace(0, 2, 99), "treat the finding as unconfirmed."),
    ],
)
def test_a_permutation_p_that_disagrees_is_explained(noise, permuted, ending):
    results = made_up({"mean": None, "ridge": noise})
    results.models[1] = replace(results.models[1], permuted=permuted, unpermuted=noise)
    assert verdicts(results, build_tables(results))["main"].endswith(ending)


def test_the_best_model_that_was_permuted_has_its_p_told():
    results = made_up({"mean": None, "lsr": 0.5, "ridge": 0.4, "stack": 0.1})
    for at in (1, 2):
        results.models[at] = replace(results.models[at], permuted=np.full(99, 2.0), unpermuted=0.5)
    verdict = verdicts(results, build_tables(results))["main"]
    assert verdict.endswith("A permutation test of ridge gives p = 0.010.")
    assert "test of lsr" not in verdict
