"""Bringing an MLflow store up to date with a results folder."""

from functools import cached_property
from pathlib import Path
from threading import Event

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException

from distreg.analysis.results import ModelResults, Results
from distreg.errors import DistregError
from distreg.files import slug
from distreg.store import paths
from distreg.study import STACK
from distreg.tracking import database, saved_view
from distreg.tracking.addresses import (
    is_database,
    is_databricks,
    is_server,
    stays_here,
    without_credentials,
)
from distreg.tracking.artifacts import study_files
from distreg.tracking.logged_models import LoggedModels
from distreg.tracking.mirror import command
from distreg.tracking.model_runs import ModelRuns
from distreg.tracking.run_spec import RunSpec, study_title
from distreg.tracking.settings import FILE, Tracking
from distreg.tracking.study_run import study_spec, with_outputs
from distreg.tracking.writer import Writer

# Without this tag the UI opens on its pages for generative AI.
_KIND = {"mlflow.experimentKind": "custom_model_development"}
_MLFLOW_2 = (
    "The server runs MLflow 2, which has no logged models. Each final model is in its run's"
    " artifacts instead."
)


class Sync:
    """Mirrors one plan's results. Each update starts from what MLflow says that it holds."""

    def __init__(self, out: Path, tracking: Tracking, stop: Event | None = None) -> None:
        self._out_as_typed, self._out, self._tracking = out, out.absolute(), tracking
        self._uri = tracking.uri(out)
        self._stop = stop or Event()
        self._running: Run | None = None
        self._finished: dict[tuple[str, str], list[RunSpec]] = {}  # by target set and model

    @cached_property
    def client(self) -> MlflowClient:
        return database.open_store(self._tracking, self._out)

    def update(self, results: Results, last: bool) -> list[str]:
        """Mirror `results`. The `last` update closes the study and returns lines for the user."""
        paths.mlflow_folder(self._out).mkdir(exist_ok=True)
        with FileLock(paths.mlflow_lock(self._out), timeout=120):
            experiment = self._experiment(self._experiment_name(results))
            writer = Writer(
                self.client,
                experiment_id=experiment.experiment_id,
                store_id=results.store_id,
                scratch=paths.mlflow_scratch(self._out),
                stop=self._stop,
            )
            return self._write(writer, experiment, results, last)

    def mark_killed(self) -> None:
        if self._running:
            self.client.set_terminated(self._running.info.run_id, "KILLED")

    def _write(
        self, writer: Writer, experiment: Experiment, results: Results, last: bool
    ) -> list[str]:
        logged_models = LoggedModels(writer, results.versions)
        spec = study_spec(results, writer.runs.values(), self._uri)
        study = writer.open(spec)
        computing = bool(results.problems) and not last
        if computing and study.info.status != "RUNNING":
            self.client.update_run(study.info.run_id, "RUNNING")
        self._running = study if computing or study.info.status == "RUNNING" else None
        saved_view.save_view(self.client, experiment, study, list(results.roster.target_sets))
        # Runs and logged models keep their files under the experiment's location.
        send_all = self._tracking.send_participant_data or stays_here(
            self._uri, experiment.artifact_location
        )
        kept_models = []
        for model in results.models:
            parent, *children = self._specs(results, model, spec.key, send_all)
            if model.model_file and model.holds_participants and not send_all:
                kept_models.append(model.model)
            elif model.model_file:
                run = writer.open(parent, study)
                parent = logged_models.attach(run, parent, model.model_file)
            run = writer.put(parent, study)
            for child in children:
                writer.put(child, run)
        if not last:
            return []

        writer.retire_others()
        writer.put(
            with_outputs(spec, study, results, self._out, send_all),
            status="FAILED" if results.problems else "FINISHED",
        )
        self._running = None
        lines = [self._where_to_look(experiment, study)]
        most_folds = max((len(model.folds) for model in results.models), default=0)
        if most_folds > self._tracking.fold_runs:
            lines.append(
                f"Of a model's {most_folds:,} folds, {self._tracking.fold_runs:,} have a run of"
                f" their own; its `scores.csv` has all. `fold_runs` in {FILE} sets the number."
            )
        if not logged_models.available:
            lines.append(_MLFLOW_2)
        if not send_all:
            lines += self._kept_local(kept_models)
        return lines

    def _specs(
        self, results: Results, model: ModelResults, study_key: str, send_all: bool
    ) -> list[RunSpec]:
        """Return the model's run and then those beneath it. A finished model's are built once."""
        if known := self._finished.get(name := (model.target_set, model.model)):
            return known
        runs = ModelRuns(results, model, study_key, send_all, self._tracking.fold_runs)
        specs = [runs.parent(), *runs.children()]
        waits_for = results.study.stack_members if model.model == STACK else [model.model]
        if not any((model.target_set, own) in results.unfinished for own in waits_for):
            self._finished[name] = specs
        return specs

    def _experiment_name(self, results: Results) -> str:
        name = self._tracking.experiment or study_title(results)
        if is_databricks(self._uri) and not name.startswith("/"):
            raise DistregError(
                "Databricks names an experiment by an absolute path. Set"
                f" `experiment: /Users/YOUR-USER-NAME/{name}` in {FILE}."
            )
        return name

    def _experiment(self, name: str) -> Experiment:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            try:
                self.client.create_experiment(name, self._artifact_location(name), _KIND)
            except MlflowException as error:  # another study may have been quicker
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            raise DistregError(f"its experiment {name!r} exists, but you may not read it.")
        if experiment.lifecycle_stage != "active":
            raise DistregError(
                f"its experiment {name!r} was deleted. Restore it with `mlflow experiments restore"
                f" -x {experiment.experiment_id}`, or name another `experiment` in {FILE}."
            )
        return experiment

    def _artifact_location(self, experiment: str) -> str | None:
        """Return where a new experiment keeps its files. A database's default is ./mlruns."""
        if self._tracking.artifact_location or not is_database(self._uri):
            return self._tracking.artifact_location
        file = self._tracking.database(self._out)
        root = database.artifact_root(file.parent if file else paths.mlflow_folder(self._out))
        return f"{root}/{slug(experiment)}"

    def _where_to_look(self, experiment: Experiment, study: Run) -> str:
        if is_server(self._uri):
            link = f"{without_credentials(self._uri)}/{saved_view.fragment(study)}"
            return f"Compare the models at {link}"
        if is_databricks(self._uri):
            return f"Compare the models in Databricks, in the experiment {experiment.name}."
        return f"Compare the models in MLflow with {command('ui', self._out_as_typed)}."

    def _kept_local(self, models: list[str]) -> list[str]:
        _, files = study_files(self._out)
        kept = [file.name for file in files if file.parent == self._out]
        if len(kept) < len(files):
            kept.append("some figures")
        kept += [f"the final {model} model" for model in dict.fromkeys(models)]
        kept.append("any scores of fewer than five people")
        return [
            f"Kept local, as participant-level data: {', '.join(kept)}.",
            "MLflow may store files on another machine. To send these, set"
            f" `send_participant_data: true` in {FILE} and run"
            f" {command('sync', self._out_as_typed)}.",
        ]
