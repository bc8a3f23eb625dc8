"""The study file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from distreg.config import LocalPath, Section, parse, read_yaml
from distreg.data.cv_spec import Splits
from distreg.data.spec import CohortSpec, DataSpec, OneOrMore
from distreg.errors import DistregError, nearest
from distreg.search.defaults import SEARCH_SPACES, ready_sweeps
from distreg.search.space import ModelSpec, Value

ALWAYS_IN_AUTO = ("ridge", "group_lasso", "mmr", "rfm")
MEAN, CONFOUNDS = BASELINES = ("mean", "confounds")
STACK, AUTO = "stack", "auto"


def model_label(name: str, feature_set: str | None) -> str:
    """Return a model's name in every table."""
    return name if feature_set is None else f"{name}@{feature_set}"


class Resources(Section):
    """What each unit of a model reserves on a node."""

    cpus: int = Field(1, ge=1)
    gpus: float = Field(0, ge=0, allow_inf_nan=False)

    @field_validator("gpus")
    @classmethod
    def _whole_above_one(cls, given: float) -> float:
        if given > 1 and not given.is_integer():
            raise ValueError("Ray shares out one GPU, or whole ones.")
        return given


class StudyModel(ModelSpec):
    """One entry under `models`: a search, where to run it, and on which feature sets.

    `timeout` is the seconds that one trial, or the refit, may take.
    """

    features: OneOrMore[str] = []
    resources: Resources = Resources()
    timeout: float | None = Field(None, gt=0, allow_inf_nan=False)


class Resampling(Section):
    """How many resamples to draw, and for which models (default: all that apply)."""

    count: int = Field(ge=1, le=100_000)
    models: list[str] | None = None


def _count_alone(given: Any) -> Any:
    return {"count": given} if isinstance(given, int) else given


class ReportSpec(Section):
    """`regions` is a table of feature and region; with `label_image`, of feature and label."""

    significance: float = Field(0.05, gt=0, lt=1)
    by: OneOrMore[str] = []
    describe: OneOrMore[str] = []
    pooled_scores: bool = False
    all_figures: bool = False
    brain: bool = True
    regions: LocalPath | None = None
    label_image: LocalPath | None = None


class Study(Section):
    """A study file. docs/studies.md describes each key."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: str = Field("study", min_length=1, max_length=200)
    simulated: bool = False
    data: DataSpec
    cv: Splits = Field(default_factory=Splits)
    models: dict[str, StudyModel] = Field(min_length=1)
    sweeps: dict[str, dict[str, Annotated[list[Value], Field(min_length=1)]]] = {}
    permutations: Annotated[Resampling | None, BeforeValidator(_count_alone)] = None
    stability: Annotated[Resampling | None, BeforeValidator(_count_alone)] = None
    importance: bool | Literal["auto"] = "auto"
    learning_curve: OneOrMore[Annotated[float, Field(gt=0, le=1)]] = []
    validate_: dict[Annotated[str, Field(min_length=1)], CohortSpec] = Field({}, alias="validate")
    report: ReportSpec = Field(default_factory=ReportSpec)

    @property
    def searched_models(self) -> list[str]:
        """The names under `models`, but for the baselines and the stack."""
        return [name for name in self.models if name not in (STACK, *BASELINES)]

    @property
    def labels(self) -> list[str]:
        """The models as the tables name them, in the study's order."""
        return [
            model_label(name, feature_set)
            for name in self.models
            for feature_set in self.feature_sets_of(name)
        ]

    @property
    def stack_members(self) -> list[str]:
        """The mean is left out, since predictions are blended about it."""
        labels = [label for label in self.labels if label not in (STACK, *BASELINES)]
        return [*labels, CONFOUNDS] if self.data.all_confounds else labels

    def feature_sets_of(self, name: str) -> Sequence[str | None]:
        """Return the feature sets that a model runs on; None stands for no named set."""
        if name in (STACK, *BASELINES) or not self.data.feature_sets:
            return [None]
        return list(dict.fromkeys(self.models[name].features or self.data.feature_sets))

    def files(self) -> list[Path]:
        """Return every file that the study reads."""
        tables = self.data.tables + [t for cohort in self.validate_.values() for t in cohort.tables]
        maps = [self.report.regions, self.report.label_image]
        return [file for table in tables for file in table.files()] + list(filter(None, maps))

    def import_paths(self) -> list[str]:
        """Return the import path of every estimator and function that the models name."""
        keys = ("model", "estimator", "function")
        named = [value for key, value in _entries([self.models, self.sweeps]) if key in keys]
        return [
            path
            for path in (*self.models, *named)
            if isinstance(path, str) and set(path) & {".", ":"}
        ]

    @field_validator("models", mode="before")
    @classmethod
    def _names_alone(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = [given]
        if isinstance(given, list):
            entries = [item if isinstance(item, dict) else {str(item): {}} for item in given]
            given = {name: spec for entry in entries for name, spec in entry.items()}
            if len(given) < sum(map(len, entries)):
                raise ValueError("a model is listed twice.")
        if isinstance(given, dict):
            return {name: {} if spec is None else spec for name, spec in given.items()}
        return given

    @field_validator("sweeps", mode="before")
    @classmethod
    def _ready_sweeps(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, list):
            models = info.data.get("models", {})
            implied = dict.fromkeys(ALWAYS_IN_AUTO if AUTO in models else (), StudyModel())
            return ready_sweeps([str(name) for name in given], implied | models)
        return {} if given is None else given

    @field_validator("learning_curve")
    @classmethod
    def _fractions_below_one(cls, given: list[float]) -> list[float]:
        """The whole training set is the study itself, and always ends the curve."""
        return sorted(set(given) - {1})

    @model_validator(mode="after")
    def _feature_sets_exist(self) -> Self:
        known = self.data.feature_sets
        for name, spec in self.models.items():
            if known and "@" in name:
                raise ValueError(
                    f"models: {name!r} cannot be a name, as @ marks a feature set. To run a model "
                    "on some sets only, give it `features`."
                )
            for wanted in spec.features:
                if wanted not in known:
                    hint = nearest(wanted, known) or " Name the sets under data.features."
                    raise ValueError(f"models.{name}.features: no set is named {wanted!r}.{hint}")
        return self

    @model_validator(mode="after")
    def _named_models_exist(self) -> Self:
        if AUTO not in self.models:  # whose models follow from the data
            self.check_named_models()
        return self

    def check_named_models(self) -> None:
        """Raise ValueError if a sweep or a resampling names a model that the study lacks."""
        named = {
            "sweeps": list(self.sweeps),
            "permutations": self.permutations and self.permutations.models,
            "stability": self.stability and self.stability.models,
        }
        for block, names in named.items():
            for name in names or ():
                if name not in self.models and (block == "sweeps" or name not in self.labels):
                    raise ValueError(
                        f"{block}: {name!r} is not under models.{nearest(name, self.models)}"
                    )


def _entries(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each single value nested in `value`, with the key that it stands under."""
    if isinstance(value, Section | dict):
        for name, part in dict(value).items():
            yield from _entries(part, name)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _entries(part, key)
    else:
        yield key, value


StudyLike = Study | Mapping[str, Any] | str | os.PathLike[str]


def named_study(name: str, folder: Path) -> Path:
    """A study file in `folder` or, for a bare name such as wang2018, one of the ready ones."""
    ready = SEARCH_SPACES / f"{name}.yml"
    return ready if ready.is_file() else folder / name


def _extended(given: Any, folder: Path, within: tuple[Path, ...]) -> Any:
    """Fill in the top-level keys that `given` leaves to the study it extends."""
    if not isinstance(given, dict) or "extends" not in given:
        return given
    own = dict(given)
    base = named_study(str(own.pop("extends")), folder).resolve()
    if base in within or not isinstance(inherited := read_study(base, within), dict):
        raise DistregError(f"extends: {base} is not a study file, or it extends itself.")
    return inherited | own


def read_study(path: Path, within: tuple[Path, ...] = ()) -> Any:
    return _extended(read_yaml(path), path.parent, (*within, path.resolve()))


def load_study(study: StudyLike) -> Study:
    """Validate a study given as a path or as the mapping that its file would hold."""
    if isinstance(study, Study):
        return study
    if isinstance(study, Mapping):
        return parse(Study, _extended(dict(study), Path.cwd(), ()), "study", Path.cwd())
    path = Path(study)
    return parse(Study, read_study(path), str(path), path.parent)


def study_folder(study: StudyLike) -> Path:
    """Where the study's own modules and its mlflow.yml are looked for."""
    return Path.cwd() if isinstance(study, Study | Mapping) else Path(study).absolute().parent
