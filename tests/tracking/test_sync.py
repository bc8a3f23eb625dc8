"""What a SQLite store holds after a sync, whatever happened before."""

import itertools
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.models import Model
from mlflow.utils.validation import _validate_metric_name

from distreg.analysis.collect import collect, read_results
from distreg.analysis.tables import build_tables
from distreg.errors import DistregError
from distreg.store import ownership, paths
from distreg.store.paths import mlflow_database
from distreg.store.store import WatchedStore
from distreg.study import Study
from distreg.tracking.addresses import sqlite_uri
from distreg.tracking.artifacts import study_files
from distreg.tracking.database import open_store
from distreg.tracking.run_spec import clean_name
from distreg.tracking.settings import Tracking
from distreg.tracking.sync import Sync
from distreg.tracking.writer import Stopped
from tests import studies
from tests.analysis.made_up import HOSTILE
from tests.inline import run_inline
from tests.tracking.stores import contents, files, mirror, runs, study, write_outputs

DESCRIPTION = "mlflow.note.content"
pytestmark = pytest.mark.slow


def named(client, name, **options):
    (run,) = [run for run in runs(client, **options) if run.info.run_name == name]
    return run


def table(client, run, name, folder):
    return pd.read_csv(client.download_artifacts(run.info.run_id, name, folder))


def test_runs_nest_and_hold_the_scores_settings_and_weights(out, tmp_path):
    results = study(out, {"ridge": 0.5, "mmr": 0.2, "stack": 0.1}, sets=("x", "y"))
    write_outputs(out)
    client, lines = mirror(results, out)
    assert len(lines) == 1 and "distreg ui" in lines[0]
    assert [len(runs(client, level)) for level in ("study", "model", "fold")] == [1, 6, 12]
    assert {run.info.status for run in runs(client)} == {"FINISHED"}
    top, model = named(client, "study"), named(client, "ridge, y")
    fold = named(client, "ridge, y, repeat 0, fold 1")
    assert model.data.tags["mlflow.parentRunId"] == top.info.run_id
    assert fold.data.tags["mlflow.parentRunId"] == model.info.run_id
    assert {"predictions.csv", "report.html", "figures/predicted_main.png"} < files(client, top)
    assert "my-cohort.csv" not in files(client, top)

    tables, own = build_tables(results), "model == 'ridge' and target_set == 'y'"
    summary, targets = tables.summary.query(own).iloc[0], tables.targets.query(own)
    for score in ("rrmse", "rmse", "mae", "r2", "r"):
        for name in (score, f"{score}_sd", f"{score}_low", f"{score}_high"):
            assert model.data.metrics[name] == summary[name]
        assert model.data.metrics[f"{score}/b"] == targets.set_index("target")[score]["b"]
    first = [model.data.metrics[name] for name in sorted(model.data.metrics)[:3]]
    assert first == summary[["rrmse", "r2", "r"]].tolist()
    scores = tables.scores.query(own)
    assert fold.data.metrics["rmse/a"] == scores.query("target == 'a' and fold == 1").rmse.item()

    ridge = results.models[3]
    for run, fit in [(fold, ridge.folds[1]), (model, ridge.final)]:
        assert run.data.params == {"alpha": str(fit.params["alpha"])}
        weights = table(client, run, "weights.csv", tmp_path)
        np.testing.assert_allclose(weights[["a", "b"]], fit.weights)
        history = table(client, run, "history.csv", tmp_path)
        np.testing.assert_allclose(history.inner_rrmse, fit.history.score)
        assert history.query("chosen").alpha.item() == pytest.approx(fit.params["alpha"])
    structure = table(client, named(client, "mmr, x"), "structure.csv", tmp_path)
    np.testing.assert_allclose(structure.iloc[:, 1:], results.models[1].final.structure)
    assert "blend.csv" in files(client, named(client, "stack, x"))
    for run in (fold, model, named(client, "stack, x"), named(client, "mmr, x, sweep of n_hidden")):
        for name in files(client, run):
            assert name.startswith("model/") or f"`{name}`" in run.data.tags[DESCRIPTION]
    assert f"/runs/{top.info.run_id}/artifacts/report.html)" in top.data.tags[DESCRIPTION]


def test_feature_sets_outside_cohorts_and_learning_curves_equal_their_tables(out, tmp_path):
    def run_and_mirror(features):
        given = studies.study(studies.cohort(60), ["ridge"], {"features": features})
        given |= {"validate": {"clinic (2)": {"tables": [outside]}}, "learning_curve": [0.5]}
        _, tables = run_inline(given, out)
        return mirror(read_results(out), out)[0], tables

    outside = studies.cohort(30, seed=1).assign(id=[f"other{row}" for row in range(30)])
    run_and_mirror({"early": ["x0", "x1"]})
    client, tables = run_and_mirror({"early": ["x0", "x1"], "late": ["x4", "x5"]})
    assert len(runs(client, "study")) == 1
    run, own = named(client, "ridge@late"), "model == 'ridge@late'"
    assert (run.data.tags["base_model"], run.data.tags["feature_set"]) == ("ridge", "late")
    assert table(client, run, "weights.csv", tmp_path).feature.tolist() == ["x4", "x5"]
    signature = Model.load(client.download_artifacts(run.info.run_id, "model", tmp_path)).signature
    assert signature.inputs.input_names() == ["x4", "x5"]

    expected = tables.validation.query(own).set_index("target")
    prefix = f"validation/{clean_name('clinic (2)')}"
    assert run.data.metrics[f"{prefix}/bias/y0"] == expected.bias["y0"]
    assert run.data.metrics[f"{prefix}/rrmse"] == pytest.approx(expected.rrmse.mean())
    learning = named(client, "ridge@late, learning curve")
    curve = client.get_metric_history(learning.info.run_id, "learning/rrmse")
    assert {point.step: point.value for point in curve} == dict(
        zip([20, 40], tables.learning.query(own).rrmse, strict=True)
    )


def test_a_table_is_participant_level_until_it_is_listed(out, monkeypatch):
    monkeypatch.setattr(paths, "TABLES", [*paths.TABLES, "new"])
    monkeypatch.setattr(ownership, "OUTPUTS", [*paths.OUTPUTS, "new.csv"])
    for name in ("new.csv", "summary.csv", "differences.csv"):
        (out / name).touch()
    # Until a run has claimed the newer names, files that bear them are the user's.
    assert study_files(out) == ([out / "summary.csv"], [])
    with ownership.writing_outputs(out):
        pass
    assert study_files(out) == ([out / "differences.csv", out / "summary.csv"], [out / "new.csv"])


def test_a_description_that_the_user_edited_is_kept(out):
    results = study(out)
    client, _ = mirror(results, out)
    run_id = named(client, "study").info.run_id
    client.set_tag(run_id, DESCRIPTION, "For the poster")
    write_outputs(out)
    mirror(results, out)
    assert client.get_run(run_id).data.tags[DESCRIPTION] == "For the poster"


@pytest.mark.parametrize(
    ("values", "steps"), [((8, 1, 2), [1, 2, 8]), ((0.8, 0.1, 0.2), [0, 1, 2])]
)
def test_a_sweep_is_a_curve(out, values, steps):
    results = study(out, {"mmr": 0.2})
    points = results.models[0].sweeps["n_hidden"]
    points[:] = [(value, fits) for value, (_, fits) in zip(values, points, strict=True)]
    client, _ = mirror(results, out)
    (sweep,) = runs(client, "sweep")
    curve = client.get_metric_history(sweep.info.run_id, "sweep_n_hidden/rrmse")
    observed = results.roster.target_sets["main"].values

    def pooled_rrmse(fits):
        error = sum(np.square(fit.predicted - observed[fit.test_rows]).sum(0) for fit in fits)
        null = sum(np.square(fit.train_mean - observed[fit.test_rows]).sum(0) for fit in fits)
        return np.sqrt(error / null).mean()

    expected = [pooled_rrmse(fits) for _, fits in sorted(points, key=lambda point: point[0])]
    assert {point.step: point.value for point in curve} == pytest.approx(
        dict(zip(steps, expected, strict=True))
    )


def test_any_column_name_stays_text_and_keeps_its_own_metric(out, tmp_path):
    targets = [*HOSTILE, "a_b (#)", "x" * 300, "x" * 301, "../..", "feature", "é°"]
    results = study(out, targets=targets, features=HOSTILE, sets=["<b>", "y" * 300])
    client, _ = mirror(results, out)
    model = named(client, "ridge, <b>")
    cleaned = [key.removeprefix("rmse/") for key in model.data.metrics if key.startswith("rmse/")]
    assert sorted(model.data.tags.get(f"target/{key}", key) for key in cleaned) == sorted(targets)
    assert "'=1+1" in table(client, model, "weights.csv", tmp_path).feature.tolist()
    assert "<b>" not in model.data.tags[DESCRIPTION]


@given(st.sets(st.text() | st.text("./ (%"), min_size=2))
def test_cleaned_names_are_valid_and_distinct(texts):
    names = {f"rmse/{clean_name(text)}" for text in texts}
    assert len(names) == len(texts)
    for name in names:
        _validate_metric_name(name)


def test_a_simulated_study_says_so_everywhere(out):
    client, _ = mirror(study(out, simulated=True), out)
    found = runs(client, experiment="study (simulated)")
    assert {run.data.tags["simulated"] for run in found} == {"true"}


def test_a_rerun_with_nothing_new_writes_nothing(out):
    results = study(out, {"mmr": 0.2})
    write_outputs(out)
    mirror(results, out)

    def state():
        written = [mlflow_database(out), *(out / "mlflow" / "mlartifacts").rglob("*")]
        return {path: path.stat().st_mtime_ns for path in written}

    before = state()
    Sync(out, Tracking()).update(results, last=False)
    mirror(results, out)
    assert state() == before


class Crash(BaseException):
    pass


class Crashing:
    """A client that dies just after a number of writes."""

    def __init__(self, client, writes):
        self._client, self._left = client, writes

    def __getattr__(self, name):
        found = getattr(self._client, name)
        if not name.startswith(("create", "log", "set", "finalize", "update")):
            return found

        def write(*arguments, **options):
            answer = found(*arguments, **options)
            self._left -= 1
            if not self._left:
                raise Crash
            return answer

        return write


def test_a_crash_after_every_write_changes_nothing_in_the_end(out):
    results = study(out, {"mmr": 0.2}, targets=["a"])
    write_outputs(out)
    client, _ = mirror(results, out, experiment="undisturbed")
    for crashes in itertools.count():
        sync = Sync(out, Tracking())
        sync.client = Crashing(client, 1 + crashes % 3)
        try:
            sync.update(results, last=True)
            break
        except Crash:
            assert crashes < 100
    assert crashes > 15
    assert contents(client) == contents(client, "undisturbed")


def test_a_run_that_a_late_request_doubled_is_removed(out):
    results = study(out)
    client, _ = mirror(results, out)
    before, fold = contents(client), runs(client, "fold")[0]
    client.create_run(fold.info.experiment_id, tags=fold.data.tags)
    mirror(results, out)
    assert contents(client) == before


def test_an_extended_study_adds_only_the_new_runs(out):
    client, _ = mirror(study(out), out)
    before = {run.info.run_id for run in runs(client)}
    results = study(out, {"ridge": 0.5, "mean": None}, cv={"repeats": 2})
    for model in results.models:
        model.folds.extend([replace(f, repeat=1, predicted=f.predicted + 1) for f in model.folds])
    mirror(results, out)
    assert before < {run.info.run_id for run in runs(client)}
    assert [len(runs(client, level)) for level in ("study", "model", "fold")] == [1, 2, 8]
    expected = build_tables(results).summary.set_index("model").rrmse["ridge"]
    assert named(client, "ridge").data.metrics["rrmse"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "study_runs"),
    [
        ({"cv": {"seed": 1}}, 2),
        ({"models": {"ridge": {"space": {"alpha": [1]}}}}, 2),
        ({"models": {"ridge": {"trials": 99}}}, 1),
    ],
)
def test_other_results_never_overwrite_the_old_runs(out, change, study_runs):
    first = study(out)
    client, _ = mirror(first, out)
    old = {run.info.run_id: run.data.metrics for run in runs(client)}
    changed = Study.model_validate(first.study.model_dump() | change)
    second = replace(study(out, {"ridge": 0.9}), study=changed)
    second.models[0].folds[:] = [replace(fit, key="other") for fit in second.models[0].folds]
    mirror(second, out)
    assert {key: client.get_run(key).data.metrics for key in old} == old
    assert [len(runs(client, level)) for level in ("study", "model")] == [study_runs, 2]
    mirror(first, out)
    current = {run.info.run_id for run in runs(client) if run.data.tags["current"] == "true"}
    assert current == old.keys()


def test_the_status_follows_the_study(out):
    done = study(out)
    partly = replace(done, problems=["mmr: 2 units are missing"], unfinished=[("main", "mmr")])
    stop = Event()
    sync = Sync(out, Tracking(), stop)

    def status():
        return named(sync.client, "study").info.status

    sync.update(partly, last=False)
    assert status() == "RUNNING"
    stop.set()
    with pytest.raises(Stopped):
        sync.update(done, last=True)
    sync.mark_killed()
    assert status() == "KILLED"
    mirror(partly, out)
    assert status() == "FAILED"
    assert "Not finished: mmr" in named(sync.client, "study").data.tags[DESCRIPTION]
    mirror(done, out)
    assert status() == "FINISHED"


def test_what_ends_between_two_updates_reaches_the_model_and_the_stack(out):
    run_inline(studies.study(studies.cohort(), ["ridge", "lsr", "stack"]), out)
    store, sync = WatchedStore(out), Sync(out, Tracking())
    final = next(u for u in store.plan().units if (u.model, u.kind) == ("ridge", "final"))
    file = store.root / "units" / f"{final.key}.npz"
    aside = file.rename(out / "aside")
    sync.update(collect(store)[0], last=False)
    aside.rename(file)
    sync.update(collect(store)[0], last=True)
    assert "strength" in named(sync.client, "ridge").data.params
    stack = named(sync.client, "stack").info.run_id
    assert "blend.csv" in {file.path for file in sync.client.list_artifacts(stack)}


def test_a_moved_folder_keeps_its_runs_and_their_files(out, tmp_path):
    results = study(out)
    client, _ = mirror(results, out)
    before = contents(client)
    moved = out.rename(tmp_path / "moved")
    client, _ = mirror(study(moved), moved)
    assert contents(client) == before
    assert not out.exists()


def test_deleted_artifacts_come_back(out):
    results = study(out)
    client, _ = mirror(results, out)
    before = contents(client)
    shutil.rmtree(out / "mlflow" / "mlartifacts")
    mirror(results, out)
    assert contents(client) == before
    assert list(out.rglob("MLmodel"))


def test_a_truncated_database_is_rebuilt_unless_it_is_shared(out, empty_database):
    damaged = empty_database.read_bytes()[:50_000]
    shared = Path("shared.db")
    for database in (mlflow_database(out), shared):
        database.write_bytes(damaged)
    client, _ = mirror(study(out), out)
    assert len(runs(client)) == 4
    with pytest.raises(DistregError, match="damaged"):
        mirror(study(out), out, tracking_uri=sqlite_uri(shared))
    assert shared.read_bytes() == damaged


def test_an_outdated_database_is_rebuilt_unless_it_is_shared(out, empty_database):
    shared = Path(shutil.copy(empty_database, "shared.db")).absolute()
    with closing(sqlite3.connect(shared)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '0584bdc529eb'")  # of 2.x
        connection.execute("DROP TABLE logged_model_tags")
    outdated = shared.read_bytes()
    earlier = out / "mlflow" / "mlflow.db.outdated"
    earlier.write_text("set aside before")
    mlflow_database(out).write_bytes(outdated)
    client, _ = mirror(study(out), out)
    assert len(runs(client)) == 4
    kept = {path.read_bytes() for path in earlier.parent.glob("*.outdated*")}
    assert kept == {outdated, b"set aside before"}
    with pytest.raises(DistregError, match="mlflow db upgrade"):
        mirror(study(out), out, tracking_uri=sqlite_uri(shared))
    assert shared.read_bytes() == outdated


def test_new_databases_start_empty_even_if_their_template_was_damaged(out, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(out))
    for name in ("first", "after-damage", "copied"):
        client = open_store(Tracking(), tmp_path / name)
        (default,) = client.search_experiments()
        assert default.artifact_location.startswith((tmp_path / name).as_uri())
        client.create_experiment("used")
        (template,) = out.glob("distreg-mlflow-*.db")
        if name == "first":
            os.truncate(template, 9000)


def test_two_studies_share_a_database(out, tmp_path, empty_database):
    uri = sqlite_uri(shutil.copy(empty_database, tmp_path / "shared.db"))
    for store_id in ("one", "two", "one"):
        client, _ = mirror(replace(study(out), store_id=store_id), out, tracking_uri=uri)
    assert [run.data.tags["current"] for run in runs(client)] == ["true"] * 8
    assert (tmp_path / "mlartifacts").is_dir() and not list(Path.cwd().iterdir())


def test_a_deleted_experiment_is_not_revived_unasked(out):
    client, _ = mirror(study(out), out)
    client.delete_experiment(client.get_experiment_by_name("study").experiment_id)
    with pytest.raises(DistregError, match="experiments restore"):
        mirror(study(out), out)


def test_folds_beyond_the_limit_are_in_a_table_until_it_is_raised(out, tmp_path):
    results = study(out, {"ridge": 0.5})
    folds = len(results.models[0].folds)
    client, lines = mirror(results, out, fold_runs=1)
    assert len(runs(client, "fold")) == len(results.models)
    assert f"Of a model's {folds} folds, 1 have" in lines[1]
    scores = table(client, named(client, "ridge"), "scores.csv", tmp_path)
    assert len(scores.groupby(["repeat", "fold"])) == folds
    client, lines = mirror(results, out)
    assert len(runs(client, "fold")) == folds * len(results.models) and len(lines) == 1
