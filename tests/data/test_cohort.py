import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distreg.data.cohort import Roster
from distreg.data.spec import DataSpec
from distreg.preprocessing.layout import Layout
from tests.data.helpers import assert_same, changed, load, refused, sample, spec_of

FRAME = sample()
SCANS, SCORES = FRAME.drop(columns="y"), FRAME[["id", "y"]]
VISITS = pd.concat([FRAME.assign(visit="bl"), sample(seed=1).assign(visit="m12")])


def flow(cohort):
    return {step.step: (step.rows, step.left_out) for step in cohort.roster.flow}


def test_a_spec_survives_json():
    spec = spec_of(
        [FRAME, {"path": "b.csv", "prefer": {"z": "highest", "a": ["Pass"]}}],
        missing=[-1, "x"],
        group=False,
        filters={"qc": {"drop": "Fail"}, "visit": "bl"},
        icv={"column": "eTIV", "reference": {"dx": "CN"}},
    )
    dumped = spec.model_dump(mode="json")
    assert dumped["tables"][0]["frame"] == "<DataFrame>"
    assert dumped["tables"][1]["prefer"] == [{"z": "highest"}, {"a": ["Pass"]}]
    assert DataSpec.model_validate(dumped).model_dump(mode="json") == dumped


def test_a_roster_survives_json():
    roster = load(FRAME, confounds="site", missing=-1).roster
    assert Roster.model_validate_json(roster.model_dump_json()).encoder == roster.encoder


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_the_order_of_rows_changes_nothing(seed):
    def cohorts(order):
        scans, scores = order(VISITS.drop(columns="y")), order(VISITS[["id", "visit", "y"]][5:])
        cv = {"leave_out": "site", "stratify": "f_höhe"}
        yield load([scans, scores], id=["id", "visit"], confounds="site", cv=cv)
        yield load(order(VISITS), id=[], group="id")

    clean = list(cohorts(lambda frame: frame))
    shuffled = list(cohorts(lambda frame: frame.sample(frac=1, random_state=seed)))
    assert_same(shuffled[0], clean[0])
    assert_same(shuffled[1], clean[1], ids=False)


def test_rows_without_ids_are_numbered_as_in_the_table():
    cohort = load(FRAME.drop(columns="id"), id=[])
    rows = np.array(cohort.roster.ids, dtype=int) - 1
    np.testing.assert_array_equal(cohort.inputs[:, 0], FRAME.f_dicke[rows])


def test_the_flow_accounts_for_every_row():
    scores = changed(SCORES[3:], 10, "y", None)
    cohort = load([SCANS[:-2], scores], filters={"id": {"drop": ["020", 21]}})
    assert list(flow(cohort).values()) == [
        *[(38, 0), (36, 2), (33, 3)],
        *[(37, 0), (35, 2), (33, 2)],
        *[(33, 0), (32, 1), (32, 0)],
    ]
    assert "020" not in str(cohort.roster.flow) + str(cohort.roster.notes)


def test_freesurfer_first_columns_and_repeated_columns():
    left = SCANS.rename(columns={"id": "lh.aparc.thickness"})
    aseg = changed(FRAME[["id", "f_höhe"]], 3, "f_höhe", None)
    aseg = aseg.rename(columns={"id": "Measure:volume"})
    assert_same(load([aseg, left, SCORES]), load(FRAME))
    aseg = changed(aseg, 7, "f_höhe", 3000)
    refused([left, aseg, SCORES], "Copies of 'f_höhe' disagree", "'3000' in row 8 (008)")
    assert_same(load([left, {"frame": aseg, "prefix": "old_"}, SCORES]), load(FRAME))


def test_ids_are_kept_as_written():
    ids = ["7", "07", "007", "1.1", "1.10"]
    assert set(load(FRAME[:5].assign(id=ids)).roster.ids) == set(ids)
    assert load(FRAME.assign(id=1e12 + np.arange(40))).roster.ids[1] == "1000000000001"
    refused([SCANS, SCORES.astype({"id": int})], "writes '001'", "leading zeros")
    refused([SCANS, SCORES.assign(id="x" + SCORES.id)], "No id is in all")
    refused([SCANS, SCORES.rename(columns={"id": "code"})], "no id column 'id'")
    refused(changed(FRAME, 2, "id", None), "no id in row 3")
    renamed = {"frame": SCORES.rename(columns={"id": "code"}), "id": "code"}
    assert_same(load([SCANS, renamed]), load(FRAME))


def test_duplicates_must_agree_or_be_chosen_among():
    assert_same(load(pd.concat([FRAME, FRAME[:3].assign(site="unused")])), load(FRAME))
    twice = pd.concat([FRAME[:3].assign(y=20, day="2019-12-31"), FRAME.assign(day="2020-01-02")])
    refused(twice, "for 3 of the ids", "'20' in row 1 (001)", "prefer")
    assert_same(load({"frame": twice, "prefer": {"day": "highest"}}), load(FRAME))
    assert_same(load(twice, filters={"day": "2020-01-02"}), load(FRAME))
    refused({"frame": twice, "prefer": {"site": ["Zürich"]}}, "conflicting")


def rescanned(earlier, later, others=None):
    """Three people have a wrong score on the `earlier` day."""
    days = [later] * 3 + [others or later] * (len(FRAME) - 3)
    twice = pd.concat([FRAME[:3].assign(y=20, day=earlier), FRAME.assign(day=days)])
    return {"frame": twice, "prefer": {"day": "highest"}}


@pytest.mark.parametrize(
    "days",
    [
        ("12/31/2019", "1/2/2020"),
        ("12/31/19", "1/2/20"),
        ("31.12.2019", "02.01.2020"),
        ("2020/1/9", "2020/1/10"),
        ("30-APR-20", "1-May-20"),
        ("30apr2020", "01may2020"),
        ("30APR2020:09:00:00", "30APR2020:14:00:00"),
        ("September 3, 2020", "October 1, 2020"),
        ("1/13/2020 11:05 AM", "1/13/2020 1:05 PM"),
        ("1/13/2020", "1/13/2020 0:05"),
        ("1/2/2020", "1/2/2021"),
        ("1/2/2020", "2/1/2020", "3/25/2020"),
        ("2/1/2020", "1/2/2020", "25/3/2020"),
        ("", "25/3/2020"),
    ],
)
def test_dates_choose_among_duplicates_in_any_spelling(days):
    assert_same(load(rescanned(*days)), load(FRAME))


def test_dates_that_cannot_be_put_in_order_are_refused():
    refused(rescanned("1/2/2020", "2/1/2020"), "'1/2/2020' in row 1 (001)", "day from the month")
    refused(rescanned("13/1/2020", "1/14/2020"), "in one spelling")
    refused(rescanned("2020-01-13", "spring"), "'day': 'spring' in row 4 (001)", "a list of them")


def test_a_table_of_people_serves_all_their_visits():
    tables = [FRAME[["id", "site"]], VISITS.drop(columns="site")]
    keys = {"id": ["id", "visit"], "confounds": "site"}
    assert_same(load(tables, **keys), load(VISITS, **keys))
    tables[0] = tables[0].assign(visit2="bl")
    refused(tables, "Did you mean 'visit2'", **keys)


def test_filters():
    def count(rule, column="y"):
        return len(load(FRAME, filters={column: rule}).inputs)

    assert count({"min": 20, "max": 50}) == FRAME.y.between(20, 50).sum()
    assert count(["ZÜRICH", "são paulo"], "site") == 27
    assert count({"drop": "Zürich"}, "site") == 26
    refused(FRAME, "no row passes", "Zürich", filters={"site": "Zurich"})
    refused(FRAME, "Did you mean 'site'", filters={"sight": "Zürich"})
    notes = load(FRAME, filters={"site": {"drop": "Zurich"}}).roster.notes
    assert any("no row has Zurich" in note for note in notes)


def test_missing_codes_for_all_columns_or_some():
    frame = changed(changed(FRAME, 0, "f_dicke", -1), 1, "f_signed", -1)
    frame = changed(changed(frame, 2, "f_höhe", "Refused"), 3, "site", "refused")
    cohort = load(frame, confounds="site", missing={"*": "refused", "f_dicke": [-1]})
    assert np.argwhere(np.isnan(cohort.inputs)).tolist() == [[0, 0], [2, 1]]
    assert "004" not in cohort.roster.ids


def test_rows_that_lack_a_confound_leave_and_are_counted():
    frame = FRAME.assign(age=np.arange(40, 80), drug=np.resize(["None", "A", "B"], 40), grade=1)
    for row, column, cell in [
        (0, "age", None),
        (1, "age", ">89"),
        (2, "drug", None),
        (3, "grade", -1),
        (0, "grade", None),
    ]:
        frame = changed(frame, row, column, cell)
    keys = {"confounds": ["age", "drug"], "linear_confounds": "grade", "missing": {"grade": -1}}
    cohort = load(frame, censored="missing", **keys)
    assert cohort.roster.ids == FRAME.id[4:].tolist()
    assert np.isfinite(cohort.inputs).all()
    counts = [flow(cohort)[f"Has a value for the confound {n}"] for n in ("age", "drug", "grade")]
    assert counts == [(38, 2), (37, 1), (36, 1)]
    refused(frame.assign(age=None), "age has no value in any", **keys)


@pytest.mark.parametrize(
    ("cell", "limit"), [(">5000", 5000), ("<= 3000.5", 3000.5), ("4900+", 4900)]
)
def test_censored_values(cell, limit):
    frame = changed(FRAME, 0, "f_höhe", cell)
    cohort = load(frame)
    assert cohort.inputs[0, 1] == limit
    assert "Censored values, taken at their limit: f_höhe (1)." in cohort.roster.notes
    assert np.isnan(load(frame, censored="missing").inputs[0, 1])
    refused(frame, cell, "(001)", censored="refuse")


def test_a_row_is_left_out_only_of_the_set_whose_target_it_lacks():
    frame = changed(FRAME.assign(z=FRAME.y[::-1].to_numpy()), 5, "z", None)
    sets = load(frame, targets={"one": "y", "both": ["Y", "z"]}).roster.target_sets
    assert len(sets["one"].rows) == 40
    assert sets["both"].rows.tolist() == [row for row in range(40) if row != 5]
    assert sets["both"].targets == ["y", "z"]


def test_globs_spare_columns_with_other_roles():
    frame = FRAME.assign(age=np.arange(40, 80), fold=np.arange(40) % 4, RID=np.arange(40))
    cohort = load(frame, features="*", exclude="y", confounds="age", group="site")
    assert cohort.roster.feature_names == ["f_dicke", "f_höhe", "f_signed", "fold"]
    assert "age, id, RID, site" in cohort.roster.notes[0]
    assert "fold" not in load(frame, features="f*", cv={"folds": "fold"}).roster.feature_names
    refused(frame, "the target y is among the features", "exclude: [y]", features="*")
    refused(frame, "the target y is among the confounds", confounds="y")
    refused(frame, "also a confound", features="age", confounds="age")


def test_categories():
    frame = FRAME.assign(f_grade=np.resize([1, 2, 3], 40), site=np.resize([3, 11], 40))
    frame["f_sex"] = np.resize(["M", "m ", "F"], 40)
    cohort = load(frame, features=["f_grade", "f_sex"], confounds="site", categorical="f_grade")
    assert cohort.roster.feature_names[2:] == ["f_grade=3", "f_sex=F", "f_sex=M"]
    assert cohort.roster.confound_names == ["site=11", "site=3"]
    assert cohort.inputs[1].tolist() == [0, 1, 0, 0, 1, 1, 0]
    refused(changed(frame, 0, "f_sex", -4), "a number in a column of text", "'-4' in row 1")
    refused(FRAME.assign(f_mm=[f"{row % 6} mm" for row in range(40)]), "without units")


def test_intracranial_volume_follows_the_confounds():
    frame = FRAME.assign(f_icv=FRAME.f_dicke[::-1].to_numpy() * 6e5)
    icv = {"column": "f_icv", "reference": {"site": "Zürich"}, "features": "f_h*"}
    cohort = load(frame, icv=icv, confounds="site")
    assert cohort.layout == Layout(3, 3, "regress", (1,))
    np.testing.assert_array_equal(cohort.inputs[:, 6], frame.f_icv)
    np.testing.assert_array_equal(cohort.inputs[:, 7], frame.site == "Zürich")
    assert load(frame, icv={"column": "f_icv", "method": "divide"}).inputs.shape == (40, 4)
    refused(frame, "0 rows are in the reference group", icv=icv | {"reference": {"site": "x"}})


def test_the_first_id_is_the_group_unless_the_user_says_otherwise():
    ids = ["id", "visit"]
    np.testing.assert_array_equal(load(VISITS, id=ids).groups, np.repeat(range(40), 2))
    assert load(VISITS, id=ids, group=False).groups is None
    assert load(VISITS, id=ids, group="site").groups.max() == 2
    refused(VISITS, "lie in different folds", id=ids, cv={"folds": "visit"})
    refused(changed(FRAME, 0, "site", None), "needs a value in every row", group="site")


def test_repeated_people_are_not_split_for_want_of_a_group():
    frame = VISITS.rename(columns={"id": "subject"})
    cohort = load(frame, id=[])
    assert cohort.roster.group == "subject"
    rows = np.array(cohort.roster.ids, dtype=int) - 1
    np.testing.assert_array_equal(cohort.groups, rows % 40)
    assert load(frame, id=[], group=False).groups is None


def test_strata():
    assert sorted(np.bincount(load(FRAME, cv={"stratify": "site"}).strata)) == [13, 13, 14]
    assert np.bincount(load(FRAME, cv={"stratify": "f_signed"}).strata).tolist() == [8] * 5
    assert load(FRAME, cv={"stratify": "y"}).strata is None
